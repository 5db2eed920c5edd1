"""What a live camera needs, whoever made it: only its newest frame, and another try when it is unplugged."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from dataclasses import replace

from facedi_tf.errors import FacediError, first_line
from facedi_tf.scans import Scan
from facedi_tf.video.frames import blank_frame, labelled

NO_SIGNAL = "no signal"  # the `source` of the blank frames that stand in for a lost camera's
_RETRY_SECONDS = 1.0
_log = logging.getLogger(__name__)


def live(open_camera: Callable[[], Iterable[Scan]], name: str = "camera") -> Generator[Scan]:
    """The frames of `open_camera()`, read on a thread so that a slow reader loses frames and never falls behind.

    An error before the first frame is raised. After it, the camera is opened again every second for as long as that
    takes, and a blank frame is given each second, so that time still passes for whoever is reading.
    """
    reader = _Reader(open_camera, name)
    reader.start()
    last = None
    try:
        while True:
            if (frame := reader.take()) is not None:
                yield (last := frame)
            elif last is not None:
                yield replace(blank_frame(last.camera), source=NO_SIGNAL, time=reader.seconds())
    finally:
        reader.stopping.set()
        reader.join(_RETRY_SECONDS)


class _Reader(threading.Thread):
    def __init__(self, open_camera: Callable[[], Iterable[Scan]], name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.stopping = threading.Event()
        self._open_camera = open_camera
        self._newest: deque[Scan | Exception] = deque(maxlen=1)
        self._arrival = threading.Condition()
        self._first_frame_at: float | None = None
        self._frames = 0
        self._is_lost = False

    def seconds(self) -> float:
        """By this machine's clock, since a camera's own starts again when it is plugged back in."""
        if self._first_frame_at is None:
            self._first_frame_at = time.monotonic()
        return time.monotonic() - self._first_frame_at

    def take(self) -> Scan | None:
        with self._arrival:
            if not self._arrival.wait_for(lambda: self._newest, _RETRY_SECONDS):
                return None
            if isinstance(newest := self._newest.pop(), Exception):
                raise newest
            return newest

    def run(self) -> None:
        while not self.stopping.is_set():
            try:
                self._read()
            except Exception as error:  # each maker's library has its own
                if not self._frames:
                    return self._offer(error)
                if not self._is_lost:
                    _log.warning("%s: %s; waiting for it to come back", self.name, first_line(error))
                self._is_lost = True
                self.stopping.wait(_RETRY_SECONDS)

    def _read(self) -> None:
        for frame in self._open_camera():
            if self.stopping.is_set():
                return
            if self._is_lost:
                _log.warning("%s: is back", self.name)
            self._offer(labelled(frame, self.name, self._frames, self.seconds()))
            self._frames, self._is_lost = self._frames + 1, False
        raise FacediError("the camera stopped giving frames")

    def _offer(self, newest: Scan | Exception) -> None:
        with self._arrival:
            self._newest.append(newest)
            self._arrival.notify()
