"""A clock that always moves on, from a source's times, which may be missing, wrong or start again."""

import math

from facedi_tf.video.frames import USUAL_FPS

_USUAL_SECONDS = 1 / USUAL_FPS
_JUMP_SECONDS, _JUMP_STEPS = 2.0, 4  # a step that is longer than both is a stall or a wrong time


class Clock:
    def __init__(self) -> None:
        self.now = 0.0  # seconds since the first frame
        self._started = False
        self._time: float | None = None  # the source's, at the last frame that was believed
        self._step = 0.0
        self._jump: float | None = None

    def tick(self, time: float | None) -> bool:
        """False for a frame whose time jumps. Only the next can tell whether that is true."""
        time = float(time) if time is not None and math.isfinite(time) else None
        step = 0.0 if time is None or self._time is None else time - self._time
        if not 0 <= step <= max(_JUMP_SECONDS, _JUMP_STEPS * self._step):
            if self._jump is None:
                self._jump = time
                return False
            self._step = abs((time or 0) - self._jump)  # a slow source's pace, and not the stall's length
        else:
            self._step = step
        self.now += (step if step > 1e-6 else _USUAL_SECONDS) * self._started
        self._started, self._time, self._jump = True, time, None
        return True
