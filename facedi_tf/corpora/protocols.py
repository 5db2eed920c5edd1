"""Splitting a dataset into gallery and probes."""

import hashlib
import posixpath
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from facedi_tf.corpora.corpus import Corpus, Protocol, Record
from facedi_tf.corpora.folder import read_list
from facedi_tf.errors import FacediError

OPEN_SET, SETS = "open_set", "sets"
_SAMPLED_BYTES = 4096


@dataclass(frozen=True)
class Split:
    name: str
    description: str
    gallery: list[Record]
    probes: list[Record]
    augment_gallery: bool = False
    sets: bool = False  # whether a person's probes from one session are answered together, as frames of a video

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
            name = posixpath.join(record.subject, record.session, "*") if self.sets else record.key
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
        return digest.hexdigest()


def _sample_of(path: Path) -> tuple[int, bytes] | None:
    """A file's size and its middle, since a whole dataset may take minutes to read."""
    with suppress(OSError), path.open("rb") as file:
        size = path.stat().st_size
        file.seek(max(size - _SAMPLED_BYTES, 0) // 2)
        return size, file.read(_SAMPLED_BYTES)
    return None


def select(corpus: Corpus, name: str | None = None) -> Split:
    """`name` is one of the corpus's protocols or a CSV file of roles. `+open_set` and `+sets` vary any of them."""
    name = name or next(iter(corpus.protocols))
    base, _, last = name.rpartition("+")
    if last == OPEN_SET:
        split = select(corpus, base)
        enrolled = split.only(set(split.people[::2])).gallery
        description = f"{split.description}; every other person is a stranger"
        return _checked(corpus, replace(split, name=name, description=description, gallery=enrolled))
    if last == SETS:
        split = select(corpus, base)
        description = f"{split.description}; a person's probes from one session are one set of frames"
        return replace(split, name=name, description=description, sets=True)
    if name.lower().endswith(".csv"):
        protocol = _from_file(corpus, Path(name))
    elif name in corpus.protocols:
        protocol = corpus.protocols[name]
    else:
        choices = ", ".join([*corpus.protocols, OPEN_SET, SETS])
        raise FacediError(f"{corpus.name} has no protocol {name!r}; choose from {choices}, or give a CSV file")
    gallery = [record for record in corpus.records if protocol.is_gallery(record)]
    probes = [record for record in corpus.records if not protocol.is_gallery(record) and protocol.is_probe(record)]
    return _checked(corpus, Split(name, protocol.description, gallery, probes, protocol.augment_gallery))


def _checked(corpus: Corpus, split: Split) -> Split:
    if len(split.people) < 2 or not {record.subject for record in split.probes} & set(split.people):
        raise FacediError(
            f"{corpus.source}: protocol {split.name} needs two people in the gallery and a probe of one of them; "
            f"it finds {len(split.people)} people and {len(split.probes)} probes"
        )
    return split


class Finder:
    """Which scan a row of `source` means: it may give the record's key, or any unique tail of the file's path."""

    def __init__(self, corpus: Corpus, source: Path) -> None:
        self.people, self._source = {record.subject for record in corpus.records}, source
        self._exact = {record.key for record in corpus.records}
        self._keys: dict[str, set[str]] = {}
        for record in corpus.records:
            parts = record.path.absolute().as_posix().split("/") if record.path else ()
            for name in {record.key, *("/".join(parts[start:]) for start in range(len(parts)))}:
                self._keys.setdefault(name.lower(), set()).add(record.key)

    def key(self, name: str) -> str:
        tail = name if name in self._exact else posixpath.normpath(name.replace("\\", "/"))
        matches = {tail} if tail in self._exact else self._keys.get(tail.lower(), set())
        if len(matches) != 1:
            raise FacediError(f"{self._source}: {name!r} matches {len(matches)} scans of the dataset, not one")
        return min(matches)


def _from_file(corpus: Corpus, path: Path) -> Protocol:
    finder = Finder(corpus, path)
    roles: dict[str, str] = {}
    for row in read_list(path, {"path", "role"}):
        if roles.setdefault(finder.key(row["path"]), row["role"]) != row["role"]:
            raise FacediError(f"{path}: {row['path']!r} has two roles")
    return Protocol(
        f"the split in {path.name}", lambda r: roles.get(r.key) == "gallery", lambda r: roles.get(r.key) == "probe"
    )
