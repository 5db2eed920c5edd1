"""The scans that a protocol tests, in their roles."""

import hashlib
import posixpath
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from facedi_tf.corpora.corpus import Corpus, Record

_SAMPLED_BYTES = 4096


@dataclass(frozen=True, eq=False)
class Pairs:
    """The only comparisons that a protocol makes, as places in its probes."""

    source: Path
    first: np.ndarray
    second: np.ndarray
    folds: np.ndarray | None  # numbered from 0


@dataclass(frozen=True)
class Split:
    name: str
    description: str
    gallery: list[Record]
    probes: list[Record]
    augment_gallery: bool = False
    sets: bool = False  # whether a person's probes from one session are answered together, as frames of a video
    pairs: Pairs | None = None  # with them there is no gallery, and the probes are all the scans that they name
    # What a protocol file adds. Its labels stand apart, since a record's own decide how a synthetic one is rendered.
    training: list[Record] = field(default_factory=list)
    labels: dict[str, dict[str, str]] = field(default_factory=dict)  # `variation` and `session`, by record key
    folds: dict[str, str] = field(default_factory=dict)  # by person
    notes: tuple[str, ...] = ()

    def label(self, record: Record, kind: str) -> str:
        return self.labels.get(kind, {}).get(record.key) or getattr(record, kind)

    @property
    def people(self) -> list[str]:
        return list(self.enrolled)

    @cached_property
    def enrolled(self) -> dict[str, list[Record]]:
        """Each person's gallery scans, in the order of their names."""
        people: dict[str, list[Record]] = {}
        for record in sorted(self.gallery, key=lambda record: record.subject):
            people.setdefault(record.subject, []).append(record)
        return people

    @cached_property
    def probe_sets(self) -> dict[str, list[Record]]:
        """The frames behind each answer, by its name."""
        groups: dict[str, list[Record]] = {}
        for record in self.probes:
            name = posixpath.join(record.subject, self.label(record, "session"), "*") if self.sets else record.key
            groups.setdefault(name, []).append(record)
        return groups

    def only(self, people: set[str]) -> Split:
        gallery, probes = ([r for r in part if r.subject in people] for part in (self.gallery, self.probes))
        return replace(self, gallery=gallery, probes=probes)

    def digest(self, corpus: Corpus) -> str:
        """The same for the same scans in the same roles, wherever their folder lies."""
        digest = hashlib.sha256(repr((corpus.synthetic and corpus.source, self.sets, len(self.gallery))).encode())
        for record in self.gallery + self.probes:
            digest.update(repr((record.key, record.subject, record.path and _sample_of(record.path))).encode())
        if self.pairs:
            digest.update(np.stack([self.pairs.first, self.pairs.second]).astype("<i4"))
        elif self.sets:
            digest.update(repr([self.label(record, "session") for record in self.probes]).encode())
        return digest.hexdigest()


def _sample_of(path: Path) -> tuple[int, bytes] | None:
    """A file's size and its middle, since a whole dataset may take minutes to read."""
    with suppress(OSError), path.open("rb") as file:
        size = path.stat().st_size
        file.seek(max(size - _SAMPLED_BYTES, 0) // 2)
        return size, file.read(_SAMPLED_BYTES)
    return None
