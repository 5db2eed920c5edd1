"""Splitting a dataset into gallery and probes."""

from dataclasses import dataclass, replace
from pathlib import Path

from facedi_tf.corpora.corpus import Corpus, Protocol, Record
from facedi_tf.corpora.folder import read_list
from facedi_tf.errors import FacediError

OPEN_SET = "open_set"


@dataclass(frozen=True)
class Split:
    name: str
    description: str
    gallery: list[Record]
    probes: list[Record]
    augment_gallery: bool = False

    @property
    def people(self) -> list[str]:
        return sorted({record.subject for record in self.gallery})

    def only(self, people: set[str]) -> "Split":
        gallery, probes = ([r for r in part if r.subject in people] for part in (self.gallery, self.probes))
        return replace(self, gallery=gallery, probes=probes)


def select(corpus: Corpus, name: str | None = None) -> Split:
    """`name` is one of the corpus's protocols, `open_set`, `PROTOCOL+open_set`, or a CSV file of roles."""
    name = name or next(iter(corpus.protocols))
    if name.endswith(OPEN_SET):
        split = select(corpus, name.removesuffix(OPEN_SET).removesuffix("+"))
        enrolled = split.only(set(split.people[::2])).gallery
        return replace(
            split, name=name, description=f"{split.description}; every other person is a stranger", gallery=enrolled
        )
    if name.lower().endswith(".csv"):
        protocol = _from_file(corpus, Path(name))
    elif name in corpus.protocols:
        protocol = corpus.protocols[name]
    else:
        choices = ", ".join([*corpus.protocols, OPEN_SET])
        raise FacediError(f"{corpus.name} has no protocol {name!r}; choose from {choices}, or give a CSV file")
    gallery = [record for record in corpus.records if protocol.is_gallery(record)]
    probes = [record for record in corpus.records if not protocol.is_gallery(record) and protocol.is_probe(record)]
    split = Split(name, protocol.description, gallery, probes, protocol.augment_gallery)
    if len(split.people) < 2 or not {record.subject for record in probes} & set(split.people):
        raise FacediError(
            f"{corpus.source}: protocol {name} needs two people in the gallery and a probe of one of them; "
            f"it finds {len(split.people)} people and {len(probes)} probes"
        )
    return split


def _from_file(corpus: Corpus, path: Path) -> Protocol:
    keys: dict[str, set[str]] = {}
    for record in corpus.records:  # a row may give the key, or any tail of the file's path
        parts = record.path.parts if record.path else ()
        for name in {record.key, *("/".join(parts[start:]) for start in range(len(parts)))}:
            keys.setdefault(name.lower(), set()).add(record.key)
    roles: dict[str, str] = {}
    for row in read_list(path, {"path", "role"}):
        matches = keys.get(row["path"].lower(), set())
        if len(matches) != 1:
            raise FacediError(f"{path}: {row['path']!r} matches {len(matches)} scans of the dataset, not one")
        if roles.setdefault(min(matches), row["role"]) != row["role"]:
            raise FacediError(f"{path}: {row['path']!r} has two roles")
    return Protocol(
        f"the split in {path.name}", lambda r: roles.get(r.key) == "gallery", lambda r: roles.get(r.key) == "probe"
    )
