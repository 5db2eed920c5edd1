"""What a method said about each pair of scans."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from facedi_tf.corpora import Record, Split


@dataclass(frozen=True, eq=False)
class Trials:
    """The similarity of each pair in a list, and the two people in it. A pair with a failed scan scores -inf."""

    matrix: np.ndarray
    probe_subjects: np.ndarray
    gallery_subjects: np.ndarray
    # A method that learned the tested people has an easier task, so it is compared only with others that did.
    saw_gallery: bool = False

    @classmethod
    def listed(cls, scores: np.ndarray, split: Split) -> Trials:
        assert split.pairs
        _, person_of = np.unique([record.subject for record in split.probes], return_inverse=True)
        return cls(scores, person_of[split.pairs.first], person_of[split.pairs.second])

    @cached_property
    def persons(self) -> list[np.ndarray]:
        """The probes' people and the gallery's, numbered together from 0."""
        subjects = self.probe_subjects, self.gallery_subjects
        everyone = np.union1d(*map(np.unique, subjects))
        return [np.searchsorted(everyone, side) for side in subjects]

    @property
    def people(self) -> int:
        return 1 + max(int(side.max()) for side in self.persons)

    @cached_property
    def same(self) -> np.ndarray:
        return self.probe_subjects == self.gallery_subjects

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

    @property
    def verification(self) -> Trials | None:
        """The scores that depend on nothing but their two scans."""
        return self

    def of_each_person(self, chosen: np.ndarray) -> list[np.ndarray]:
        """The chosen pairs' scores. Each is listed under both of its people."""
        persons = np.concatenate([side[chosen] for side in self.persons])
        return grouped(np.tile(self.matrix[chosen], 2), persons, self.people)

    def in_sets(self, split: Split) -> Trials:
        return self


@dataclass(frozen=True, eq=False)
class Scores(Trials):
    """Similarities of each probe (row) to each gallery entry (column)."""

    classifies: bool = False  # whether a row is probabilities, each of which depends on the whole gallery
    embedding: Scores | None = None  # the cosines of a classifier's features

    @classmethod
    def cosine(
        cls, probes: np.ndarray, probe_subjects: Sequence[str], gallery: np.ndarray, gallery_subjects: Sequence[str]
    ) -> Scores:
        """Between feature vectors, where a row of NaN is a scan that failed."""
        unit_probes, unit_gallery = (v / (np.linalg.norm(v, axis=1, keepdims=True) + 1e-12) for v in (probes, gallery))
        matrix = np.nan_to_num(unit_probes @ unit_gallery.T, copy=False, nan=-np.inf)
        return cls(matrix, np.array(probe_subjects), np.array(gallery_subjects))

    @classmethod
    def of_classifier(cls, probabilities: np.ndarray, split: Split, embedding: Scores | None = None) -> Scores:
        subjects = np.array([record.subject for record in split.probes]), np.array(split.people)
        return cls(probabilities, *subjects, saw_gallery=True, classifies=True, embedding=embedding)

    @cached_property
    def same(self) -> np.ndarray:
        return np.equal.outer(*self.persons)

    @property
    def verification(self) -> Scores | None:
        return self.embedding if self.classifies else self

    def of_each_person(self, chosen: np.ndarray) -> list[np.ndarray]:
        rows, columns = (grouped(np.arange(len(side)), side, self.people) for side in self.persons)
        return [
            np.concatenate([self.matrix[row][chosen[row]], self.matrix[:, column][chosen[:, column]]])
            for row, column in zip(rows, columns, strict=True)
        ]

    @cached_property
    def by_person(self) -> Scores:
        """One column for each person, holding their best entry: nearest-neighbour matching."""
        order = np.argsort(self.gallery_subjects, kind="stable")
        people, starts = np.unique(self.gallery_subjects[order], return_index=True)
        if len(people) == len(order):
            return self
        return replace(self, matrix=np.maximum.reduceat(self.matrix[:, order], starts, axis=1), gallery_subjects=people)

    def in_sets(self, split: Split) -> Scores:
        """For a method that gives only scores, a set of frames scores the mean of its usable ones."""
        if len(self.matrix) == len(split.probe_sets):
            return self
        people, row_of = self.by_person, {record.key: row for row, record in enumerate(split.probes)}
        rows = [[row_of[record.key] for record in frames] for frames in split.probe_sets.values()]
        means = [np.ma.masked_invalid(people.matrix[group]).mean(0).filled(-np.inf) for group in rows]
        subjects, embedding = self.probe_subjects[[group[0] for group in rows]], self.embedding
        return replace(
            people, matrix=np.array(means), probe_subjects=subjects, embedding=embedding and embedding.in_sets(split)
        )

    def gallery_scans(self, split: Split) -> list[Record] | None:
        """The scan behind each column, which may be an augmented copy of it; None where columns are whole people."""
        copies = len(self.gallery_subjects) // len(split.gallery)
        scans = [record for record in split.gallery for _ in range(copies)]
        return scans if [record.subject for record in scans] == self.gallery_subjects.tolist() else None


def weighted_sum(parts: Sequence[Scores], weights: Sequence[float]) -> Scores:
    matrix = np.sum([weight * part.matrix for weight, part in zip(weights, parts, strict=True)], axis=0)
    return replace(parts[0], matrix=matrix)


def grouped(values: np.ndarray, persons: np.ndarray, people: int) -> list[np.ndarray]:
    order = np.argsort(persons.astype(np.min_scalar_type(people)), kind="stable")  # a radix sort, up to 16 bits
    return np.split(values[order], np.cumsum(np.bincount(persons, minlength=people))[:-1])
