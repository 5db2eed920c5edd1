"""Keeping each person's template, the adaptation and the search blocks in step with the scans."""

import itertools
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.search import codes_of, people_a_block
from facedi_tf.recognition.gallery.tables import Entry, Tables
from facedi_tf.recognition.scoring import Evidence
from facedi_tf.recognition.scoring.evidence import template_of
from facedi_tf.recognition.scoring.impostors import Fit, people_to_fit

_GROWTH_BEFORE_REFITTING = 1 / 32  # a fit rewrites every block, so a large gallery must not do it at each enrolment


def add(tables: Tables, entries: Collection[Entry]) -> None:
    if not entries:
        return
    state = tables.state
    state.scans += tables.save_entries(entries)
    changed = {}
    for name in dict.fromkeys(entry.name for entry in entries):
        if (number := tables.person_id(name)) is None:
            number, state.people = state.people, state.people + 1
        changed[number] = _fuse_again(tables, number, name)
    state.unlearned += len(changed)
    if state.unlearned > _GROWTH_BEFORE_REFITTING * state.people:
        _refit(tables)
    else:
        _update_blocks(tables, changed)
    tables.save_state()


def forget(tables: Tables, name: str) -> None:
    """After some or all of a person's scans were deleted, leave nothing that was made from them."""
    state, number = tables.state, tables.person_id(name)
    if number is None or state.damaged_scans:
        return rebuild(tables)
    try:
        if next(tables.entries(name), None):
            _fuse_again(tables, number, name)
        else:
            state.people -= 1
            tables.db.execute("DELETE FROM people WHERE id = ?", (number,))
            tables.db.execute("UPDATE people SET id = ? WHERE id = ?", (number, state.people))
        (state.scans,) = tables.db.execute("SELECT count(*) FROM scans").fetchone()
        _refit(tables)
    except FacediError:  # damage elsewhere must not keep anyone from being erased
        return rebuild(tables)
    tables.save_state()


def rebuild(tables: Tables) -> None:
    """Make everything again from the scans."""
    state = tables.state
    state.people, state.scans, state.damaged_scans = 0, 0, []

    def people(entries: Iterable[Entry]) -> Iterator[tuple[int, str, int, np.ndarray]]:
        for name, theirs in itertools.groupby(entries, lambda entry: entry.name):
            frames = [entry.frame for entry in theirs]
            yield state.people, name, len(frames), template_of(frames)
            state.people, state.scans = state.people + 1, state.scans + len(frames)

    tables.db.execute("DELETE FROM people")
    tables.save_people(people(tables.entries(damaged=state.damaged_scans)))
    _refit(tables)
    tables.save_state()


def _fuse_again(tables: Tables, number: int, name: str) -> np.ndarray:
    frames = [entry.frame for entry in tables.entries(name)]
    template = template_of(frames)
    tables.save_people([(number, name, len(frames), template)])
    return template


def _refit(tables: Tables) -> None:
    state = tables.state
    state.unlearned, state.adaptation_checksum, state.block_checksums = 0, 0, []
    for table in ("adaptation", "blocks"):
        tables.db.execute(f"DELETE FROM {table}")
    if not state.people:
        return
    counts = np.array([count for (count,) in tables.db.execute("SELECT frames FROM people ORDER BY id")])
    names, _ = tables.people(people_to_fit(counts).tolist())
    people = [Evidence(entry.frame for entry in tables.entries(name, damaged=[])) for name in names]
    if not all(person.frames for person in people):
        return rebuild(tables)  # which sets the damaged scans aside
    fit = Fit.of([person.samples for person in people], state.calibration.spread)
    tables.save_fit(fit)
    size = people_a_block(fit.adaptation.width)
    for number, start in enumerate(range(0, state.people, size)):
        _, templates = tables.people(range(start, min(start + size, state.people)))
        tables.save_block(number, codes_of(fit.adaptation, templates))


def _update_blocks(tables: Tables, changed: dict[int, np.ndarray]) -> None:
    adaptation, state = tables.fit().adaptation, tables.state
    size = people_a_block(adaptation.width)
    for number, members in itertools.groupby(sorted(changed), lambda person: person // size):
        codes = np.zeros((min(size, state.people - number * size), adaptation.width), np.int8)
        if number < len(state.block_checksums):
            known = tables.block(number)
            codes.flat[: len(known)] = known
        for person in members:
            codes[person % size] = codes_of(adaptation, changed[person])
        tables.save_block(number, codes)
