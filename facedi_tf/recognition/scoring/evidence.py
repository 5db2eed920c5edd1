"""Several frames of one person, fused by what each is worth."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from facedi_tf.bundles.calibration import Calibration

FORWARD = np.array([0, 0, 1], np.float32)
POSE_TERMS = 5
_USUAL_MM = 800
_SAME_POSE = math.cos(math.radians(12))
_NEAR_COPY = 0.85  # the cosine from which a frame in the same pose adds nothing new
_SHARED_ERROR = 0.5  # the correlation between the errors of two looks in one pose
_MOST_LOOKS = 48
_LEAST_FACING = 0.2
_WIDENING = 0.5  # measured; it evens out false matches between people with one frame and with many
_FULL_VARIETY = 4  # looks, from which a person shows a camera's errors as well as one person can
# One person's frames seldom score lower than this, in spreads above strangers' mean, from a clear view to a poor one.
_FLOOR_SPREADS = (2.0, -1.7)
_CLEAR_TO_POOR_DEGREES = (15, 40)
_CLEAR_TO_POOR_HIDDEN = (0.25, 0.5)


class Seen(Protocol):
    """What scoring needs of a `Face`."""

    @property
    def embedding(self) -> np.ndarray: ...
    @property
    def view(self) -> np.ndarray: ...
    @property
    def distance(self) -> float | None: ...
    @property
    def quality(self) -> float: ...


class Observation(NamedTuple):
    """A `Face` without its scan. The defaults suit a method that gives only a vector."""

    embedding: np.ndarray  # of unit length
    view: np.ndarray = FORWARD
    distance: float | None = None
    quality: float = 1.0


@dataclass(frozen=True, eq=False)
class Looks:
    """One row for each group of near-copies."""

    rows: np.ndarray  # (N, D + POSE_TERMS): the embedding, then what a camera's errors depend on
    views: np.ndarray  # (N, 3)
    qualities: np.ndarray  # (N,)

    def __getitem__(self, chosen: np.ndarray) -> Looks:
        return Looks(self.rows[chosen], self.views[chosen], self.qualities[chosen])

    @cached_property
    def embeddings(self) -> np.ndarray:
        return unit(self.rows[:, :-POSE_TERMS])

    @cached_property
    def weights(self) -> np.ndarray:
        """They sum to 1. Looks in one pose share errors, so any number of them are worth two at most."""
        companions = np.count_nonzero(self.views @ self.views.T >= _SAME_POSE, axis=1)
        seen = self.qualities * np.maximum(self.views[:, 2], _LEAST_FACING)  # a turned face gets fewer readings too
        weights = seen**2 / (1 + _SHARED_ERROR * np.maximum(companions - 1, 0))
        return (weights / weights.sum()).astype(np.float32)

    @cached_property
    def fused(self) -> np.ndarray:
        return self.weights @ self.rows

    @cached_property
    def worth(self) -> float:
        """How many equal looks these amount to."""
        return float(1 / np.square(self.weights).sum())

    @property
    def variety(self) -> float:
        """From 0 for one look, which says nothing about the camera, to 1."""
        return min(1.0, max(self.worth - 1, 0) / (_FULL_VARIETY - 1))

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each row less the fused one, scaled so that nobody outweighs the others by enrolling more."""
        return (self.rows - self.fused) * np.sqrt(self.weights * min(self.worth, _FULL_VARIETY + 1))[:, None]

    @cached_property
    def without_each(self) -> np.ndarray:
        """What `fused` would be if each look in turn were missing."""
        return (self.fused - self.weights[:, None] * self.rows) / np.maximum(1 - self.weights[:, None], 1e-6)

    @cached_property
    def poorness(self) -> np.ndarray:
        """From 0 for a whole, frontal face to 1."""
        degrees = np.degrees(np.arccos(np.clip(self.views[:, 2], -1, 1)))
        turned = np.interp(degrees, _CLEAR_TO_POOR_DEGREES, (0, 1))
        return np.maximum(turned, np.interp(1 - self.qualities, _CLEAR_TO_POOR_HIDDEN, (0, 1)))


class Evidence:
    """What a number of frames say about one person. It takes any number of them in bounded memory."""

    def __init__(self, frames: Iterable[Seen] = ()) -> None:
        self.frames = 0
        self.best: Seen | None = None  # the frame that shows most of the face
        self._sums: list[np.ndarray] = []  # a look's row, view, quality and 1, each weighted by quality
        self._looks: Looks | None = None
        for frame in frames:
            self.add(frame)

    def add(self, frame: Seen) -> None:
        view, quality = frame.view, max(frame.quality, 1e-3)
        sums = quality * np.concatenate([frame.embedding, pose_terms(view, frame.distance), view, [quality, 1]])
        if (copied := self._look_for(frame.embedding, view)) is None:
            self._sums.append(sums)
        else:
            self._sums[copied] += sums
        self.frames, self._looks = self.frames + 1, None
        if self.best is None or frame.quality > self.best.quality:
            self.best = frame

    def _look_for(self, embedding: np.ndarray, view: np.ndarray) -> int | None:
        if not self._sums:
            return None
        likeness = self.looks.embeddings @ embedding - (self.looks.views @ view < _SAME_POSE)
        nearest = int(likeness.argmax())
        return nearest if likeness[nearest] >= _NEAR_COPY or len(self._sums) >= _MOST_LOOKS else None

    @property
    def looks(self) -> Looks:
        if self._looks is None:
            sums = np.array(self._sums)
            means = (sums[:, :-1] / sums[:, -1:]).astype(np.float32)
            self._looks = Looks(means[:, :-4], unit(means[:, -4:-1]), means[:, -1])
        return self._looks

    @property
    def fused(self) -> np.ndarray:
        """The weighted mean embedding and then the mean pose terms, which is all that a score depends on."""
        return self.looks.fused

    @property
    def embedding(self) -> np.ndarray:
        """The fused embedding, of unit length."""
        return unit(self.fused[:-POSE_TERMS])

    def shows_several_people(self, calibration: Calibration) -> bool:
        """Split the looks around the least alike two, and compare the halves.

        Among many frames, two will be unlike by chance, but the halves of one person still agree.
        """
        looks = self.looks
        likeness = looks.embeddings @ looks.embeddings.T
        shortfall = _floor(np.maximum.outer(looks.poorness, looks.poorness), calibration) - likeness
        one, other = np.unravel_index(shortfall.argmax(), shortfall.shape)
        with_one = likeness[one] > likeness[other]
        return bool(shortfall.max() > 0) and _differ(looks[with_one], looks[~with_one], calibration)


def fuse(frames: Sequence[Seen]) -> np.ndarray:
    """`Evidence(frames).fused`, and quick for the one frame that most people in a large gallery have."""
    if len(frames) > 1:
        return Evidence(frames).fused
    return np.concatenate([frames[0].embedding, pose_terms(frames[0].view, frames[0].distance)], dtype=np.float32)


def widening(fused: np.ndarray) -> np.ndarray:
    """How much wider strangers score against these than against single frames.

    Noise is one thing that keeps strangers apart, and fusing cancels it, which shows as a shorter mean.
    """
    cancelled = np.maximum(1 - np.linalg.norm(fused[..., :-POSE_TERMS], axis=-1), 0)
    return 1 + _WIDENING * cancelled


def clearly_differ(these: Evidence, those: Evidence, calibration: Calibration) -> bool:
    """Whether two sets of frames are too unlike to be one person. That is far more than failing to match."""
    return _differ(these.looks, those.looks, calibration)


def _differ(these: Looks, those: Looks, calibration: Calibration) -> bool:
    score = unit(these.fused[:-POSE_TERMS]) @ unit(those.fused[:-POSE_TERMS])
    return bool(score < _floor(np.maximum(these.poorness.min(), those.poorness.min()), calibration))


def _floor(poorness: np.ndarray, calibration: Calibration) -> np.ndarray:
    """The score under which two frames are not one person. It does not move with the rate that a user wants."""
    mean = max(calibration.centre - calibration.spread, 0)  # a calibration is set on the worst case, above the usual
    return np.tanh(mean + calibration.spread * np.interp(poorness, (0, 1), _FLOOR_SPREADS))


def pose_terms(view: np.ndarray, distance: float | None) -> np.ndarray:
    """Left and right count alike, as the embedding is the same for a face and its mirror image."""
    sideways, up = abs(float(view[0])), float(view[1])
    return np.array([sideways, sideways**2, up, up**2, math.log((distance or _USUAL_MM) / _USUAL_MM)])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
