"""The enrolled people together with the record of who came by, so that a removal reaches both."""

import sys
import warnings
import zlib
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self

from facedi_tf.changes import Change, Logged, acting_as
from facedi_tf.door import merging, visits
from facedi_tf.door.record import Record
from facedi_tf.door.tokens import Tokens
from facedi_tf.door.visits import Moment, StoredVisit
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import Roster
from facedi_tf.recognition.gallery.models import Models
from facedi_tf.recognition.gallery.people import Person
from facedi_tf.recognition.gallery.results import Upgrade
from facedi_tf.recognition.gallery.search import Search
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.gallery.tables import State


class RecordedRoster(Roster):
    def __init__(self, store: Store, models: Models) -> None:
        super().__init__(store, models)
        self.path, self.record = store.absolute, Record(store.absolute)
        self._erased_at: object = None  # the stamp of the file whose removals the record has

    @property
    def revision(self) -> int:
        """A number that changes whenever the people do, by any process. It takes no lock."""
        return zlib.crc32(repr(self.stamp).encode())

    def visits(
        self,
        name: str | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        *,
        after: int = 0,
        before: int | None = None,
        limit: int | None = None,
        newest: bool = False,
    ) -> list[StoredVisit]:
        """Stored visits, in the order of their ids. A bare date as `until` includes that day.

        For pages, give a `limit` and the id that they come `after`; or `newest` and the id that they come `before`.
        """
        people = None if name is None else self.keys_of(name)
        rows = visits.find(self.record, people, since, until, after=after, before=before, limit=limit, newest=newest)
        return visits.named(rows, self.names_of)

    def changes(self, limit: int | None = None) -> list[Change]:
        """Who enrolled, renamed and removed whom, and who added and revoked tokens: the last `limit`, oldest first."""
        most = sys.maxsize if limit is None else min(max(limit, 0), sys.maxsize)
        with self._store.transaction() as tables:
            log = list(map(Logged._make, tables.db.execute("SELECT * FROM changes ORDER BY id DESC LIMIT ?", (most,))))
        names = self.names_of({each.person for each in log})
        changes = [Change(each.time, each.who, each.action, names.get(each.person), f"{each.person:x}") for each in log]
        changes = sorted(changes[::-1] + Tokens(self.record).changes(), key=lambda change: change.time)
        return changes[max(len(changes) - most, 0) :]

    # These are `Roster`'s own, and then keep the record in step.

    @classmethod
    def open(cls, *arguments: Any, **settings: Any) -> Self:
        gallery = super().open(*arguments, **settings)
        with _as_a_warning():
            gallery.tidy()
        return gallery

    def remove(self, name: str) -> None:
        with self._then_erasing():
            super().remove(name)

    def remove_scan(self, scan_id: int) -> None:
        with self._then_erasing():
            super().remove_scan(scan_id)

    def upgrade(self, *arguments: Any, **settings: Any) -> Upgrade:
        with self._then_erasing():
            return super().upgrade(*arguments, **settings)

    # For the rest of this package.

    def searching(self, write: bool = False) -> AbstractContextManager[Search]:
        return self._search(write=write)

    def compares_with(self, state: State, fingerprint: str) -> bool:
        return self._models.compares_with(state, fingerprint)

    def keys_of(self, name: str) -> list[int]:
        with self._store.transaction() as tables:
            people = tables.people
            return [key for person in people.named(self._stored_name(tables, name)) for key in people.keys(person)]

    def names_of(self, keys: Collection[int]) -> dict[int, str]:
        with self._store.transaction() as tables:
            people = tables.people
            return {key: name for key, person in people.owners(keys).items() if (name := people.name(person))}

    def tidy(self) -> None:
        self.erase_removed()
        visits.expire(self.record)

    def erase_removed(self) -> None:
        """Whoever the gallery or its record has as removed goes from both, so restoring one brings nobody back."""
        if not self.record.exists() or (stamp := self.stamp) == self._erased_at or self._store.is_empty():
            return
        with self._store.transaction() as tables:
            here = tables.people.removed_keys()
        if forgotten := (there := visits.removed_keys(self.record)) - here:
            with acting_as("the record"), self._store.transaction(write=True) as tables:
                for key in forgotten:
                    merging.absorb(tables.people, Person(key, frozenset([key])))
                here = tables.people.removed_keys()
        if here - there:
            visits.erase(self.record, here - there)
        self._erased_at = stamp

    @contextmanager
    def _then_erasing(self) -> Iterator[None]:
        yield
        with _as_a_warning():
            self.erase_removed()


@contextmanager
def _as_a_warning() -> Iterator[None]:
    """What is wrong with the record must not stop a gallery from being used. It is tried again at each opening."""
    try:
        yield
    except FacediError as error:
        warnings.warn(f"old visits and removed people are not yet erased from the record: {error}", stacklevel=4)
