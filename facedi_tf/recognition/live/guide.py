"""Guided enrolment: say what to do next, and keep a few good frames of each pose."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from facedi_tf.errors import Code, ScanError
from facedi_tf.recognition.face import Face, flaws
from facedi_tf.recognition.gallery import Enrolment, Roster, clean_name
from facedi_tf.recognition.live.track import Sighting, Track
from facedi_tf.recognition.live.tracker import Tracker
from facedi_tf.recognition.scoring.evidence import template_of
from facedi_tf.scans import Scan

TIMEOUT_SECONDS = 90.0
# Degrees to their own left, and up, in the order that they are asked for.
POSES = {
    "front": ((-13, 13), (-14, 14)),
    "left": ((17, 50), (-30, 30)),
    "right": ((-50, -17), (-30, 30)),
    "up": ((-17, 17), (14, 40)),
    "down": ((-17, 17), (-40, -14)),
}
_TEXTS = {
    "no_face": "Stand in front of the camera",
    "several_faces": "One person only, please",
    "too_far": "Come closer",
    "too_near": "Move back a little",
    "covered": "Show your whole face",
    "turned": "Turn back a little",
    "front": "Look at the camera",
    "left": "Turn a little to your left",
    "right": "Turn a little to your right",
    "up": "Look up a little",
    "down": "Look down a little",
    "done": "Enrolled",
}
_CAUSES: dict[Code, str] = {
    "no_face": "no face was seen",
    "several_faces": "more than one person was near the camera",
    "too_far": "the face was too far away",
    "too_near": "the face was too near for the camera to read",
    "covered": "the face was covered or cut off",
    "turned": "they did not look at the camera for long enough",
    "several_people": "the frames show more than one person",
}
_FRAMES_PER_POSE = 3
_APART_SECONDS = 0.06  # neighbouring frames are near-copies
_CLOSE_MM = 1100  # they are asked to come this near; farther frames are a last resort
_COMPANY_MM = 700  # someone this far behind is not in the way
_MOST_DEGREES = 50
_PATIENCE_SECONDS = 6.0  # for each pose: not everyone can turn their head
_RECHECK_SECONDS = 1.0
_POSES_OF_A_VOLUNTEER = 3  # with fewer, someone who leaves may only have been passing


@dataclass(frozen=True)
class Advice:
    code: str  # a pose, a `ScanError` code, or "done"
    text: str
    poses: dict[str, float]  # how complete each is, from 0 to 1
    enrolment: Enrolment | None = None  # once it is stored

    @property
    def done(self) -> bool:
        return self.code == "done"


def guided_enrolment(
    gallery: Roster, name: str, frames: Iterable[Scan], timeout: float = TIMEOUT_SECONDS, force: bool = False
) -> Iterator[Advice]:
    """Advice each time that it changes. The last is `done`, once they are enrolled; otherwise `ScanError` is raised."""
    name, tracker = clean_name(name), Tracker(gallery.recognizer, gallery.comparator)
    guide, last = Guide(tracker, timeout), None
    for frame in frames:
        tracker.see(frame)
        tracker.moves.clear()
        if (advice := guide.advise()).done:
            break
        if advice.code != last:
            last = advice.code
            yield advice
    yield guide.enroll(gallery, name, force)


class _Kept(NamedTuple):
    face: Face
    time: float
    worth: float
    would_do_alone: bool


@dataclass
class _Sitting:
    """What one person has shown so far."""

    track: Track
    kept: dict[str, list[_Kept]] = field(default_factory=lambda: {pose: [] for pose in POSES})
    waited: dict[str, float] = field(default_factory=lambda: dict.fromkeys(POSES, 0.0))

    @property
    def is_usable(self) -> bool:
        return any(each.would_do_alone for kept in self.kept.values() for each in kept)

    @property
    def faces(self) -> list[Face]:
        return [each.face for kept in self.kept.values() for each in kept]

    @property
    def whole_poses(self) -> int:
        return sum(self.progress(pose) == 1 for pose in POSES)

    def progress(self, pose: str) -> float:
        return sum((each.face.distance or 0) <= _CLOSE_MM for each in self.kept[pose]) / _FRAMES_PER_POSE

    def wanted(self) -> str | None:
        missing = (pose for pose in POSES if self.progress(pose) < 1 and self.waited[pose] < _PATIENCE_SECONDS)
        return next(missing, None if self.is_usable else "front")

    def keep(self, pose: str, new: _Kept) -> None:
        if all(new.time - each.time >= _APART_SECONDS for each in self.kept[pose]):
            ranked = sorted([*self.kept[pose], new], key=lambda each: (each.would_do_alone, each.worth), reverse=True)
            self.kept[pose] = ranked[:_FRAMES_PER_POSE]


class Guide:
    """Call `advise` after each frame that the tracker sees, until it is `done` or the frames end; then `enroll`."""

    def __init__(self, tracker: Tracker, timeout: float = TIMEOUT_SECONDS) -> None:
        self._tracker = tracker
        self._timeout, self._started, self._now = timeout, tracker.now, tracker.now
        self._sitting: _Sitting | None = None
        self._earlier: _Sitting | None = None  # the fullest that was cut short, in case a recording has no better
        self._earlier_differ = False
        self._is_done = False
        self._trouble: Code = "no_face"
        self._unseen: Code = "no_face"
        self._next_check = tracker.now + _RECHECK_SECONDS

    def advise(self) -> Advice:
        step, self._now = self._tracker.now - self._now, self._tracker.now
        code = self._next(step)
        self._is_done = code == "done"
        if not self._is_done and self._now - self._started > self._timeout:
            raise ScanError(f"not enrolled in {self._timeout:.0f} seconds: {_CAUSES[self._trouble]}", "", self._trouble)
        return self._advice(code)

    def _advice(self, code: str) -> Advice:
        return Advice(
            code, _TEXTS[code], {pose: self._sitting.progress(pose) if self._sitting else 0 for pose in POSES}
        )

    def enroll(self, gallery: Roster, name: str, force: bool = False) -> Advice:
        if not self._is_done:
            self._set_aside()
            self._sitting = None if self._earlier_differ else self._earlier
        if self._sitting is None:
            code: Code = "several_people" if self._earlier_differ else self._trouble
            raise ScanError(f"not enrolled: {_CAUSES[code]}", "", code)
        return replace(self._advice("done"), enrolment=gallery.enroll(name, self._sitting.faces, force, tracked=True))

    def _next(self, step: float) -> str:
        if self._sitting and self._sitting.track not in self._tracker.tracks:
            if self._sitting.is_usable and self._sitting.whole_poses >= _POSES_OF_A_VOLUNTEER:
                return "done"
            self._set_aside()
        if not (in_view := self._tracker.in_view):
            return self._why_nobody()
        track, *others = in_view
        if others and track.place[2] - others[0].place[2] < _COMPANY_MM:
            self._trouble = "several_faces"
            return self._trouble
        if self._sitting is None or self._sitting.track is not track:
            self._set_aside()
            self._sitting = _Sitting(track)

        flaw = self._take(self._sitting, track.face, is_vouched=track.is_steady and not track.is_in_doubt)
        self._trouble = flaw or "turned"
        if (pose := self._sitting.wanted()) is None:
            return "done"
        if flaw is None:
            self._sitting.waited[pose] += step
            flaw = "too_far" if (track.face.distance or 0) > _CLOSE_MM else None
        return pose if flaw is None or (flaw == "turned" and pose == "front") else flaw

    def _why_nobody(self) -> Code:
        """Someone in a mask has no face to follow. Telling them from an empty room takes a slower search."""
        if (frame := self._tracker.frame) is not None and self._now >= self._next_check:
            self._next_check, self._unseen = self._now + _RECHECK_SECONDS, "no_face"
            try:
                if len(frame.points):
                    self._tracker.recognizer.analyse(frame)
            except ScanError as error:
                if error.code in ("covered", "too_near"):
                    self._unseen = self._trouble = error.code
        return self._unseen

    def _take(self, sitting: _Sitting, face: Face, is_vouched: bool) -> Code | None:
        """Keep the face if it is good and the track vouches for it, or say what is wrong with it."""
        pose, codes = _pose_of(face), [flaw.code for flaw in flaws(face)]
        is_wanted_turn = pose is not None and (face.distance or 0) <= _CLOSE_MM
        for code in (code for code in codes if code != "turned" or not is_wanted_turn):
            return "turned" if code == "covered" and pose != "front" else code
        if pose is not None and is_vouched:
            sitting.keep(pose, _Kept(face, self._now, Sighting.of(face, self._now).worth, would_do_alone=not codes))
        return None

    def _set_aside(self) -> None:
        sitting, earlier, self._sitting = self._sitting, self._earlier, None
        if sitting is None or not sitting.is_usable:
            return
        if earlier is not None and not self._are_one_person(sitting, earlier):
            self._earlier_differ = True
        if earlier is None or len(sitting.faces) > len(earlier.faces):
            self._earlier = sitting

    def _are_one_person(self, one: _Sitting, other: _Sitting) -> bool:
        comparator = self._tracker.comparator
        return comparator.compare(template_of(one.faces), template_of(other.faces), comparator.rates.in_a_list).is_same


def _pose_of(face: Face) -> str | None:
    left, up = (-math.degrees(math.asin(max(-1, min(1, component)))) for component in face.view[:2])
    if face.angle > _MOST_DEGREES:
        return None
    return next((pose for pose, (across, along) in POSES.items() if _within(left, across) and _within(up, along)), None)


def _within(degrees: float, limits: tuple[int, int]) -> bool:
    return limits[0] <= degrees <= limits[1]
