"""STL, binary or text."""

import re
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, text
from facedi_tf.scans.meshes import Surface

_HEADER_BYTES = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_VERTEX = re.compile(r"vertex[ \t]([^\n]*)")
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)  # any large odd numbers


def read_stl(file: BinaryIO) -> Surface:
    start = limits.read_exactly(file, _HEADER_BYTES)
    if b"\0" in start or start[-1:] < b"\t":  # binary files too may start with "solid"
        count = int.from_bytes(start[-4:], "little")
        limits.check_count(3 * count)
        content = limits.read_exactly(file, count * _TRIANGLE.itemsize)
        corners = np.frombuffer(content, _TRIANGLE)["corners"].reshape(-1, 3)
    else:
        file.seek(0)
        limits.check_marks(file, b"vertex", b"VERTEX")
        file.readline(limits.HEADER_BYTES)  # the solid's name
        blocks = (block.lower().decode("latin-1") for block in text.blocks(file))
        corners = np.concatenate([_parsed(_VERTEX.findall(block)) for block in blocks])
    if len(corners) == 0 or len(corners) % 3:
        raise ScanError("is cut short or is not an STL file: it holds no whole triangles")
    return _merged(corners)


def _parsed(rows: list[str]) -> np.ndarray:
    """Each vertex is written about six times, and parsed once."""
    numbers: dict[str, int] = {}
    order = [numbers.setdefault(row, len(numbers)) for row in rows]
    return text.columns(numbers, (0, 1, 2))[order]


def _merged(corners: np.ndarray) -> Surface:
    """STL repeats a vertex for each of its triangles. One hashed key sorts ten times faster than three numbers."""
    bits = corners.view(f"u{corners.itemsize}").astype(np.uint64)
    keys = (bits ^ (bits >> np.uint64(29))) @ _MIXERS
    order = np.argsort(keys)
    is_new = np.concatenate([[True], np.diff(keys[order]) != 0])
    indices = np.empty(len(corners), np.intp)
    indices[order] = np.cumsum(is_new) - 1
    return Surface(corners[order[is_new]], indices.reshape(-1, 3))
