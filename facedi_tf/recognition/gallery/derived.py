"""Keeping each person's template, the adaptation and the search blocks in step with the scans."""

import itertools
from contextlib import suppress

import numpy as np

from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.search import codes_of, people_a_block
from facedi_tf.recognition.gallery.tables import Tables
from facedi_tf.recognition.scoring import Evidence
from facedi_tf.recognition.scoring.evidence import template_of
from facedi_tf.recognition.scoring.impostors import Fit, people_to_fit

_GROWTH_BEFORE_REFITTING = 1 / 32  # a fit rewrites every block, so a large gallery must not do it at each enrolment


def update(tables: Tables) -> None:
    """After it, nothing is left that was made from an erased scan."""
    if not tables.people.touched:
        return
    with suppress(FacediError):  # damage elsewhere must not keep anyone from being erased
        if not tables.state.damaged_scans:
            return _update(tables, damaged=None)
    rebuild(tables)


def rebuild(tables: Tables) -> None:
    """Make everything again from the scans, and set the damaged ones aside."""
    state = tables.state
    state.people, state.scans, state.damaged_scans = 0, 0, []
    tables.db.execute("DELETE FROM templates")
    tables.db.execute("UPDATE people SET place = NULL, scans = 0")
    tables.people.touched = dict.fromkeys(tables.people.everyone(), False)
    _update(tables, state.damaged_scans, must_refit=True)


def _update(tables: Tables, damaged: list[int] | None, must_refit: bool = False) -> None:
    state, places = tables.state, set[int]()
    for key, lost_a_scan in tables.people.touched.items():
        query = "SELECT place, scans, is_fitted FROM people WHERE key = ?"
        if (row := tables.db.execute(query, (key,)).fetchone()) is None:
            raise tables.damaged("the list of people")
        (place, scans, is_fitted), frames = row, [entry.frame for entry in tables.people.entries(key, damaged=damaged)]
        if frames:
            if place is None:
                place, state.people = state.people, state.people + 1
            tables.save_template(place, key, template_of(frames))
            places.add(place)
        elif place is not None:
            places |= {place, _vacate(tables, place, key)}
            place = None
        tables.db.execute("UPDATE people SET place = ?, scans = ? WHERE key = ?", (place, len(frames), key))
        state.scans, state.unlearned = state.scans + len(frames) - scans, state.unlearned + 1
        must_refit |= bool(lost_a_scan and is_fitted)
    if must_refit or state.unlearned > _GROWTH_BEFORE_REFITTING * state.people:
        _refit(tables, damaged)
    else:
        _update_blocks(tables, places)
    tables.people.touched = {}
    tables.save_state()


def _vacate(tables: Tables, place: int, key: int) -> int:
    """The last person takes this place. Returns the one that they leave."""
    last = tables.state.people = tables.state.people - 1
    [mover], [template] = tables.templates([last])
    tables.save_template(place, mover, template)
    tables.save_template(last, key, np.zeros(len(template)))
    tables.db.execute("UPDATE people SET place = ? WHERE key = ?", (place, mover))
    return last


def _refit(tables: Tables, damaged: list[int] | None) -> None:
    state, db = tables.state, tables.db
    state.unlearned, state.adaptation_checksum, state.block_checksums = 0, 0, []
    db.execute("DELETE FROM adaptation")
    db.execute("DELETE FROM blocks")
    db.execute("UPDATE people SET is_fitted = 0 WHERE is_fitted")
    if not state.people:
        return
    counts = np.array([count for (count,) in db.execute("SELECT scans FROM people WHERE place NOTNULL ORDER BY place")])
    keys, _ = tables.templates(people_to_fit(counts).tolist())
    db.executemany("UPDATE people SET is_fitted = 1 WHERE key = ?", [(key,) for key in keys])
    entries = (tables.people.entries(key, damaged=None if damaged is None else []) for key in keys)
    fit = Fit.of([Evidence(entry.frame for entry in theirs).samples for theirs in entries], state.calibration.spread)
    tables.save_fit(fit)
    size = people_a_block(fit.adaptation.width)
    for number, start in enumerate(range(0, state.people, size)):
        codes = codes_of(fit.adaptation, tables.templates(range(start, min(start + size, state.people)))[1])
        tables.save_block(number, np.pad(codes, [(0, size - len(codes)), (0, 0)]))


def _update_blocks(tables: Tables, places: set[int]) -> None:
    adaptation, state = tables.fit().adaptation, tables.state
    size = people_a_block(adaptation.width)
    for number, members in itertools.groupby(sorted(places), lambda place: place // size):
        codes = np.zeros((size, adaptation.width), np.int8)
        if number < len(state.block_checksums):
            codes.flat = tables.block(number)
        for place in members:
            codes[place % size] = codes_of(adaptation, tables.templates([place])[1][0]) if place < state.people else 0
        tables.save_block(number, codes)
