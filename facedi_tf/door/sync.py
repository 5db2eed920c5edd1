"""Keeping a door in step with the others, through PostgreSQL.

A round fetches what has changed there, merges it into the gallery, and sends whoever then differs. Every step can be
repeated without harm, and the gallery notes how far it has come only at the end, so a kill or a cut loses nothing.
"""

import itertools
import logging
import math
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple, Self

from facedi_tf.changes import Logged, acting_as
from facedi_tf.door import merging, visits
from facedi_tf.door.postgres import Database, Revision
from facedi_tf.door.recorded import RecordedRoster
from facedi_tf.door.recorder import door_name
from facedi_tf.door.worker import Worker
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.people import People, Person
from facedi_tf.recognition.gallery.search import Search
from facedi_tf.recognition.gallery.tables import State, Tables

ANOTHER_DOOR = "another door"  # who made a change that came through the database
_POLL_SECONDS = 0.3
_ROUND_WAIT_SECONDS = 3
_CHECK_IN_SECONDS = 60
_VISITS_AT_ONCE = 5000
_MOST_TRIES = 20
_LONGEST_STEM = 240  # of a name, to leave room for a number
_log = logging.getLogger(__name__)


@dataclass
class Synced:
    fetched: int = 0  # people who were enrolled, changed or removed elsewhere
    sent: int = 0
    visits: int = 0  # that were sent
    renamed: dict[str, str] = field(default_factory=dict)  # a name that another door gave to another face -> ours now


class Mark(NamedTuple):
    """How far a gallery has been shared. It is in the gallery's file, so it is as true of a copy or a backup."""

    revision: Revision
    model: str  # the gallery's own, at that time
    change: int  # the last in its log that has been sent

    @classmethod
    def of(cls, state: State) -> Mark | None:
        return cls(Revision(*state.synced[0]), *state.synced[1:]) if state.synced else None


class Sync(Worker):
    """Runs rounds for as long as it is entered."""

    def __init__(self, gallery: RecordedRoster, url: str, door: str | None = None) -> None:
        super().__init__("sync", self.round, _POLL_SECONDS, patience=1)
        self._gallery, self._record, self._database = gallery, gallery.record, Database(url)
        self._door, self._is_named = door_name(gallery, door), door is not None
        self._synced_at: float | None = self._record.setting("synced at")
        self._check_in_due = self._round_began = 0.0

    @property
    def age(self) -> float | None:
        """Seconds since it was last in step, if it ever was."""
        return None if self._synced_at is None else max(time.time() - self._synced_at, 0)

    def __enter__(self) -> Self:
        super().__enter__()
        self._await_round()  # so that a door that was off names nobody who has been removed meanwhile
        return self

    def __exit__(self, *_: object) -> None:
        self._await_round()
        super().__exit__()
        if not self._thread.is_alive():
            self._database.close()

    def _await_round(self) -> None:
        now = time.monotonic()
        self.wake()
        self.wait_until(lambda: self.problem or self._round_began >= now, _ROUND_WAIT_SECONDS)

    def once(self) -> Synced:
        with closing(self._database):
            return self.round()

    def round(self) -> Synced:
        done, began = Synced(), time.monotonic()
        try:
            try:
                if not any(self._share_people(done) for _ in range(_MOST_TRIES)):
                    raise FacediError("other doors kept changing the people; try again")
            except _OtherModel:
                self._share_visits(done)
                raise
            self._share_visits(done)
        except FacediError as error:
            since = self._synced_at and f"{datetime.fromtimestamp(self._synced_at):%Y-%m-%d %H:%M:%S}"
            raise FacediError(f"{error} (last in step: {since or 'never'})") from None
        self._synced_at, self._round_began = time.time(), began
        if time.monotonic() > self._check_in_due:  # seldom, to spare a board's SD card
            self._database.check_in(self._door, self._record.setting("keep days", visits.KEEP_DAYS))
            self._record.save_setting("synced at", self._synced_at)
            if self._is_named:
                self._record.save_setting("door", self._door)
            self._check_in_due = time.monotonic() + _CHECK_IN_SECONDS
        return done

    def _share_people(self, done: Synced) -> bool:
        """False if the gallery or the database changed meanwhile, so that it must be tried again."""
        gallery = self._gallery
        with gallery.searching() as search:
            state, last_change = search.tables.state, _last_change(search.tables)
        mark = Mark.of(state)
        known = mark.revision if mark and mark.model == state.fingerprint else None
        latest, incoming, is_everyone = self._database.fetch(known, crops=state.keep_scans)
        is_comparable = gallery.compares_with(state, latest.model)
        if mark and latest == known and is_comparable and last_change.id == mark.change:
            return True
        is_empty = is_everyone and not any(person.name for person in incoming)
        sets_model = not is_comparable and _sets_the_model(state, latest, is_empty)
        model, is_in_step = state.fingerprint if sets_model else latest.model, is_comparable or sets_model

        with acting_as(ANOTHER_DOOR), gallery.searching(write=bool(incoming)) as search:
            tables, people = search.tables, search.tables.people
            if (tables.state.fingerprint, tables.state.synced) != (state.fingerprint, state.synced):
                return False
            before = _last_change(tables).id
            taken = [person for person in incoming if is_comparable or merging.is_removed(people, person)]
            renamed = _take_in(search, taken)
            changes, last_change = _changes(tables, 0 if is_everyone or not mark else mark.change), _last_change(tables)
            keys = people.everyone() if is_everyone else [each.person for each in changes] + [p.key for p in taken]
            outgoing = _differing(people, keys, taken, only_removed=not is_in_step)
        done.fetched += len({change.person for change in changes if change.id > before})
        done.renamed |= renamed
        for name, new_name in renamed.items():
            _log.warning("another door has another face as %r, so this door's is now %r; rename either", name, new_name)

        own_changes = [change for change in changes if change.who != ANOTHER_DOOR and is_in_step]
        if outgoing or own_changes or sets_model:
            if (sent := self._database.send(latest, model, outgoing, own_changes, self._door)) is None:
                return False
            latest, done.sent = sent, done.sent + len(outgoing)
        if not is_in_step:
            raise _OtherModel(
                f"the other doors use model {model[:12]}, and this one {state.fingerprint[:12]}, so only removals and "
                "visits are shared; run `facedi upgrade` at the doors that have the older one"
            )
        with gallery.searching(write=True) as search:
            # A file that was put in the gallery's place meanwhile would not hold what was fetched.
            if _last_change(search.tables, up_to=last_change.id) == last_change:
                search.tables.state.synced = list(Mark(latest, state.fingerprint, last_change.id))
                search.tables.save_state()
        return True

    def _share_visits(self, done: Synced) -> None:
        self._gallery.erase_removed()
        last_id, last_key = self._record.setting("last visit sent", (0, None))
        if last_key is not None and not self._database.has_visit(last_key):  # it was restored, or is another
            last_id = 0
        while rows := visits.find(self._record, after=last_id, limit=_VISITS_AT_ONCE):
            self._database.collect(rows)
            last_id, done.visits = rows[-1].id, done.visits + len(rows)
            self._record.save_setting("last visit sent", (last_id, rows[-1].key))


class _OtherModel(FacediError):
    """This door's embeddings cannot be compared with the others'."""


def _sets_the_model(state: State, latest: Revision, is_empty: bool) -> bool:
    """The database takes the model of the first door with people, and later of the first door that is upgraded."""
    if is_empty and (state.people or not latest.model):
        return True
    mark = Mark.of(state)
    return mark is not None and mark.model != state.fingerprint and mark.revision.model == latest.model


def _take_in(search: Search, incoming: Sequence[Person]) -> dict[str, str]:
    """Of two faces with one name, the one that the other doors know keeps it. Returns the other's new name."""
    people, renamed = search.tables.people, {}
    for person in incoming:
        merging.absorb(people, person)
    shared = {(key, person.name) for person in incoming for key in person.keys}
    for namesakes in merging.join_namesakes(search, (person.name for person in incoming)):
        for person in sorted(namesakes, key=lambda person: (person.key, person.name) not in shared)[1:]:
            name = person.name or ""
            numbered = (f"{name[:_LONGEST_STEM]} ({number})" for number in itertools.count(2))
            renamed[name] = next(each for each in numbered if not people.named(each))
            people.save(person._replace(name=renamed[name], renames=person.renames + 1))
    return renamed


def _differing(people: People, keys: Sequence[int], incoming: Sequence[Person], only_removed: bool) -> list[Person]:
    """Of the people whom these keys belong to, those who are not just as they were fetched."""
    fetched = {person.keys: person for person in incoming}
    owners = dict.fromkeys(people.owners(keys).values())
    accounts = (people.get(key, crops=True) for key in owners if not (only_removed and people.name(key)))
    return [
        ours for ours in accounts if not (ours.keys in fetched and merging.is_same_account(ours, fetched[ours.keys]))
    ]


def _changes(tables: Tables, after: int) -> list[Logged]:
    return list(map(Logged._make, tables.db.execute("SELECT * FROM changes WHERE id > ? ORDER BY id", (after,))))


def _last_change(tables: Tables, up_to: float = math.inf) -> Logged:
    row = tables.db.execute("SELECT * FROM changes WHERE id <= ? ORDER BY id DESC LIMIT 1", (up_to,)).fetchone()
    return Logged._make(row or (0, "", "", "", 0))
