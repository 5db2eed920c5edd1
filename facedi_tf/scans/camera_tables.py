"""A camera in a table: named fields across or down, as in RealSense Viewer's metadata, or a bare matrix."""

import re

from facedi_tf.errors import ScanError
from facedi_tf.scans import disparity, tables
from facedi_tf.scans.camera_fields import Fields, by_plain_key, plain_key

_MOST_LINES = _MOST_CELLS = 200
_TELLING_NAMES = ({"fx", "fy"}, {"spacing", "depthstep"})  # of a camera, and of a range image's grid


def document(text: str) -> Fields | list[Fields]:
    lines = [line for line in tables.filled_lines(text) if not line.startswith("# ")]
    if len(lines) > _MOST_LINES or any(len(re.findall(r"[\t;,| ]\s*", line)) > _MOST_CELLS for line in lines):
        raise ScanError("has too many cells to be a camera file")
    grid = tables.read_grid("\n".join(lines))
    for rows in (grid, list(map(list, zip(*grid, strict=True)))):
        for index, row in enumerate(rows):
            names = [plain_key(tables.column_name(cell)) for cell in row]
            if any(pair <= set(names) for pair in _TELLING_NAMES):
                for values in (rows[index + 1 :], rows[:index]):  # what comes before may be row numbers
                    if cameras := [_fields(names, each) for each in values if any(map(tables.is_number, each))]:
                        return cameras
    return _matrix(grid)


def _fields(names: list[str], values: list[str]) -> Fields:
    fields = by_plain_key(zip(names, values, strict=True))
    stored = fields.get("format") or "Z16"
    if "disparity" in stored.lower():
        raise ScanError(f"describes a disparity image ({stored}); {disparity.ADVICE}, or save the Z16 stream")
    if stored.upper() != "Z16":
        raise ScanError(f"describes a picture in {stored[:20]}, not depth; take the snapshot of the Depth stream")
    for name in ("distorsion", "distortion"):  # the Viewer names the lens model, and saves no coefficients
        if fields.get(name, "")[:1].isalpha():
            fields["model"] = fields.pop(name)
    return fields


def _matrix(grid: list[list[str]]) -> Fields:
    """Without titles, notes, or the row and column numbers that pandas adds."""
    rows = [row for row in grid if 2 * sum(map(tables.is_number, row)) >= sum(map(bool, row))]
    columns = [column for column in zip(*rows, strict=True) if any(map(tables.is_number, column))]
    if columns and columns[0] == ("", "0", "1", "2"):
        del columns[0]
    if [column[0] for column in columns] == ["0", "1", "2"]:
        columns = [column[1:] for column in columns]
    return {"k": list(map(list, zip(*columns, strict=True)))} if columns else {}
