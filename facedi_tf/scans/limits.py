"""The largest inputs that are read. Anything larger is refused before it is loaded.

Compression and repetition let a small file declare a great deal, so most limits grow with the file's own size.
"""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import BinaryIO

from facedi_tf.errors import ScanError

FILE_BYTES = 1 << 30
SMALL_FILE_BYTES = 1 << 20  # a smaller file is allowed as much as one of this size
UNPACKED_BYTES, _UNPACKED_PER_BYTE = 256 << 20, 32  # of compressed data inside a file
POINTS, _POINTS_PER_BYTE = 20_000_000, 4  # or pixels
CAMERA_BYTES = 1 << 20
HEADER_BYTES = 1 << 16
LINE_BYTES = 1 << 20
BLOCK_BYTES = 1 << 20  # text is read in pieces, as its lines take ten times the memory of its bytes

_most_points = ContextVar("most_points", default=POINTS)
_most_unpacked = ContextVar("most_unpacked", default=UNPACKED_BYTES)


@contextmanager
def for_file(size: int, most_points: int = POINTS) -> Iterator[None]:
    """While a file of this many bytes is read."""
    size = max(size, SMALL_FILE_BYTES)
    with (
        _most_points.set(min(POINTS, most_points, _POINTS_PER_BYTE * size)),
        _most_unpacked.set(min(UNPACKED_BYTES, _UNPACKED_PER_BYTE * size)),
    ):
        yield


class Budget:
    """The work that a file may ask for in all, where its parts can be used again and again."""

    def __init__(self, size: int, per_byte: int) -> None:
        self._left = per_byte * max(size, SMALL_FILE_BYTES)

    def spend(self, work: int) -> None:
        self._left -= abs(work)
        if self._left < 0:
            raise ScanError("unpacks or repeats to more than the limit for a file of its size")


def check_count(count: int) -> None:
    if count > (most := _most_points.get()):
        raise ScanError(f"has {count:,} points or pixels, and its limit is {most:,}")


def check_unpacked(size: int) -> None:
    if size > (most := _most_unpacked.get()):
        raise ScanError(f"unpacks to more than its limit of {most >> 20} MiB")


def check_marks(file: BinaryIO, *marks: bytes) -> None:
    """Refuses text that has too many of a mark, such as a line's end, by counting without parsing."""
    if remaining(file) <= (most := _most_points.get()):
        return
    start, count = file.tell(), 0
    while block := file.read(BLOCK_BYTES):
        count += max(map(block.count, marks))
        if count > most + HEADER_BYTES:
            raise ScanError(f"has more points or pixels than the limit of {most:,}")
    file.seek(start)


def gunzipped(file: BinaryIO) -> bytes:
    with gzip.GzipFile(fileobj=file) as unpacked:
        content = unpacked.read(_most_unpacked.get() + 1)
    check_unpacked(len(content))
    return content


def remaining(file: BinaryIO) -> int:
    here = file.tell()
    return file.seek(0, io.SEEK_END) - file.seek(here)


def read_exactly(file: BinaryIO, size: int) -> bytes:
    """A header's promise is checked first, so that a damaged one allocates nothing."""
    if not 0 <= size <= remaining(file):
        raise ScanError("is cut short: its header promises more than the file holds")
    return file.read(size)
