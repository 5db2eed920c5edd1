"""Delimited text as people and spreadsheets save it: any separator, title rows, decimal commas."""

import csv
import re
from pathlib import Path

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits

_SEPARATORS = ("\t", ";", ",", "|", " ")
_MOST_TITLE_ROWS = 50
_MOST_POINT_COLUMNS = 24
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def _lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ScanError("is not UTF-8 text; save it as CSV UTF-8") from None
    return [line for line in text.split("\n") if line.strip(' \t;,|"')]


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip(" ")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _column_name(cell: str) -> str:
    """`Nose X (mm)` -> `nose_x`."""
    return re.sub(r"[\W_]+", "_", re.sub(r"[(\[].*", "", cell.lower())).strip("_")


def _header(lines: list[str], required: set[str]) -> tuple[int, str, list[str]] | None:
    """The first line that names the required columns: its number, separator and names."""
    for index, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for separator in _SEPARATORS:
            names = [_column_name(cell) for cell in _cells(line, separator)]
            if required <= set(names):
                if repeated := [name for name in names if name and names.count(name) > 1]:
                    raise ScanError(f"has two columns named {repeated[0]}")
                return index, separator, names
    return None


def number(cell: str) -> float:
    if not _NUMBER.fullmatch(cell):
        raise ScanError(f"{cell[:40]!r} is not a plain number")
    return float(cell.replace(",", "."))


def read_rows(path: Path, required: set[str]) -> list[dict[str, str]]:
    """The rows under the header, by lower-case column name."""
    lines = _lines(path)
    header = _header(lines, required)
    if header is None:
        raise ScanError(f"needs a header row with the column {', '.join(sorted(required))}")
    index, separator, names = header
    rows = [_cells(line, separator) for line in lines[index + 1 :] if line != lines[index]]
    for cells in rows:
        if any(cells[len(names) :]):
            raise ScanError(f"the row that starts with {cells[0]!r} has more cells than the header")
    return [dict(zip(names, cells, strict=False)) for cells in rows]


def read_points(path: Path) -> np.ndarray:
    """The columns named x, y and z, or the first three where there is no header."""
    lines = [line for line in _lines(path) if not line.startswith(("# ", "#\t"))]  # but not a spreadsheet's #DIV/0!
    limits.check_count(len(lines))
    if header := _header(lines, {"x", "y", "z"}):
        index, separator, names = header
        body, columns = lines[index + 1 :], [names.index(axis) for axis in "xyz"]
    else:
        index, separator = _first_numbers(lines)
        body, columns = lines[index:], [0, 1, 2]
    if len({len(_cells(line.rstrip(separator + " "), separator)) for line in body[:200]}) > 1:
        raise ScanError("its rows have different numbers of cells")
    if separator != "," and any("," in line for line in body):
        if any("." in line for line in body):
            raise ScanError("mixes commas and points in its numbers; save it without thousands separators")
        body = [line.replace(",", ".") for line in body]
    try:
        return np.loadtxt(
            body, delimiter=separator.strip(" ") or None, usecols=columns, quotechar='"', comments=None, ndmin=2
        )
    except ValueError as error:
        raise ScanError(f"has a row that is not x, y and z numbers ({error})") from None


def _first_numbers(lines: list[str]) -> tuple[int, str]:
    for index, line in enumerate(lines[:_MOST_TITLE_ROWS]):
        for separator in _SEPARATORS:
            cells = _cells(line.rstrip(separator + " "), separator)
            if len(cells) >= 3 and all(_NUMBER.fullmatch(cell) for cell in cells):
                if len(cells) > _MOST_POINT_COLUMNS:
                    raise ScanError("looks like a depth matrix; save it as NPY or 16-bit PNG, with intrinsics")
                if len(cells) > 3 and _is_ambiguous(lines, index, separator, len(cells)):
                    raise ScanError("has more than three columns; name the right ones x, y and z in a header row")
                return index, separator
    raise ScanError("has no rows of x, y and z numbers")


def _is_ambiguous(lines: list[str], index: int, separator: str, width: int) -> bool:
    """Whether the first column counts rows, or a header gives the columns other names."""
    firsts = [_cells(line, separator)[0] for line in lines[index : index + 4]]
    counts_rows = firsts in (list("0123"), list("1234"))
    return counts_rows or (index > 0 and len(_cells(lines[index - 1], separator)) == width)
