"""CSV, XYZ and TXT scans: a point on each row, or a depth matrix."""

import itertools
import re
from contextlib import suppress
from functools import partial
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, matrices, tables
from facedi_tf.scans.images import Depth

_COMMENT = re.compile(r"^#[ \t].*", re.MULTILINE)  # but not a spreadsheet's #DIV/0!
_PIXEL_COLUMNS = {"u", "v", "row", "col", "column"}
_CHECKED_ROWS = 40


def read_table(file: BinaryIO) -> Depth | np.ndarray:
    """The columns named x, y and z, or the first three where there is no header."""
    limits.check_marks(file, b"\n", b"\r")
    blocks = (_COMMENT.sub("", block) if "#" in block else block for block in tables.decoded(file))
    start = next((block for block in blocks if block.strip()), "")
    top = [line.group() for line in itertools.islice(re.finditer(r".+", start), 1000)]
    lines = tables.filled_lines("\n".join(top))
    if found := tables.header(lines, {"x", "y", "z"}):
        index, separator, names = found
        columns, first = [names.index(axis) for axis in "xyz"], index + 1
        if first < len(lines) and lines[first].strip(tables.BLANKS).isdigit():  # CloudCompare counts its points
            first += 1
    elif found_matrix := matrices.separator_of(lines):
        file.seek(0)
        return matrices.read_matrix(file, found_matrix)
    else:
        first, separator = _first_numbers(lines)
        columns = [0, 1, 2]
    if len({_width(line, separator) for line in lines[first : first + _CHECKED_ROWS]}) > 1:
        raise ScanError("its rows have different numbers of cells")
    for title in lines[:first]:
        start = start.partition(title)[2]
    return np.concatenate([_points(block, separator, columns) for block in itertools.chain([start], blocks)])


def _points(block: str, separator: str, columns: list[int]) -> np.ndarray:
    if not block.strip(tables.BLANKS + "\n"):
        return np.empty((0, 3))
    block = tables.with_decimal_points(block, separator)
    delimiter, quote = separator.strip(" ") or None, '"' if '"' in block else None
    parse = partial(np.loadtxt, delimiter=delimiter, usecols=columns, quotechar=quote, comments=None, ndmin=2)
    with suppress(ValueError):  # looking for a spreadsheet's empty rows takes a third of the time, and few have any
        return parse(block.split("\n"))
    try:
        return parse(tables.filled_lines(block))
    except ValueError as error:
        cause = re.sub(r" at row \d+", "", str(error))  # of the block, not of the file
        raise ScanError(f"has a row that is not x, y and z numbers ({cause})") from None


def _width(line: str, separator: str) -> int:
    return len(tables.cells(line.rstrip(separator + " "), separator))


def _first_numbers(lines: list[str]) -> tuple[int, str]:
    for index, line in enumerate(lines[: tables.MOST_TITLE_ROWS]):
        for separator in tables.SEPARATORS:
            cells = tables.cells(line.rstrip(separator + " "), separator)
            if len(cells) >= 3 and all(tables.NUMBER.fullmatch(cell) for cell in cells):
                above = tables.cells(lines[index - 1], separator) if index else []
                if len(_PIXEL_COLUMNS.intersection(map(tables.column_name, above))) == 2:
                    raise ScanError("lists pixels, not points; save the depth as a matrix, or x, y and z in one unit")
                if len(cells) > 3 and (len(above) == len(cells) or _counts_rows(lines[index:], separator)):
                    raise ScanError("has more than three columns; name the right ones x, y and z in a header row")
                return index, separator
    raise ScanError("has no rows of x, y and z numbers")


def _counts_rows(lines: list[str], separator: str) -> bool:
    return [tables.cells(line, separator)[0] for line in lines[:4]] in (list("0123"), list("1234"))
