"""STL, binary or text."""

import itertools
import re
from collections import defaultdict
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, text
from facedi_tf.scans.meshes import Surface

_HEADER_BYTES = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_VERTEX = re.compile(r"vertex[ \t].*")
_MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)  # any large odd numbers


def read_stl(file: BinaryIO) -> Surface:
    start = limits.read_exactly(file, _HEADER_BYTES)
    if b"\0" in start or start[-1:] < b"\t":  # binary files too may start with "solid"
        count = int.from_bytes(start[-4:], "little")
        limits.check_count(3 * count)
        content = limits.read_exactly(file, count * _TRIANGLE.itemsize)
        points, corners = _merged(np.frombuffer(content, _TRIANGLE)["corners"].reshape(-1, 3))
    else:
        file.seek(0)
        points, corners = _from_text(file)
    if len(corners) == 0 or len(corners) % 3:
        raise ScanError("is cut short or is not an STL file: it holds no whole triangles")
    return Surface(points, corners.reshape(-1, 3))


def _from_text(file: BinaryIO) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex is written about six times, and parsed once in each block."""
    limits.check_marks(file, b"vertex", b"VERTEX")
    file.readline(limits.HEADER_BYTES)  # the solid's name
    parts, orders, count = [], [], 0
    for block in text.blocks(file):
        rows = _VERTEX.findall((block.lower() if b"X" in block else block).decode("latin-1"))
        numbers: defaultdict[str, int] = defaultdict(itertools.count(count).__next__)
        orders.append(np.fromiter(map(numbers.__getitem__, rows), np.intp, len(rows)))
        parts.append(text.columns(numbers, (1, 2, 3)))
        count += len(numbers)
    points, indices = _merged(np.concatenate(parts))
    return points, indices[np.concatenate(orders)]


def _merged(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct points, and each corner's index. One hashed key sorts much faster than three numbers."""
    bits = corners.view(f"u{corners.itemsize}").astype(np.uint64)
    keys = (bits ^ (bits >> np.uint64(29))) @ _MIXERS
    order = np.argsort(keys)
    is_new = np.diff(keys[order], prepend=keys[order[:1]] + np.uint64(1)) != 0
    indices = np.empty(len(corners), np.intp)
    indices[order] = np.cumsum(is_new) - 1
    return corners[order[is_new]], indices
