"""A door's frames go in, its visits go to the record, and it knows who is in view and whether it can see."""

import logging
import threading
import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from facedi_tf.door.recorder import Recorder
from facedi_tf.errors import FacediError, first_line
from facedi_tf.recognition import Face
from facedi_tf.recognition.live import State, Visit, Watcher
from facedi_tf.scans import Scan
from facedi_tf.video.cameras import NO_SIGNAL

_STALL_SECONDS = 3.0
_FAILING_SECONDS = 10.0  # an error may come only with each search, so the frames between do not clear it
_WAITING_SECONDS = 1.0  # most people who are enrolled have their name by then
_log = logging.getLogger(__name__)

type Signal = Literal["ok", "lost", "stalled", "failed", "ended"]


@dataclass(frozen=True)
class View:
    number: int
    frame: Scan
    faces: list[tuple[Face, str | None]]
    waiting: dict[int, datetime]  # when each stranger came, by their track's number


class Door:
    """One thread gives it frames. Others may read it, and hold `lock` to use its watcher."""

    def __init__(self, recorder: Recorder, within: float | None = None) -> None:
        self.watcher, self.lock = Watcher(recorder.gallery, within=within), threading.RLock()
        self.view: View | None = None
        self._recorder = recorder
        self._signal: Signal = "ok"
        self._seen_at = self._failing_until = time.monotonic()

    @property
    def frame_age(self) -> float:
        """Seconds since a frame of the camera's was last processed."""
        return time.monotonic() - self._seen_at

    @property
    def signal(self) -> Signal:
        if self._signal != "ok":
            return self._signal
        if time.monotonic() < self._failing_until:
            return "failed"
        return "stalled" if self.frame_age > _STALL_SECONDS else "ok"

    def see(self, frame: Scan) -> None:
        with self.lock:
            self._store(self.watcher.see(frame))
            self.view = self._view_of(frame)
        if frame.source == NO_SIGNAL:
            self._signal = "lost"
        else:
            self._signal, self._seen_at = "ok", time.monotonic()

    def try_to_see(self, frame: Scan) -> None:
        """A locked gallery or a lost model server may come right again."""
        try:
            self.see(frame)
        except (FacediError, OSError, MemoryError) as error:
            if time.monotonic() > self._failing_until:
                _log.error("cannot watch: %s", first_line(error))
            self._failing_until = time.monotonic() + _FAILING_SECONDS

    def finish(self, signal: Signal = "ended") -> None:
        """Store the visits of whoever is still in view."""
        with self.lock:
            self._signal = signal
            self._store(self.watcher.finish())
            self.view = self.view and replace(self.view, faces=[], waiting={})

    def _store(self, visits: list[Visit]) -> None:
        for visit in visits:
            self._recorder.add(visit, now=self.watcher.tracker.now)

    def _view_of(self, frame: Scan) -> View:
        tracker, last = self.watcher.tracker, self.view or View(0, frame, [], {})
        faces = [(track.face, track.name if track.state is State.NAMED else None) for track in tracker.in_view]
        waiting = {
            track.number: last.waiting.get(track.number) or datetime.now().astimezone() - timedelta(seconds=waited)
            for track in tracker.tracks
            if track.state is State.UNNAMED and (waited := tracker.now - track.first_seen) >= _WAITING_SECONDS
        }
        return View(last.number + 1, tracker.frame or frame, faces, waiting)
