"""Choosing the protocol that a name asks for."""

from dataclasses import replace
from pathlib import Path

from facedi_tf.corpora.corpus import Corpus
from facedi_tf.corpora.protocol_files import read_protocol
from facedi_tf.corpora.split import Split
from facedi_tf.errors import FacediError

OPEN_SET, SETS = "open_set", "sets"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


def select(corpus: Corpus, name: str | Path | None = None) -> Split:
    """`name` is one of the corpus's protocols, or a table of roles or pairs. `+open_set` and `+sets` vary roles."""
    name = str(name or next(iter(corpus.protocols)))
    base, _, last = name.rpartition("+")
    if last in (OPEN_SET, SETS):
        return checked(corpus, replace(_varied(select(corpus, base), last), name=name))
    if name.lower().endswith(TABLE_SUFFIXES):
        return checked(corpus, read_protocol(corpus, name))
    if name not in corpus.protocols:
        choices = ", ".join([*corpus.protocols, OPEN_SET, SETS])
        raise FacediError(f"{corpus.name} has no protocol {name!r}; choose from {choices}, or give a CSV file")
    protocol = corpus.protocols[name]
    gallery = [record for record in corpus.records if protocol.is_gallery(record)]
    probes = [record for record in corpus.records if not protocol.is_gallery(record) and protocol.is_probe(record)]
    return checked(corpus, Split(name, protocol.description, gallery, probes, protocol.augment_gallery))


def _varied(split: Split, variant: str) -> Split:
    if split.pairs:
        raise FacediError(f"{split.name}: a list of pairs has no gallery, so it cannot take +{variant}")
    if variant == SETS:
        description = f"{split.description}; a person's probes from one session are one set of frames"
        return replace(split, description=description, sets=True)
    enrolled = split.only(set(split.people[::2])).gallery
    return replace(split, description=f"{split.description}; every other person is a stranger", gallery=enrolled)


def checked(corpus: Corpus, split: Split) -> Split:
    has_mate = {record.subject for record in split.probes} & set(split.people)
    if not split.pairs and (len(split.people) < 2 or not has_mate):
        raise FacediError(
            f"{corpus.source}: protocol {split.name} needs two people in the gallery and a probe of one of them; "
            f"it finds {len(split.people)} people and {len(split.probes)} probes"
        )
    return split
