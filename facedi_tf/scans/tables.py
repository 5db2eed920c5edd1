"""Delimited text as people and spreadsheets save it: any separator, title rows, decimal commas."""

import csv
import io
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import text
from facedi_tf.scans.damage import explained

SEPARATORS = ("\t", ";", ",", "|", " ")
MOST_TITLE_ROWS = 50
BLANKS = ' \t;,|"'
NUMBER = re.compile(r"[-+]?((\d+(?:[.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def _spelling(thousands: str, decimal: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{,2}}(?:[ '{thousands}]\d{{3}})+|\d+"
    return re.compile(rf"[-+]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?")


_POINTED, _COMMAED = _spelling(",", "."), _spelling(".", ",")  # 1,234.5 and 1.234,5
_FROM_POINTED, _FROM_COMMAED = str.maketrans("", "", " ',"), str.maketrans(",", ".", " '.")
_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "none"}
_UNIT = re.compile(r"-?|[(\[].*[)\]]")  # in a row under the header
_FENCE = "```"  # around a table that was copied from Markdown


@dataclass(frozen=True)
class Table:
    """Columns of text, by their plain names."""

    source: str
    columns: dict[str, list[str]]
    lines: list[int]  # where each row is in the file
    separator: str

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def __len__(self) -> int:
        return len(self.lines)

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def __getitem__(self, name: str) -> list[str]:
        return self.columns[name]

    def rows(self) -> list[dict[str, str]]:
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*self.columns.values(), strict=True)]

    def numbers(self, name: str) -> np.ndarray:
        """NaN where a cell is empty, or says that it has no value."""
        with suppress(ValueError):
            return np.array(self[name], float)
        with explained(self.source, "a table"):
            column = plain_numbers(self[name], self.separator)
        values = np.full(len(column), np.nan)
        for row, cell in enumerate(column):
            try:
                values[row] = np.nan if cell.lower() in _NO_VALUE else float(cell)
            except ValueError:
                raise self.error(row, f"its {name} of {cell[:40]!r} is not a plain number") from None
        return values

    def error(self, row: int, cause: str) -> ScanError:
        return ScanError(f"line {self.lines[row]}: {cause}", self.source)


def read_table(path: Path, *required: set[str]) -> Table:
    """The rows under the first header that has all of one of these sets of columns."""
    with explained(path, "a table"):
        content = unicodedata.normalize("NFC", whole_text(path.read_bytes()))
        top = [line.rstrip("\n") for line in itertools.islice(io.StringIO(content), MOST_TITLE_ROWS)]
        found = next(filter(None, (header(top, names) for names in required)), None)
        if found is None:
            wanted = ", or ".join(" and ".join(sorted(names)) for names in required)
            raise ScanError(f"needs a header row that names {wanted}" if content.strip() else "is empty")
        index, separator, names = found
        lines, flat, width, heading = [], [], len(names), cells(top[index], separator)
        for line, row in _rows(content, separator, index + 1):
            if len(row) != width:
                if any(row[width:]):
                    raise ScanError(f"line {line}: has more cells than the header")
                row = (row + [""] * width)[:width]
            if row != heading:  # it recurs where tables were joined
                lines.append(line)
                flat += row
        if [cell.lower() for cell in flat[-width:] if cell and not is_number(cell)] == ["total"]:
            del flat[-width:], lines[-1]
        if lines and all(map(_UNIT.fullmatch, flat[:width])):
            del flat[:width], lines[0]
    return Table(str(path), {name: flat[at::width] for at, name in enumerate(names) if name}, lines, separator)


def read_grid(content: str) -> list[list[str]]:
    """Rows of one length, with `plain_numbers`, from a small table that may have no header."""
    by_separator = {each: [row for _, row in _rows(content, each)] for each in SEPARATORS}
    separator = max(SEPARATORS, key=lambda each: sum(map(is_number, itertools.chain(*by_separator[each]))))
    columns = list(itertools.zip_longest(*by_separator[separator], fillvalue=""))
    flat = plain_numbers(list(itertools.chain(*columns)), separator)
    return [flat[row :: len(columns[0])] for row in range(len(by_separator[separator]))]


def _rows(content: str, separator: str, skipped: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, and its line's number."""
    lines = itertools.islice(io.StringIO(content), skipped, None)
    reader = csv.reader(
        map(str.lstrip, lines) if separator == " " else lines, delimiter=separator, skipinitialspace=True
    )
    for row in reader:
        if any(row := list(map(str.strip, row))) and not row[0].startswith(_FENCE):
            yield skipped + reader.line_num, row


def is_number(cell: str) -> bool:
    cell = _in_ascii(cell)
    return bool(_POINTED.fullmatch(cell) or _COMMAED.fullmatch(cell))


def plain_numbers(column: list[str], separator: str) -> list[str]:
    """The cells, with their numbers as Python spells them. Together they show which mark is the decimal one."""
    numbers = {cell: _in_ascii(cell) for cell in column if is_number(cell)}
    can_be_point, can_be_comma = (all(map(each.fullmatch, numbers.values())) for each in (_POINTED, _COMMAED))
    prefers_comma = can_be_comma and (not can_be_point or separator == ";") and any("," in cell for cell in numbers)
    is_settled = prefers_comma or can_be_point != can_be_comma
    doubtful_marks = set("" if is_settled else "," if can_be_point else ",.")

    def plain(number: str) -> str:
        is_pointed, is_commaed = _POINTED.fullmatch(number), _COMMAED.fullmatch(number)
        if is_pointed and is_commaed and doubtful_marks.intersection(number):
            raise ScanError(f"{number!r} could have decimals or thousands; save it without thousands separators")
        return number.translate(_FROM_COMMAED if prefers_comma or not is_pointed else _FROM_POINTED)

    return [plain(numbers[cell]) if cell in numbers else cell for cell in column]


def _in_ascii(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")


def whole_text(content: bytes) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ScanError("is not UTF-8 text; save it as UTF-8, which Excel calls CSV UTF-8") from None


def decoded(file: BinaryIO) -> Iterator[str]:
    """The text, in blocks of whole lines."""
    return map(whole_text, text.blocks(file))


def filled_lines(block: str) -> list[str]:
    return [line for line in block.split("\n") if line.strip(BLANKS)]


def cells(line: str, separator: str) -> list[str]:
    line = line.strip(" ")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def column_name(cell: str) -> str:
    """`Nose X (mm)` -> `nose_x`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*", "", cell.lower())).strip("_")


def header(lines: list[str], required: set[str]) -> tuple[int, str, list[str]] | None:
    """The first line that names the required columns: its number, separator and names."""
    for index, line in enumerate(lines[:MOST_TITLE_ROWS]):
        if not all(word in line.lower() for name in required for word in name.split("_")):
            continue
        for separator in SEPARATORS:
            names = [column_name(cell) for cell in cells(line, separator)]
            if required <= set(names):
                if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
                    raise ScanError(f"has two columns named {repeated[0]}")
                return index, separator, names
    return None


def with_decimal_points(block: str, separator: str) -> str:
    if separator == "," or "," not in block:
        return block
    if "." in block:
        raise ScanError("mixes commas and points in its numbers; save it without thousands separators")
    return block.replace(",", ".")
