"""Point Cloud Library files, of every version: text, binary or compressed."""

import itertools
import re
import struct
from typing import BinaryIO

import lzf
import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, text

_MOST_VALUES = 4096  # for each point


def read_pcd(file: BinaryIO) -> np.ndarray:
    header = _header(file)
    names = header.get("fields") or header["columns"]
    # Before version 0.7, these lines could be left out.
    sizes, counts = ([*map(int, header.get(key, [usual] * len(names)))] for key, usual in (("size", 4), ("count", 1)))
    kinds = header.get("type", ["f"] * len(names))
    count = int(header["points"][0]) if "points" in header else int(header["width"][0]) * int(header["height"][0])
    limits.check_count(count)
    if not {"x", "y", "z"} <= set(names):
        raise ScanError(f"has no x, y and z fields, only {' '.join(names)[:80]}")
    if sum(counts) > _MOST_VALUES:
        raise ScanError(f"has more than the limit of {_MOST_VALUES} values for each point")
    if count == 0:
        raise ScanError("holds no points")
    axes = [names.index(axis) for axis in "xyz"]

    if header["data"] == ["ascii"]:
        limits.check_marks(file, b"\n", b"\r")
        return text.columns(text.lines(file), [sum(counts[:axis]) for axis in axes], count)
    *offsets, row = itertools.accumulate((size * n for size, n in zip(sizes, counts, strict=True)), initial=0)
    if header["data"] == ["binary"]:
        content = limits.read_exactly(file, count * row)
        places = [(offsets[axis], row) for axis in axes]
    elif header["data"] == ["binary_compressed"]:  # one field after another
        content = _unpacked(file, count * row)
        places = [(offsets[axis] * count, sizes[axis] * counts[axis]) for axis in axes]
    else:
        raise ScanError("is damaged: its DATA is not ascii, binary or binary_compressed")
    types = [f"<{kinds[axis]}{sizes[axis]}" for axis in axes]
    return np.column_stack(
        [np.ndarray(count, kind, content, start, (step,)) for kind, (start, step) in zip(types, places, strict=True)]
    )


def _header(file: BinaryIO) -> dict[str, list[str]]:
    start = file.read(limits.HEADER_BYTES)
    data = re.search(rb"^[ \t]*DATA[ \t]+\w+.*\n", start, re.MULTILINE)
    if not data:
        raise ScanError("is not a PCD file: it has no DATA line")
    file.seek(data.end())
    lines = (line.decode("latin-1").lower().split() for line in start[: data.end()].splitlines())
    return {words[0]: words[1:] for words in lines if words}


def _unpacked(file: BinaryIO, expected: int) -> bytes:
    packed, size = struct.unpack("<II", limits.read_exactly(file, 8))
    limits.check_unpacked(size)
    content = lzf.decompress(limits.read_exactly(file, packed), size) if size == expected else None
    if content is None or len(content) != expected:
        raise ScanError("is damaged: its compressed points do not match its header")
    return content
