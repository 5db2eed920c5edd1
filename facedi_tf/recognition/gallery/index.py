"""Finding the best scores among any number of people.

A search is as slow as the memory that it reads. So everyone's template is kept in single bytes, which only pick a
shortlist; the scores are then worked out in full.
"""

import os

import numpy as np
import simsimd

from facedi_tf.recognition.gallery.tables import Tables
from facedi_tf.recognition.scoring import Scorer
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.evidence import widening

_BLOCK_BYTES = 1 << 16
_STEPS = 127
_ROUNDING_MARGIN = 0.03  # over six deviations of what rounding does to the difference between two scores
_MOST_TIES = 1000
_GROUP = 256
_THREADS, _BYTES_FOR_THREADS = min(os.cpu_count() or 1, 4), 1 << 24
_FIRST_PROCESS = os.getpid()


def people_a_block(width: int) -> int:
    return max(1, _BLOCK_BYTES // width)


def codes_of(adaptation: Adaptation, fused: np.ndarray) -> np.ndarray:
    """A probe's dot product with these is close to its score, as far up as the fifth-best of a search goes."""
    return _rounded(adaptation.templates(fused) / widening(fused)[..., None])


def _rounded(vectors: np.ndarray) -> np.ndarray:
    return np.rint(vectors * _STEPS).astype(np.int8)


class Index:
    """The gallery's blocks and adaptation in memory. Their checksums say which another process has changed."""

    def __init__(self) -> None:
        self._scorer: tuple[int, Scorer] | None = None
        self._codes, self._checksums = np.empty((0, 0), np.int8), list[int]()

    def scorer(self, tables: Tables) -> Scorer:
        if self._scorer is None or self._scorer[0] != tables.state.adaptation_checksum:
            self._scorer = tables.state.adaptation_checksum, tables.scorer()
        return self._scorer[1]

    def search(self, tables: Tables, fused: np.ndarray, people: int) -> list[tuple[str, float]]:
        """The names and scores of the best `people`, best first."""
        adaptation = self.scorer(tables).adaptation
        names, enrolled = tables.people(self._shortlist(tables, adaptation.templates(fused), people))
        scores = adaptation.scores(fused, enrolled)
        return [(names[row], float(scores[row])) for row in np.argsort(-scores, kind="stable")[:people]]

    def _shortlist(self, tables: Tables, probe: np.ndarray, people: int) -> range | list[int]:
        if tables.state.people <= people:
            return range(tables.state.people)
        self._catch_up(tables, len(probe))
        stretched = 1 / max(float(np.abs(probe).max()), 1e-6)
        rough = _dot_products(self._codes[: tables.state.people], _rounded(probe * stretched))
        return _near_the_top(rough, people, _ROUNDING_MARGIN * _STEPS**2 * stretched).tolist()

    def _catch_up(self, tables: Tables, width: int) -> None:
        checksums, size = tables.state.block_checksums, people_a_block(width)
        if checksums == self._checksums:
            return
        known, self._checksums = self._checksums, []  # so that a damaged block leaves nothing half trusted
        if self._codes.shape[1] != width or len(self._codes) < len(checksums) * size:
            known, self._codes = [], np.empty((len(checksums) * size * 5 // 4, width), np.int8)
        for number, checksum in enumerate(checksums):
            if number >= len(known) or known[number] != checksum:
                block = tables.block(number).reshape(-1, width)
                self._codes[number * size : number * size + len(block)] = block
        self._checksums = list(checksums)


def _dot_products(codes: np.ndarray, probe: np.ndarray) -> np.ndarray:
    # OpenMP hangs in a process that was forked from one that had used it.
    threads = _THREADS if codes.size > _BYTES_FOR_THREADS and os.getpid() == _FIRST_PROCESS else 1
    return np.asarray(simsimd.cdist(codes, probe[None], metric="dot", threads=threads, out_dtype="float32")).ravel()


def _near_the_top(scores: np.ndarray, count: int, margin: float) -> np.ndarray:
    """The rows within `margin` of the best `count`. The best of each group are a cheap floor for those."""
    starts = np.arange(0, len(scores), _GROUP if len(scores) > _GROUP * count else 1)
    peaks = np.maximum.reduceat(scores, starts)
    floor = np.partition(peaks, -count)[-count] - margin
    rows = (starts[peaks >= floor, None] + np.arange(starts[1])).ravel()
    rows = rows[rows < len(scores)]
    rows = rows[scores[rows] >= floor]
    rows = rows[np.argsort(-scores[rows], kind="stable")[: count + _MOST_TIES]]
    return rows[scores[rows] >= scores[rows[count - 1]] - margin]
