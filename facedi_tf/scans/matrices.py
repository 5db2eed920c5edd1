"""A depth image saved as text, one row of pixels on each line."""

import itertools
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, tables
from facedi_tf.scans.images import Depth

_MOST_POINT_COLUMNS = 24
_EMPTY = "-inf"  # stands for an empty cell, to tell it from one that says NaN
_NO_READING = re.compile(r"#N/A|N/A|n/a|NA(?!N)|null|None")
_QUOTED_COMMA = re.compile(r'"(-?\d+),(\d+)"')
_ROW_LABEL = re.compile(r'^"?(?!(?:nan?|inf|null|none) )[^\W\d]+[ _]?(?=\d)', re.IGNORECASE)  # Y0, Row 1
_BRIGHTEST_8_BIT = 255


def separator_of(lines: list[str]) -> str | None:
    """What parts the cells, if the lines are too wide to be points."""
    for line in lines[: tables.MOST_TITLE_ROWS]:
        for separator in tables.SEPARATORS:
            if line.count(separator) >= _MOST_POINT_COLUMNS and _is_row(line, separator):
                width = len(tables.cells(line.rstrip(separator + " "), separator))
                if width > _MOST_POINT_COLUMNS:
                    return separator
    return None


def read_matrix(file: BinaryIO, separator: str) -> Depth:
    if separator != " ":  # spaces may be padding
        limits.check_marks(file, separator.encode())
    parts, count = [], 0
    for rows in _rows(file, separator):
        parts.append(_numbers(rows, separator))
        limits.check_count(count := count + parts[-1].size)
        if parts[-1].shape[1] != parts[0].shape[1]:
            raise ScanError("its rows have different numbers of cells")
    values = _without_labels(_without_padding(np.concatenate(parts)))
    values = np.where(np.isfinite(values) & (values > 0), values, 0)
    is_whole = values == np.rint(values)
    if is_whole.all():
        if 0 < values.max(initial=0) <= _BRIGHTEST_8_BIT:
            raise ScanError("holds whole numbers up to 255, as an 8-bit picture does; save the depth in millimetres")
        return Depth(values.astype(np.int64))
    if (values[~is_whole] < 100).all() and np.count_nonzero((values >= 100) & (values < 1000)) > 0:
        raise ScanError("mixes numbers such as 987 and 1.234; save it without thousands separators")
    return Depth(values)


def _is_row(line: str, separator: str) -> bool:
    cells = tables.cells(_NO_READING.sub("nan", _ROW_LABEL.sub("", line)), separator)
    is_number = [bool(tables.NUMBER.fullmatch(cell)) for cell in cells if cell]
    # A row with one bad cell is not a title, and its error should name that cell.
    return len(cells) > _MOST_POINT_COLUMNS and (all(is_number) or sum(is_number) > _MOST_POINT_COLUMNS)


def _rows(file: BinaryIO, separator: str) -> Iterator[list[str]]:
    """In blocks, without titles, comments or a header of names."""
    started = False
    for block in tables.decoded(file):
        rows = [row for row in block.split("\n") if row.strip(" ") and not row.startswith("# ")]
        if not started:
            rows = list(itertools.dropwhile(lambda row: not _is_row(row, separator), rows))
        if rows:
            started = True
            yield rows


def _numbers(rows: list[str], separator: str) -> np.ndarray:
    block = "\n".join(_ROW_LABEL.sub("", row) for row in rows)
    if '"' in block:
        block = (_QUOTED_COMMA.sub(r"\1.\2", block) if separator == "," else block).replace('"', "")
    if "N" in block or "n" in block:
        block = _NO_READING.sub("nan", block)
    block = tables.with_decimal_points(block, separator)
    if separator != " ":
        block = f"\n{block}\n".replace(" ", "")
        for pair in (2 * separator, 2 * separator, "\n" + separator, separator + "\n"):
            block = block.replace(pair, pair[0] + _EMPTY + pair[1])
    try:
        return np.loadtxt(block.split("\n"), delimiter=separator.strip(" ") or None, comments=None, ndmin=2)
    except ValueError as error:
        if "number of columns" in str(error):
            raise ScanError("its rows have different numbers of cells") from None
        raise ScanError(f"has a cell that is not a depth ({str(error).partition(' at row')[0]})") from None


def _without_padding(values: np.ndarray) -> np.ndarray:
    """Spreadsheets leave empty rows and columns. But where empty cells mean no reading, those are pixels too."""
    is_empty = np.isneginf(values)
    filled = np.ix_(~is_empty.all(1), ~is_empty.all(0))
    return values if is_empty[filled].ravel()[1:].any() else values[filled]


def _without_labels(values: np.ndarray) -> np.ndarray:
    """pandas and R number the rows and the columns."""
    if _counts(values[0, 1:]):
        values = values[1:]
    return values[:, 1:] if _counts(values[:, 0]) else values


def _counts(values: np.ndarray) -> bool:
    return len(values) > 2 and values[0] in (0, 1, 2) and bool((np.diff(values) == 1).all())
