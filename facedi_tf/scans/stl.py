"""STL, binary or text."""

import re
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, text
from facedi_tf.scans.meshes import Surface

_HEADER_BYTES = 84
_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_NAME = re.compile(rb"solid.*")
_LONGEST_VERTEX = 256  # bytes of text
_MIXERS = np.cumprod(np.full(_LONGEST_VERTEX // 8, 0x9E3779B97F4A7C15, np.uint64))  # any large odd numbers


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
    parts, orders, count = [], [], 0
    for block in text.blocks(file):
        rows, order = _merged(_vertex_rows(block).view(np.uint64))
        parts.append(text.columns(rows.view(f"S{8 * rows.shape[1]}").ravel().tolist(), (0, 1, 2)))
        orders.append(order + count)
        count += len(rows)
    points, indices = _merged(np.concatenate(parts))
    return points, indices[np.concatenate(orders)]


def _vertex_rows(block: bytes) -> np.ndarray:
    """What follows each "vertex" on its line, padded with zeros. Names aside, no other word has an x."""
    block = block.lower() if b"X" in block or b"S" in block else block
    content = np.frombuffer((_NAME.sub(b"", block) if b"s" in block else block) + bytes(_LONGEST_VERTEX), np.uint8)
    marks = np.flatnonzero((content == ord("x")) | (content == ord("\n")))
    vertices = np.flatnonzero(content[marks] == ord("x"))
    starts = marks[vertices] + 1
    lengths = marks[vertices + 1] - starts
    if (width := int(lengths.max(initial=0)) // 8 * 8 + 8) > _LONGEST_VERTEX:
        raise ScanError("is damaged: a vertex is not three numbers on a line")
    rows = np.lib.stride_tricks.sliding_window_view(content, width)[starts]
    return rows * np.tri(width, k=-1, dtype=np.uint8).take(lengths, axis=0)


def _merged(corners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and each corner's index. One hashed key sorts much faster than several numbers."""
    bits = corners.view(f"u{corners.itemsize}").astype(np.uint64, copy=False)
    keys = (bits ^ (bits >> np.uint64(29))) @ _MIXERS[: bits.shape[1]]
    order = np.argsort(keys)
    is_new = np.diff(keys[order], prepend=keys[order[:1]] + np.uint64(1)) != 0
    indices = np.empty(len(corners), np.intp)
    indices[order] = np.cumsum(is_new) - 1
    return corners[order[is_new]], indices
