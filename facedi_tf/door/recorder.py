"""Taking visits from the camera's thread, storing them, and only then telling of them."""

import socket
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from datetime import datetime
from typing import Self

from facedi_tf.door import visits
from facedi_tf.door.recorded import RecordedRoster
from facedi_tf.door.visits import Row, StoredVisit
from facedi_tf.door.worker import Worker
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import clean_name
from facedi_tf.recognition.live import Visit

_POLL_SECONDS = 1  # for what other processes have done
_SLOW_WRITE_SECONDS = 5
_CLOSE_WAIT_SECONDS = 5


class Recorder:
    """A visit waits in memory for as long as it cannot be stored, and in the record for as long as `tell` blocks."""

    def __init__(
        self,
        gallery: RecordedRoster,
        tell: Callable[[StoredVisit], object] | None = None,
        keep_days: float | None = None,
        door: str | None = None,
    ) -> None:
        if keep_days is not None:
            visits.check_days(keep_days)
        self.gallery, self._record, self._tell = gallery, gallery.record, tell
        self._record.check_writable()
        self.latest = self._record.latest()
        self.door = door_name(gallery, door)
        self.listeners: list[Callable[[], object]] = []  # called when `latest` rises
        self._settings = {"door": door and self.door, "keep days": keep_days}
        self._started = time.time()
        self._unstored: deque[tuple[float, Row, str | None]] = deque()  # each with the time at which it was added
        self._untold: deque[str] = deque()
        self._writer = Worker("store visits", self._store, _POLL_SECONDS)
        self._teller = Worker("tell of visits", self._tell_of_stored, _POLL_SECONDS)
        self._tidier = Worker("erase old visits and removed people", self._tidy, _POLL_SECONDS, patience=10)
        self._threads = ExitStack()

    @property
    def problem(self) -> str | None:
        """Why visits are not being stored, if they are not."""
        with suppress(IndexError):
            if not self._writer.problem and time.monotonic() - self._unstored[0][0] > _SLOW_WRITE_SECONDS:
                return f"cannot store visits: {self._record.path} is locked, or its disk does not answer"
        return self._writer.problem

    def add(self, visit: Visit, now: float | None = None) -> None:
        """Never waits. `now` is the video's clock, from which the date of `visit.arrived` follows."""
        waited = (visit.decided if now is None else now) - visit.arrived
        instant = round(max(time.time() - waited, self._started), 3)  # a recording can play faster than it was made
        came = datetime.fromtimestamp(instant).astimezone().isoformat(timespec="milliseconds")
        score = None if visit.score is None else float(visit.score)
        numbers = score, float(visit.threshold), float(visit.arrived), float(visit.decided), int(visit.frames)
        source = visit.source.encode(errors="replace").decode()  # a file's name need not be valid text
        row = Row(None, str(uuid.uuid4()), instant, came, self.door, visit.person, *numbers, source)
        self._unstored.append((time.monotonic(), row, visit.name))
        self._writer.wake()

    def flush(self, seconds: float | None = None) -> bool:
        """Wait until every visit has been stored and told of. False if the time runs out first."""
        return self._teller.wait_until(lambda: not (self._unstored or self._untold), seconds)

    def __enter__(self) -> Self:
        for worker in (self._writer, self._teller, self._tidier):
            self._threads.enter_context(worker)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._threads:
            self.flush(_CLOSE_WAIT_SECONDS)
        if self._unstored:
            raise FacediError(f"stopped with {len(self._unstored)} visits unstored; {self.problem}")

    def _store(self) -> None:
        for name, value in list(self._settings.items()):
            if value is not None:
                self._record.save_setting(name, value)
            del self._settings[name]
        if waiting := self._unstored.copy():
            visits.store(self._record, [self._with_person(row, name) for _, row, name in waiting])
        known, self.latest = self.latest, self._record.latest()
        for _, row, _ in waiting:
            self._untold.append(row.key)
            self._unstored.popleft()
        if waiting or self.latest != known:
            for listener in (self._teller.wake, *self.listeners):
                listener()

    def _with_person(self, row: Row, name: str | None) -> Row:
        """A visit that a program made itself has only a name."""
        if name is None or row.person is not None:
            return row
        return row._replace(person=min(self.gallery.keys_of(name), default=visits.ERASED))

    def _tell_of_stored(self) -> None:
        """Each is read again when its turn comes, so that nobody is named after their removal."""
        while self._untold and not self._teller.stopping.is_set():
            if self._tell:
                for visit in visits.named(visits.with_key(self._record, self._untold[0]), self.gallery.names_of):
                    self._tell(visit)
            self._untold.popleft()

    def _tidy(self) -> None:
        if not self._settings:  # or visits would expire by the number of days that is being replaced
            self.gallery.tidy()


def door_name(gallery: RecordedRoster, given: str | None) -> str:
    return clean_name(given) if given is not None else gallery.record.setting("door") or socket.gethostname()
