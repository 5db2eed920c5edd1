"""One person in view: their state, where they are, and their best recent frames."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.scoring import Comparator, Evidence, Observation, Verdict
from facedi_tf.recognition.scoring.evidence import USUAL_MM, template_of

FRAMES_TO_COUNT = 3  # fewer are a flicker
_KEPT_FRAMES = 24
_HALF_LIFE_SECONDS = 3.0
_MOST_RANKS_BELOW_BEST = 1.3
_PROFILE_WORTH = 0.3
_FRONTAL = math.cos(math.radians(16))


class State(Enum):
    ARRIVING = auto()  # too briefly seen, or too far away, to make a visit
    UNNAMED = auto()
    NAMED = auto()
    GONE = auto()


_NEXT_STATES = {
    State.ARRIVING: (State.UNNAMED, State.GONE),
    State.UNNAMED: (State.NAMED, State.GONE),
    State.NAMED: (State.UNNAMED, State.GONE),  # the first, when the gallery no longer knows them
    State.GONE: (),
}


class Move(NamedTuple):
    track: Track
    before: State
    after: State


class Sighting(NamedTuple):
    """A face at a moment, without its scan."""

    observation: Observation
    template: np.ndarray
    time: float
    worth: float  # 1 for a whole frontal face close up; it depends on no score

    @classmethod
    def of(cls, face: Face, time: float) -> Sighting:
        seen = Observation.of(face)
        nearness = min(1, USUAL_MM / (seen.distance or USUAL_MM)) ** 2
        worth = max(seen.quality * max(float(seen.view[2]), _PROFILE_WORTH) * nearness, 1e-3)
        return cls(seen, template_of([seen]), time, worth)

    def rank(self) -> float:
        """It rises by 1 for twice the worth, or for one half-life later."""
        return math.log2(self.worth) + self.time / _HALF_LIFE_SECONDS


class Track:
    """A place alone proves nothing, as the next person can step into it. So each face must match those before it.

    One that does not is held in doubt, and if a few in a row match each other, they may be a newcomer's.
    """

    def __init__(self, number: int, face: Face, sightings: list[Sighting], within_mm: float) -> None:
        self.number, self.state = number, State.ARRIVING
        self.name: str | None = None
        self.name_before: str | None = None  # of the track whose place this one took
        self.face, self.place, self.velocity = face, face.nose_tip, np.zeros(3, np.float32)
        self.first_seen, self.last_seen = sightings[0].time, sightings[-1].time
        self.frames = 0  # that showed this person within the zone
        self.seconds_unseen = 0.0
        self.seconds_absent, self.frames_absent = 0.0, 0  # with nothing where the head should be
        self.is_steady = len(sightings) >= FRAMES_TO_COUNT  # a few in a row have matched, so later ones must too
        self._within_mm = within_mm
        self._best: list[Sighting] = []  # the best last
        self._recent: deque[Sighting] = deque(maxlen=FRAMES_TO_COUNT)
        self._doubtful: deque[Sighting] = deque(maxlen=FRAMES_TO_COUNT)
        self._keep(sightings)

    def move(self, state: State, name: str | None = None) -> Move:
        """The only way that a track's state or name changes. Visits come from these moves alone."""
        assert state in _NEXT_STATES[self.state]
        move = Move(self, self.state, state)
        self.state, self.name = state, self.name if state is State.GONE else name
        return move

    @property
    def is_in_doubt(self) -> bool:
        """Whether the latest face may be somebody else's."""
        return bool(self._doubtful)

    @property
    def worth(self) -> float:
        return self._best[-1].worth

    def evidence(self) -> Evidence:
        return Evidence(sighting.observation for sighting in self._best)

    def expected_at(self, time: float) -> np.ndarray:
        return self.place + self.velocity * np.float32(time - self.last_seen)

    def verdict(self, template: np.ndarray, comparator: Comparator) -> Verdict:
        """The recent frames keep up with a head that turns, and the best ones know it when it turns back."""
        verdicts = set()
        for sightings in (self._recent, self._best):
            comparison = comparator.compare(template, _fused(sightings), comparator.rates.in_a_track)
            if comparison.is_same:
                return Verdict.SAME
            verdicts.add(comparison.verdict)
        return Verdict.UNSURE if Verdict.UNSURE in verdicts else Verdict.DIFFERENT

    def see(self, face: Face, sighting: Sighting, verdict: Verdict, comparator: Comparator) -> list[Sighting]:
        """Take the face that is now in this track's place. Returns a newcomer's sightings, if one has taken it."""
        if not self.seconds_unseen:
            self.velocity = (self.velocity + (face.nose_tip - self.place) / (sighting.time - self.last_seen)) / 2
        self.face, self.place, self.last_seen = face, face.nose_tip, sighting.time
        self.seconds_unseen, self.seconds_absent, self.frames_absent = 0, 0, 0
        if verdict is Verdict.SAME or not (self.is_steady or self.state is State.NAMED):
            self._keep([sighting])
            self.is_steady = self.is_steady or _are_steady(self._recent, comparator)
            return []
        self._doubtful.append(sighting)
        if not _are_steady(doubtful := list(self._doubtful), comparator):
            return []
        verdict = self.verdict(_fused(doubtful), comparator)
        if verdict is Verdict.SAME:
            self._keep(doubtful)
        elif verdict is Verdict.DIFFERENT or sighting.observation.view[2] >= _FRONTAL:  # no better view will come
            self.last_seen = self._recent[-1].time
            return doubtful
        return []

    def _keep(self, sightings: list[Sighting]) -> None:
        for sighting in sightings:
            bisect.insort(self._best, sighting, key=Sighting.rank)
            self.frames += (sighting.observation.distance or 0) <= self._within_mm
        least = self._best[-1].rank() - _MOST_RANKS_BELOW_BEST
        self._best = self._best[bisect.bisect_left(self._best, least, key=Sighting.rank) :][-_KEPT_FRAMES:]
        self._recent.extend(sightings)
        self._doubtful.clear()
        if self.state is State.ARRIVING and self.frames >= FRAMES_TO_COUNT:
            self.move(State.UNNAMED)


def _are_steady(sightings: Collection[Sighting], comparator: Comparator) -> bool:
    return len(sightings) == FRAMES_TO_COUNT and all(
        comparator.compare(one.template, other.template, comparator.rates.in_a_track).is_same
        for one, other in itertools.pairwise(sightings)
    )


def _fused(sightings: Collection[Sighting]) -> np.ndarray:
    """Far cheaper than `Evidence`, which matters at every frame."""
    worths = np.array([sighting.worth for sighting in sightings], np.float32)
    return worths @ np.array([sighting.template for sighting in sightings]) / worths.sum()
