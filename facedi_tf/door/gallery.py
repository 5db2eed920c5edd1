"""The gallery as its users see it: it watches frames, and shares its people with other galleries."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from facedi_tf import extras
from facedi_tf.door import merging
from facedi_tf.door.recorded import RecordedRoster
from facedi_tf.door.recorder import Recorder
from facedi_tf.door.visits import StoredVisit
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.live import Visit, Watcher
from facedi_tf.scans import Scan

if TYPE_CHECKING:
    from facedi_tf.door.sync import Synced

_STORE_WAIT_SECONDS = 1


class Gallery(RecordedRoster):
    def watch(self, frames: Iterable[Scan], within: float | None = None) -> Iterator[StoredVisit]:
        """One visit each time that someone comes within so many mm, once it is stored."""
        watcher, stored = Watcher(self, within), deque[StoredVisit]()
        with Recorder(self, stored.append) as recorder:

            def once_stored(new: list[Visit], seconds: float | None) -> Iterator[StoredVisit]:
                for visit in new:
                    recorder.add(visit, watcher.tracker.now)
                if seconds is None or (new and not recorder.problem):
                    recorder.flush(seconds)
                while stored:
                    yield stored.popleft()

            try:
                for frame in frames:
                    yield from once_stored(watcher.see(frame), _STORE_WAIT_SECONDS)
            except Exception, KeyboardInterrupt:  # whoever is in view still came by
                yield from once_stored(watcher.finish(), _STORE_WAIT_SECONDS)
                raise
            yield from once_stored(watcher.finish(), None)

    def sync(self, url: str, door: str | None = None) -> Synced:
        """One round with the PostgreSQL database at `url`: fetch what changed there, and send what changed here."""
        with extras.needed_for("sharing through PostgreSQL"):
            from facedi_tf.door.sync import Sync

        return Sync(self, url, door).once()

    def merge(self, other: str | Path, force: bool = False) -> merging.Merge:
        """Add all of another gallery's people, or none, and remove whom either has removed. That file is not changed.

        Unless `force` is set, a name that is in both must have matching faces, and a face one name.
        """
        # It is read first, so that two merges cannot wait on each other.
        keep_scans = self._state().keep_scans
        with closing(Store(Path(other), leave_as_it_is=True)) as store, store.transaction() as theirs:
            stored = [theirs.people.get(key, crops=keep_scans) for key in theirs.people.everyone()]
        incoming = [each._replace(entries=[entry._replace(id=None) for entry in each.entries]) for each in stored]
        with self._then_erasing(), self._search(write=True) as search:
            ours, model = search.tables.state, theirs.state.fingerprint
            if not self.compares_with(ours, model):
                raise FacediError(
                    f"{other}: was made with model {model[:12]}, and {search.tables.path} with "
                    f"{ours.fingerprint[:12]}; upgrade them to one model first"
                )
            return merging.merge(search, Path(other), incoming, force)
