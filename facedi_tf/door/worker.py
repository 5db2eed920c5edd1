"""A thread that repeats one task, so that a slow disk, reader or network never holds up the camera."""

import logging
import threading
from collections.abc import Callable
from typing import Self

from facedi_tf.errors import FacediError, first_line

_FIRST_RETRY_SECONDS = 0.25
_STOP_WAIT_SECONDS = 1
_log = logging.getLogger(__name__)


class Worker:
    """Runs `step` each `interval` seconds, and when woken. After a failure it waits ever longer, up to `patience`."""

    def __init__(self, task: str, step: Callable[[], object], interval: float, patience: float = 1) -> None:
        self.problem: str | None = None  # why the last step failed
        self.stopping = threading.Event()
        self._task, self._step, self._interval, self._patience = task, step, interval, patience
        self._woken, self._stepped = threading.Event(), threading.Condition()
        self._thread = threading.Thread(target=self._run, name=task, daemon=True)

    def wake(self) -> None:
        self._woken.set()

    def wait_until(self, condition: Callable[[], object], seconds: float | None) -> bool:
        """`condition` is checked again after each step. False if the time runs out first."""
        with self._stepped:
            return bool(self._stepped.wait_for(condition, seconds))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        """A step that hangs is left behind."""
        self.stopping.set()
        self.wake()
        self._thread.join(_STOP_WAIT_SECONDS)

    def _run(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while not self.stopping.is_set():
            self._woken.clear()
            self._try_step()
            with self._stepped:
                self._stepped.notify_all()
            if self.problem or self.stopping.is_set():
                self.stopping.wait(pause)
                pause = min(2 * pause, self._patience)
            else:
                self._woken.wait(self._interval)
                pause = _FIRST_RETRY_SECONDS

    def _try_step(self) -> None:
        known = self.problem
        try:
            self._step()
        except Exception as error:  # whatever it was, the work is still there for the next try
            self.problem = f"cannot {self._task}: {first_line(error)}"
            if self.problem != known and not self.stopping.is_set():
                _log.warning("%s; trying again", self.problem, exc_info=not isinstance(error, FacediError | OSError))
        else:
            self.problem = None
            if known:
                _log.warning("can %s again", self._task)
