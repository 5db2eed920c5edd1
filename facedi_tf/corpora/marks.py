"""Knowing a scan by its content, so that a copy of a training scan is never taken for a new one.

A mark is one short line of text. It survives renaming, another file format, other units or axes, and another
order of the points, and it says nothing about the face.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from facedi_tf.corpora.corpus import Corpus, Record
from facedi_tf.scans import Scan

_TOLERANCE = 1e-5  # a text file with four decimals of a metre moves a moment by a fifth of this


def mark_of(corpus: Corpus, record: Record) -> str:
    """Raises `ScanError` if the scan cannot be read. A rendered scan is decided by its name."""
    if corpus.synthetic:
        return _digest(f"{corpus.source} {record.subject if record.role == 'train' else record.key}".encode())
    return scan_mark(corpus.read.scan(record))


def scan_mark(scan: Scan) -> str:
    """A digest of the raw values, which outlasts a changed camera file; the number of points; and five moments."""
    raw = scan.points if scan.depth is None else scan.depth
    points = np.array(scan.points.T, np.float64, order="C")
    points -= points.mean(1, keepdims=True)
    squares = np.square(points).sum(0)
    variance = squares.mean() or 1.0
    squares /= variance
    shares = np.linalg.eigvalsh(points @ points.T)[1:] / (len(squares) * variance)
    skew = np.linalg.norm(points @ squares) / (len(squares) * np.sqrt(variance))
    moments = (*shares, skew, np.sqrt(squares).mean(), np.log1p(squares).mean())
    return " ".join([_digest(raw.tobytes()), str(len(squares)), *(f"{moment:.6f}" for moment in moments)])


class Marks:
    """Marks, each with a label, in which a scan's copy can be looked up."""

    def __init__(self, labelled: Iterable[tuple[str, str]] = ()) -> None:
        self._by_digest: dict[str, str] = {}
        self._by_count: dict[str, list[tuple[list[float], str]]] = defaultdict(list)
        for mark, label in labelled:
            self.add(mark, label)

    def add(self, mark: str, label: str) -> None:
        digest, count, moments = _parsed(mark)
        self._by_digest.setdefault(digest, label)
        if moments:
            self._by_count[count].append((moments, label))

    def find(self, mark: str) -> str | None:
        """The label of the same scan, if it is here."""
        digest, count, moments = _parsed(mark)
        alike = (
            label
            for others, label in self._by_count.get(count, ())
            if abs(others[0] - moments[0]) < _TOLERANCE and np.allclose(others, moments, 0, _TOLERANCE)
        )
        return self._by_digest[digest] if digest in self._by_digest else next(alike, None)


def _parsed(mark: str) -> tuple[str, str, list[float]]:
    digest, *numbers = mark.split()
    return digest, "".join(numbers[:1]), [float(number) for number in numbers[1:]]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
