"""Lines of numbers, read a block at a time so that memory follows the points and not the text."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits


def blocks(file: BinaryIO) -> Iterator[bytes]:
    """The rest of the file in pieces of whole lines, each of which ends in a plain newline."""
    rest = b""
    while block := file.read(limits.BLOCK_BYTES):
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        whole, newline, rest = (rest + block).rpartition(b"\n")
        if len(rest) > limits.LINE_BYTES:
            raise ScanError(f"has a line longer than the limit of {limits.LINE_BYTES >> 20} MiB")
        yield whole + newline
    yield rest + b"\n"


def lines(file: BinaryIO) -> Iterator[str]:
    """The lines of a format whose text is ASCII, less the empty ones."""
    pieces = (block.decode("latin-1").split("\n") for block in blocks(file))
    return filter(str.strip, itertools.chain.from_iterable(pieces))


def columns[Text: (str, bytes)](rows: Iterable[Text], wanted: Sequence[int], promised: int = 0) -> np.ndarray:
    """(N, len(wanted)) from rows of numbers between blanks, of which a header may have promised some."""
    rows = iter(rows)
    first = next(rows, None)
    values = np.empty((0, len(wanted)))
    if first is not None:
        values = np.loadtxt(itertools.chain([first], rows), usecols=wanted, comments=None, ndmin=2)
    if len(values) < promised:
        raise ScanError(f"is cut short: its header says {promised} points and it holds {len(values)}")
    return values
