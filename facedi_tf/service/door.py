"""The thread that watches a source of frames, and what it knows now."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal, NamedTuple

from facedi_tf.door import Gallery
from facedi_tf.errors import FacediError, first_line
from facedi_tf.recognition import Face
from facedi_tf.recognition.live import Advice, Guide, Visit, Watcher
from facedi_tf.recognition.live.log import Entry
from facedi_tf.scans import Scan
from facedi_tf.video.cameras import NO_SIGNAL

RECENT_VISITS = 200
_LONGEST_PAUSE_SECONDS = 1.0  # of a recording, between two frames
_FAILING_SECONDS = 10.0  # for which the health check tells of an error
_log = logging.getLogger(__name__)

Signal = Literal["ok", "lost", "ended", "failed"]


class Source(NamedTuple):
    open: Callable[[], Generator[Scan]]
    is_live: bool
    repeats: bool


class View(NamedTuple):
    number: int
    frame: Scan
    faces: list[tuple[Face, str | None]]


@dataclass
class Enrolling:
    name: str
    force: bool
    guide: Guide | None  # None once it is over, so that its frames are let go
    advice: Advice
    error: FacediError | None = None


class Door:
    def __init__(self, gallery: Gallery, source: Source, on_visit: Callable[[Entry], object]) -> None:
        self.signal: Signal = "ok"
        self.view: View | None = None
        self.enrolling: Enrolling | None = None
        self.latest_visit = 0  # its number
        self.stopping = threading.Event()
        self._gallery, self._source, self._on_visit = gallery, source, on_visit
        self._watcher = Watcher(gallery)
        self._visits: deque[tuple[int, Entry]] = deque(maxlen=RECENT_VISITS)
        self._lock = threading.Lock()
        self._failing_until = 0.0
        self._frames = self._play()
        self._thread = threading.Thread(target=self._run, name="door", daemon=True)

    def start(self) -> None:
        """A source that gives no first frame raises here, where the user will see it."""
        if (first := next(self._frames, None)) is None:
            raise FacediError("the source has no frames that can be read")
        self._see(first)
        self._thread.start()

    def stop(self) -> None:
        self.stopping.set()
        self._thread.join()

    def visits(self, after: int = 0) -> list[tuple[int, Entry]]:
        return [(number, entry) for number, entry in self._visits.copy() if number > after]

    def begin_enrolment(self, name: str, force: bool) -> bool:
        with self._lock:
            if self.enrolling is not None and self.enrolling.guide is not None:
                return False
            guide = Guide(self._watcher.tracker)
            self.enrolling = Enrolling(name, force, guide, guide.advise())
            return True

    def cancel_enrolment(self) -> None:
        with self._lock:
            self.enrolling = None

    def forget(self, name: str) -> None:
        with self._lock:
            self._visits = deque((each for each in self._visits if each[1].visit.name != name), RECENT_VISITS)
            if self.enrolling is not None and self.enrolling.name == name:
                self.enrolling = None
            if self.view is not None:
                self.view = self.view._replace(faces=[each for each in self.view.faces if each[1] != name])

    def _play(self) -> Generator[Scan]:
        while not self.stopping.is_set():
            played = 0
            with closing(self._source.open()) as frames:
                for frame in frames if self._source.is_live else self._at_its_own_pace(frames):
                    if self.stopping.is_set():
                        return
                    played += 1
                    yield frame
            if not (played and self._source.repeats):
                return

    def _at_its_own_pace(self, frames: Iterator[Scan]) -> Iterator[Scan]:
        shown, due = 0.0, time.monotonic()
        for frame in frames:
            step, shown = (frame.time or 0) - shown, frame.time or 0
            due = max(due + min(step, _LONGEST_PAUSE_SECONDS), time.monotonic())
            self.stopping.wait(due - time.monotonic())
            yield frame

    def _run(self) -> None:
        ending: Signal = "ended"
        try:
            with closing(self._frames):
                for frame in self._frames:
                    self._try_to_see(frame)
        except Exception as error:  # the rest of the service goes on, and the health check says so
            _log.error("stopped watching: %s", first_line(error), exc_info=not isinstance(error, FacediError | OSError))
            ending = "failed"
        with self._lock:
            self.signal = ending
            self._guide(is_last=True)
            self._record(self._watcher.finish())

    def _try_to_see(self, frame: Scan) -> None:
        """A locked gallery, a full disk or a lost model server may all come right again."""
        try:
            self._see(frame)
        except (FacediError, OSError) as error:
            if time.monotonic() > self._failing_until:
                _log.error("cannot watch: %s", first_line(error))
            self.signal, self._failing_until = "failed", time.monotonic() + _FAILING_SECONDS

    def _see(self, frame: Scan) -> None:
        with self._lock:
            if time.monotonic() > self._failing_until:
                self.signal = "lost" if frame.source == NO_SIGNAL else "ok"
            self._record(self._watcher.see(frame))
            self._guide()
            tracker = self._watcher.tracker
            faces = [(track.face, None if track.is_in_doubt else track.name) for track in tracker.in_view]
            self.view = View(self.view.number + 1 if self.view else 1, tracker.frame or frame, faces)

    def _record(self, visits: list[Visit]) -> None:
        entries = list(map(Entry.now, visits))
        self._visits.extend(enumerate(entries, self.latest_visit + 1))
        self.latest_visit += len(entries)
        for entry in entries:
            self._on_visit(entry)

    def _guide(self, is_last: bool = False) -> None:
        if (enrolling := self.enrolling) is None or enrolling.guide is None:
            return
        try:
            if is_last:
                raise FacediError("not enrolled: the frames have ended")
            if not (advice := enrolling.guide.advise()).done:
                enrolling.advice = advice
                return
            enrolling.advice = enrolling.guide.enroll(self._gallery, enrolling.name, enrolling.force)
        except FacediError as error:
            enrolling.error = error.with_traceback(None)
        enrolling.guide = None
