"""Bringing scans together: another gallery's, or those of one person who has two names."""

import itertools
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition.gallery import roster
from facedi_tf.recognition.gallery.enrolment import admit, evidence_of, without_repeats
from facedi_tf.recognition.gallery.names import NotEnrolled, listed
from facedi_tf.recognition.gallery.search import Search
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.gallery.tables import Entry


@dataclass(frozen=True)
class Merge:
    people: int  # who are new to the gallery
    stored: int
    repeated: int
    already_enrolled_as: dict[str, str]  # a name in the other gallery -> this one's name for the same face


def read_whole(path: Path, crops: bool) -> tuple[str, list[Entry]]:
    """A gallery's fingerprint and scans. It is read first, so two merges cannot wait on each other."""
    with closing(Store(path, leave_as_it_is=True)) as store, store.transaction() as tables:
        return tables.state.fingerprint, [entry._replace(id=None) for entry in tables.entries(crops=crops)]


def merge(search: Search, source: Path, fingerprint: str, entries: Sequence[Entry], force: bool) -> Merge:
    tables, before = search.tables, search.tables.state.people
    if fingerprint != tables.state.fingerprint:
        raise FacediError(
            f"{source}: was made with model {fingerprint[:12]}, and {tables.path} with "
            f"{tables.state.fingerprint[:12]}; upgrade them to one model first"
        )
    new, clashes, doubles = [], [], {}
    for name, theirs in itertools.groupby(entries, lambda entry: entry.name):
        admitted, outcome = admit(search, name, list(theirs), force=True)
        new += admitted
        if outcome.weak_match:
            clashes.append(repr(name))
        elif admitted and outcome.already_enrolled_as:
            doubles[name] = outcome.already_enrolled_as
    if clashes and not force:
        raise FacediError(
            f"{source}: nothing was merged, as the faces under these names do not match in the two galleries: "
            f"{listed(clashes)}; rename them in one, or force it if they are the same people"
        )
    roster.add(tables, new)
    return Merge(tables.state.people - before, len(new), len(entries) - len(new), doubles)


def rename(search: Search, name: str, new_name: str, force: bool) -> None:
    tables = search.tables
    entries = [entry._replace(name=new_name) for entry in tables.entries(name, crops=True)]
    if not entries or (number := tables.person_id(name)) is None:
        raise NotEnrolled(f"{tables.path}: nobody named {name!r} is enrolled")
    if new_name == name or not (stored := list(tables.entries(new_name))):
        tables.save_entries(entries)
        tables.save_people([(number, new_name, len(entries), tables.people([number])[1][0])])
        return
    # Without the adaptation: it has learned to tell these two apart.
    if not force and evidence_of(entries).embedding @ evidence_of(stored).embedding < search.calibration.threshold:
        raise ScanError(
            f"{new_name!r} is the name of someone whose face does not match; if they are one person, force it",
            str(tables.path),
            "mismatch",
        )
    tables.delete_person(name)
    roster.forget(tables, name)
    roster.add(tables, without_repeats(entries, stored))
