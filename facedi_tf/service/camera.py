"""The thread that gives a door its frames, from a camera or from a recording that stands in for one."""

import logging
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from typing import NamedTuple, Self

from facedi_tf.door import Recorder
from facedi_tf.door.watching import Door, Signal
from facedi_tf.errors import FacediError, first_line
from facedi_tf.scans import Scan
from facedi_tf.service.enrolments import Enrolments

_LONGEST_PAUSE_SECONDS = 1.0  # of a recording, between two frames
_STOP_SECONDS = 3.0  # for a source that is stuck
_log = logging.getLogger(__name__)


class Source(NamedTuple):
    open: Callable[[], Generator[Scan]]
    is_live: bool
    repeats: bool


class CameraThread:
    def __init__(self, source: Source, recorder: Recorder, within: float | None) -> None:
        self.door = Door(recorder, within)
        self.enrolments = Enrolments(recorder.gallery, self.door)
        self._source = source
        self._stopping = threading.Event()
        self._frames = self._play()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)

    def __enter__(self) -> Self:
        """A source that gives no first frame raises here, where the user will see it."""
        if (first := next(self._frames, None)) is None:
            raise FacediError("the source has no frames that can be read")
        self.door.see(first)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        if not self._stopping.is_set():
            self._stopping.set()
            self._thread.join(_STOP_SECONDS)
            self.door.finish()

    def _run(self) -> None:
        ending: Signal = "ended"
        try:
            with closing(self._frames):
                for frame in self._frames:
                    self.door.try_to_see(frame)
                    self.enrolments.advance()
        except Exception as error:  # the rest of the service goes on, and the health check says so
            _log.error("stopped watching: %s", first_line(error), exc_info=not isinstance(error, FacediError | OSError))
            ending = "failed"
        self.door.finish(ending)
        self.enrolments.give_up("no_frames", "the frames have ended")

    def _play(self) -> Generator[Scan]:
        while not self._stopping.is_set():
            played = 0
            with closing(self._source.open()) as frames:
                for frame in frames if self._source.is_live else self._at_its_own_pace(frames):
                    if self._stopping.is_set():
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
            self._stopping.wait(due - time.monotonic())
            yield frame
