"""Delimited text as people and spreadsheets save it: any separator, title rows, decimal commas."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from facedi_tf.errors import ScanError
from facedi_tf.scans import text

SEPARATORS = ("\t", ";", ",", "|", " ")
MOST_TITLE_ROWS = 50
BLANKS = ' \t;,|"'
NUMBER = re.compile(r"[-+]?((\d+(?:[.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def decoded(file: BinaryIO) -> Iterator[str]:
    """The text, in blocks of whole lines."""
    try:
        yield from (block.decode("utf-8-sig") for block in text.blocks(file))
    except UnicodeDecodeError:
        raise ScanError("is not UTF-8 text; save it as UTF-8, which Excel calls CSV UTF-8") from None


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
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise ScanError(f"has two columns named {repeated[0]}")
                return index, separator, names
    return None


def number(cell: str) -> float:
    if not NUMBER.fullmatch(cell):
        raise ScanError(f"{cell[:40]!r} is not a plain number")
    return float(cell.replace(",", "."))


def with_decimal_points(block: str, separator: str) -> str:
    if separator == "," or "," not in block:
        return block
    if "." in block:
        raise ScanError("mixes commas and points in its numbers; save it without thousands separators")
    return block.replace(",", ".")


def read_rows(path: Path, required: set[str]) -> list[dict[str, str]]:
    """The rows under the header, by lower-case column name."""
    with path.open("rb") as file:
        lines = filled_lines("".join(decoded(file)))
    found = header(lines, required)
    if found is None:
        raise ScanError(f"needs a header row with the column {', '.join(sorted(required))}")
    index, separator, names = found
    rows = [cells(line, separator) for line in lines[index + 1 :] if line != lines[index]]
    for row in rows:
        if any(row[len(names) :]):
            raise ScanError(f"the row that starts with {row[0]!r} has more cells than the header")
    return [dict(zip(names, row, strict=False)) for row in rows]
