"""One person in view: where they are, and their best recent frames."""

import bisect
import functools
import itertools
import math
import operator
from collections import deque
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from facedi_tf.bundles.calibration import FALSE_MATCH_RATE, Calibration
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.scoring import Evidence, Observation

NEAR_MM = 800  # a depth camera's errors grow with the square of the distance beyond about this
FRAMES_TO_COUNT = 3  # fewer are a flicker
ONE_HEAD_MM = 100  # two nose tips cannot be nearer than this
_KEPT_FRAMES = 24
_HALF_LIFE_SECONDS = 3.0
_MOST_RANKS_BELOW_BEST = 1.3
_RANK = operator.attrgetter("rank")
_PROFILE_WORTH = 0.3
_FRONTAL = float(np.cos(np.radians(40)))
_LIKE_DISTANCE = 1.25  # as a ratio
_UNLIKE_SPREADS = 1.2  # under the threshold
_LOOKALIKES = 500  # an unmistakable score would name someone among this many people
_VISIT_MM = 2000


class Bars(NamedTuple):
    """Scores between the frames of one visit."""

    unlike: float  # about 98% of other people's are lower
    alike: float
    unmistakable: float  # enough to keep a name, or to be known by looks alone

    @classmethod
    def of(cls, calibration: Calibration) -> Bars:
        usual = calibration.at_rate(FALSE_MATCH_RATE)  # a stricter tracker would only cut visits into pieces
        unlike = math.tanh(math.atanh(usual.threshold) - _UNLIKE_SPREADS * usual.spread)
        return cls(unlike, usual.threshold, usual.search_threshold(_LOOKALIKES))


class Sighting(NamedTuple):
    """A face at a moment, without its scan."""

    frame: Observation
    time: float
    worth: float
    weighted: np.ndarray  # the embedding, times its worth
    rank: float  # it rises by 1 for twice the worth, or for one half-life later
    is_frontal: bool

    @classmethod
    def of(cls, face: Face, time: float) -> Sighting:
        frame = Observation(face.embedding, face.view, face.distance, face.quality)
        facing, nearness = float(frame.view[2]), min(1, NEAR_MM / (frame.distance or NEAR_MM)) ** 2
        worth = max(face.quality * max(facing, _PROFILE_WORTH) * nearness, 1e-3)
        rank = math.log2(worth) + time / _HALF_LIFE_SECONDS
        return cls(frame, time, worth, worth * face.embedding, rank, facing >= _FRONTAL)


class Successor(NamedTuple):
    sightings: list[Sighting]
    may_be_same: bool  # person


class Track:
    """A place alone proves nothing, as the next person can step into it. So each new face must look like the last.

    One that does not is held apart, and if a few in a row look like each other, they are somebody else's.
    """

    def __init__(self, number: int, face: Face, sightings: list[Sighting], bars: Bars) -> None:
        self.number = number
        self.face, self.place, self.velocity = face, face.nose_tip, np.zeros(3, np.float32)
        self.first_seen, self.last_seen = sightings[0].time, sightings[-1].time
        self.last_present, self.frames_absent = self.last_seen, 0  # something was where the head should be
        self.frames = 0  # that showed this person, near enough to count as a visit
        self.name: str | None = None
        self.name_before: str | None = None  # of the track whose place this one took
        self.may_be_same = False  # as that person
        self._bars = bars
        self._is_unbroken = True  # since the last face that was kept
        self._best: list[Sighting] = []  # the best last
        self._best_sum = np.zeros(len(face.embedding))
        self._recent: deque[Sighting] = deque(maxlen=FRAMES_TO_COUNT)
        self._unlike: deque[Sighting] = deque(maxlen=FRAMES_TO_COUNT)
        self._steady_at: float | None = None  # how far away they were, when their frontal frames last agreed
        for sighting in sightings:
            self._keep(sighting)

    @property
    def is_in_doubt(self) -> bool:
        """Whether the latest face may be somebody else's."""
        return bool(self._unlike)

    @property
    def worth(self) -> float:
        """Of the best recent frame, where 1 is a whole frontal face close up. It does not depend on any score."""
        return self._best[-1].worth

    def evidence(self) -> Evidence:
        return Evidence(sighting.frame for sighting in self._best)

    def likeness(self, embedding: np.ndarray) -> float:
        """The recent frames keep up with a head that turns, and the best ones know it when it turns back."""
        return max(float(template @ embedding) for template in self._templates)

    def expected_at(self, time: float) -> np.ndarray:
        return self.place + self.velocity * np.float32(time - self.last_seen)

    def see(self, face: Face, time: float) -> Successor | None:
        """Take the face that is now in this track's place, or find that this track has ended and another begun."""
        self._move(face, time)
        sighting = Sighting.of(face, time)
        needed = self._bars.alike if self.name is None else self._bars.unmistakable
        if (self._steady_at is None and self.name is None) or self.likeness(face.embedding) >= needed:
            self._keep(sighting)
            return None
        self._unlike.append(sighting)
        if not self._are_steady(self._unlike):
            return None
        others = list(self._unlike)
        if (likeness := self.likeness(_mean(others))) < needed:
            # Two heads cannot be in one place, so a face that was never lost is probably still theirs, with another
            # expression. So is one that was last steady from far off. But a name is never kept on that chance.
            distances = (self._steady_at or NEAR_MM, face.distance or NEAR_MM)
            is_comparable = max(distances) < _LIKE_DISTANCE * min(distances)
            least = self._bars.unlike if self._is_unbroken else self._bars.alike
            may_be_same = likeness >= least or not is_comparable
            if self.name is not None or not may_be_same:
                return Successor(others, may_be_same)
            self._best, self._best_sum = [], 0 * self._best_sum
        for other in others:
            self._keep(other)
        return None

    def _move(self, face: Face, time: float) -> None:
        was_lost = self.last_present > self.last_seen or self.frames_absent
        if was_lost or apart(face.nose_tip, self.expected_at(time)) > ONE_HEAD_MM:
            self._is_unbroken = False
        if not was_lost:
            self.velocity = (self.velocity + (face.nose_tip - self.place) / np.float32(time - self.last_seen)) / 2
        self.face, self.place = face, face.nose_tip
        self.last_seen, self.last_present, self.frames_absent = time, time, 0

    def _are_steady(self, sightings: deque[Sighting]) -> bool:
        if len(sightings) < FRAMES_TO_COUNT or not all(sighting.is_frontal for sighting in sightings):
            return False
        pairs = itertools.combinations((sighting.frame.embedding for sighting in sightings), 2)
        return all(one @ other >= self._bars.alike for one, other in pairs)

    def _keep(self, new: Sighting) -> None:
        bisect.insort(self._best, new, key=_RANK)
        self._best_sum += new.weighted
        while len(self._best) > _KEPT_FRAMES or self._best[0].rank < self._best[-1].rank - _MOST_RANKS_BELOW_BEST:
            self._best_sum -= self._best.pop(0).weighted
        self._recent.append(new)
        self._unlike.clear()
        self._is_unbroken = True
        self._templates = _unit(self._best_sum), _mean(self._recent)
        self.frames += (new.frame.distance or 0) <= _VISIT_MM
        if self._are_steady(self._recent):
            self._steady_at = new.frame.distance or NEAR_MM


def apart(one: np.ndarray, other: np.ndarray) -> float:
    return math.dist(one.tolist(), other.tolist())


def _mean(sightings: Iterable[Sighting]) -> np.ndarray:
    return _unit(functools.reduce(operator.add, (sighting.weighted for sighting in sightings)))


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / math.sqrt(vector @ vector + 1e-24)
