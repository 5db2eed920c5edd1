"""The largest inputs that are read. Anything larger is refused before it is loaded."""

import io
from typing import BinaryIO

from facedi_tf.errors import ScanError

FILE_BYTES = 1 << 30
UNPACKED_BYTES = 256 << 20  # of compressed data inside a file
POINTS = 20_000_000  # or pixels
CAMERA_BYTES = 1 << 20
HEADER_BYTES = 1 << 16
LINE_BYTES = 1 << 20
BLOCK_BYTES = 1 << 20  # text is read in pieces, as its lines take ten times the memory of its bytes


def check_count(count: int) -> None:
    if count > POINTS:
        raise ScanError(f"has {count:,} points or pixels; the limit is {POINTS:,}")


def check_marks(file: BinaryIO, *marks: bytes) -> None:
    """Refuses text that has too many of a mark, such as a line's end, by counting without parsing."""
    if remaining(file) <= POINTS:
        return
    start, count = file.tell(), 0
    while block := file.read(BLOCK_BYTES):
        count += max(map(block.count, marks))
        if count > POINTS + HEADER_BYTES:
            raise ScanError(f"has more points or pixels than the limit of {POINTS:,}")
    file.seek(start)


def remaining(file: BinaryIO) -> int:
    here = file.tell()
    return file.seek(0, io.SEEK_END) - file.seek(here)


def read_exactly(file: BinaryIO, size: int) -> bytes:
    """A header's promise is checked first, so that a damaged one allocates nothing."""
    if not 0 <= size <= remaining(file):
        raise ScanError("is cut short: its header promises more than the file holds")
    return file.read(size)
