"""Guided enrolment at the service's camera: one at a time, begun and ended by requests, and moved on by frames."""

import math
import secrets
import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Literal

from pydantic import BaseModel, Field

from facedi_tf.changes import acting_as, actor
from facedi_tf.door.recorded import RecordedRoster
from facedi_tf.door.watching import Door
from facedi_tf.errors import FacediError
from facedi_tf.recognition.live import Advice, Guide
from facedi_tf.service.problems import Refusal, problem_of

_KEPT_SECONDS = 120  # after one ends: its result, and its frames if there is a choice to make

type Choice = Literal["rename", "force"]
_CHOICES: dict[str, list[Choice]] = {"already_enrolled": ["rename", "force"], "mismatch": ["force"]}


class Progress(BaseModel):
    id: str
    name: str
    state: Literal["guiding", "done", "failed"] = "guiding"
    code: str = Field(default="", description="The pose that is wanted, or what is wrong")
    text: str = Field(default="", description="What to tell the person")
    poses: dict[str, float] = Field(default={}, description="How complete each is, from 0 to 1")
    already_enrolled_as: str | None = None
    choices: list[Choice] = Field(default=[], description="What would store the frames of a failed enrolment after all")


@dataclass
class _Enrolling:
    progress: Progress  # replaced whole, so that it can be read without the lock
    guide: Guide | None  # None once its frames are of no more use
    who: str
    force: bool
    lease: float
    deadline: float  # while guiding, for renewing the lease; afterwards, for forgetting it

    def update(self, **fields: object) -> None:
        self.progress = self.progress.model_copy(update=fields)
        if self.progress.state != "guiding":
            self.deadline = time.monotonic() + _KEPT_SECONDS
            self.guide = self.guide if self.progress.choices else None

    def advise(self, advice: Advice, **fields: object) -> None:
        self.update(code=advice.code, text=advice.text, poses=advice.poses, **fields)

    def fail(self, error: FacediError) -> None:
        problem = problem_of(error)
        other, choices = problem.already_enrolled_as, _CHOICES.get(problem.code, [])
        self.update(state="failed", code=problem.code, text=problem.error, already_enrolled_as=other, choices=choices)


class Enrolments:
    """Methods that take an `id` act on the latest enrolment if it has that id, or if none is given."""

    def __init__(self, gallery: RecordedRoster, door: Door) -> None:
        self._gallery, self._door = gallery, door
        self._latest: _Enrolling | None = None

    def progress(self, id: str | None = None) -> Progress | None:
        """Asking by `id` renews the lease."""
        if (enrolling := self._find(id)) is None:
            return None
        if id and enrolling.progress.state == "guiding" and time.monotonic() < enrolling.deadline:
            enrolling.deadline = time.monotonic() + enrolling.lease
        return enrolling.progress

    def begin(self, name: str, force: bool, lease: float | None) -> Progress:
        if self._door.signal != "ok":
            raise Refusal(HTTPStatus.CONFLICT, "no_frames", "the camera is giving no frames; check it, and try again")
        with self._door.lock:
            if self._guiding():
                raise Refusal(HTTPStatus.CONFLICT, "busy", "someone is being enrolled already; wait, or cancel that")
            guide, lease = Guide(self._door.watcher.tracker), lease or math.inf
            progress = Progress(id=secrets.token_hex(8), name=name)
            enrolling = _Enrolling(progress, guide, actor(), force, lease, time.monotonic() + lease)
            enrolling.advise(guide.advise())
            self._latest = enrolling
            return enrolling.progress

    def advance(self) -> None:
        """After each frame."""
        with self._door.lock:
            if self._latest and time.monotonic() > self._latest.deadline:
                if not self._guiding():
                    self._latest = None
                self.give_up("abandoned", "whoever began it was out of touch for too long")
            if (enrolling := self._guiding()) and enrolling.guide:
                try:
                    if (advice := enrolling.guide.advise()).done:
                        self._store(enrolling)
                    else:
                        enrolling.advise(advice)
                except FacediError as error:
                    enrolling.fail(error)

    def choose(self, id: str | None, choice: Choice) -> Progress:
        with self._door.lock:
            if (enrolling := self._find(id)) is None or choice not in enrolling.progress.choices:
                raise Refusal(HTTPStatus.CONFLICT, "over", f"no enrolment is waiting to {choice}; begin again")
            enrolling.who, enrolling.force = actor(), choice == "force"
            try:
                if choice == "rename" and (old_name := enrolling.progress.already_enrolled_as):
                    self._gallery.rename(old_name, enrolling.progress.name)
                self._store(enrolling)
            except FacediError as error:
                enrolling.fail(error)
            return enrolling.progress

    def cancel(self, id: str | None) -> Progress | None:
        """Returns its result if that comes too late."""
        with self._door.lock:
            if (enrolling := self._find(id)) is None and id:
                raise Refusal(HTTPStatus.CONFLICT, "over", "that enrolment is over; see whether they are enrolled")
            if enrolling and enrolling.progress.state == "done":
                return enrolling.progress
            self._latest = None
            return None

    def give_up(self, code: str, cause: str) -> None:
        with self._door.lock:
            if enrolling := self._guiding():
                enrolling.update(state="failed", code=code, text=f"not enrolled: {cause}")

    def forget(self, name: str) -> None:
        """After a removal."""
        with self._door.lock:
            if (progress := self.progress()) and name in (progress.name, progress.already_enrolled_as):
                self._latest = None

    def _find(self, id: str | None) -> _Enrolling | None:
        latest = self._latest
        return latest if latest and id in (None, latest.progress.id) else None

    def _guiding(self) -> _Enrolling | None:
        return self._latest if self._latest and self._latest.progress.state == "guiding" else None

    def _store(self, enrolling: _Enrolling) -> None:
        assert enrolling.guide is not None
        with acting_as(enrolling.who):
            advice = enrolling.guide.enroll(self._gallery, enrolling.progress.name, enrolling.force)
        other = advice.enrolment and advice.enrolment.already_enrolled_as
        enrolling.advise(advice, state="done", already_enrolled_as=other, choices=[])
