"""What a method said about each probe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from facedi_tf.corpora import Record, Split


@dataclass(frozen=True, eq=False)
class Scores:
    """Similarities of each probe (row) to each gallery entry (column). A scan that failed scores -inf."""

    matrix: np.ndarray
    probe_subjects: np.ndarray
    gallery_subjects: np.ndarray

    @classmethod
    def cosine(
        cls, probes: np.ndarray, probe_subjects: Sequence[str], gallery: np.ndarray, gallery_subjects: Sequence[str]
    ) -> Scores:
        """Between feature vectors, where a row of NaN is a scan that failed."""
        unit_probes, unit_gallery = (v / (np.linalg.norm(v, axis=1, keepdims=True) + 1e-12) for v in (probes, gallery))
        matrix = np.nan_to_num(unit_probes @ unit_gallery.T, copy=False, nan=-np.inf)
        return cls(matrix, np.array(probe_subjects), np.array(gallery_subjects))

    @cached_property
    def same(self) -> np.ndarray:
        _, labels = np.unique(np.concatenate([self.probe_subjects, self.gallery_subjects]), return_inverse=True)
        return labels[: len(self.matrix), None] == labels[len(self.matrix) :]

    @cached_property
    def is_impostor(self) -> np.ndarray:
        """A failed scan is a miss for its own person, but earns no credit for rejecting impostors."""
        return ~self.same & (self.matrix > -np.inf)

    @property
    def genuine(self) -> np.ndarray:
        return self.matrix[self.same]

    @property
    def impostor(self) -> np.ndarray:
        return self.matrix[self.is_impostor]

    @cached_property
    def by_person(self) -> Scores:
        """One column for each person, holding their best entry: nearest-neighbour matching."""
        order = np.argsort(self.gallery_subjects, kind="stable")
        people, starts = np.unique(self.gallery_subjects[order], return_index=True)
        if len(people) == len(order):
            return self
        return Scores(np.maximum.reduceat(self.matrix[:, order], starts, axis=1), self.probe_subjects, people)

    def in_sets(self, split: Split) -> Scores:
        """For a method that gives only scores, a set of frames scores the mean of its usable ones."""
        if len(self.matrix) == len(split.probe_sets):
            return self
        people, row_of = self.by_person, {record.key: row for row, record in enumerate(split.probes)}
        rows = [[row_of[record.key] for record in frames] for frames in split.probe_sets.values()]
        means = [np.ma.masked_invalid(people.matrix[group]).mean(0).filled(-np.inf) for group in rows]
        return Scores(np.array(means), self.probe_subjects[[group[0] for group in rows]], people.gallery_subjects)

    def gallery_scans(self, split: Split) -> list[Record] | None:
        """The scan behind each column, which may be an augmented copy of it; None where columns are whole people."""
        copies = len(self.gallery_subjects) // len(split.gallery)
        scans = [record for record in split.gallery for _ in range(copies)]
        return scans if [record.subject for record in scans] == self.gallery_subjects.tolist() else None


def weighted_sum(parts: Sequence[Scores], weights: Sequence[float]) -> Scores:
    matrix = np.sum([weight * part.matrix for weight, part in zip(weights, parts, strict=True)], axis=0)
    return Scores(matrix, parts[0].probe_subjects, parts[0].gallery_subjects)
