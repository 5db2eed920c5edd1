"""The largest inputs that are read. Anything larger is refused before it is loaded."""

from facedi_tf.errors import ScanError

FILE_BYTES = 1 << 30
UNPACKED_BYTES = 256 << 20  # of compressed data inside a file
POINTS = 20_000_000  # or pixels


def check_count(count: int) -> None:
    if count > POINTS:
        raise ScanError(f"has {count:,} points or pixels; the limit is {POINTS:,}")
