"""Observations, and the template that several of one person fuse into.

A template is a row: the weighted mean of the embeddings, and then of the `POSE_TERMS` that a camera's errors depend on.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

FORWARD = np.array([0, 0, 1], np.float32)
USUAL_MM = 800  # a depth camera's errors grow with the square of the distance beyond about this
POSE_TERMS = 5
_SAME_POSE = math.cos(math.radians(12))
_NEAR_COPY = 0.85  # the cosine from which a frame in the same pose adds nothing new
_SHARED_ERROR = 0.5  # the correlation between the errors of two samples in one pose
_MOST_SAMPLES = 48
_LEAST_FACING = 0.2
# Measured, to even out false matches between people with one frame and with many.
_MOST_WIDENING, _WIDEST_AT_LENGTH = 0.06, 0.92
_FULL_VARIETY = 4  # samples, from which a person shows a camera's errors as well as one person can


class Seen(Protocol):
    """A `Face` or an `Observation`."""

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

    @classmethod
    def of(cls, face: Seen) -> Observation:
        return cls(face.embedding, face.view, face.distance, face.quality)


@dataclass(frozen=True, eq=False)
class Samples:
    """One person's distinct observations: a row for each group of near-copies."""

    rows: np.ndarray  # (N, D + POSE_TERMS): a template for each
    views: np.ndarray  # (N, 3)
    qualities: np.ndarray  # (N,)

    def __getitem__(self, chosen: np.ndarray) -> Samples:
        return Samples(self.rows[chosen], self.views[chosen], self.qualities[chosen])

    @cached_property
    def embeddings(self) -> np.ndarray:
        return unit(self.rows[:, :-POSE_TERMS])

    @cached_property
    def weights(self) -> np.ndarray:
        """They sum to 1. Samples in one pose share errors, so any number of them are worth two at most."""
        companions = np.count_nonzero(self.views @ self.views.T >= _SAME_POSE, axis=1)
        seen = self.qualities * np.maximum(self.views[:, 2], _LEAST_FACING)  # a turned face gets fewer readings too
        weights = seen**2 / (1 + _SHARED_ERROR * np.maximum(companions - 1, 0))
        return (weights / weights.sum()).astype(np.float32)

    @cached_property
    def template(self) -> np.ndarray:
        return self.weights @ self.rows

    @cached_property
    def worth(self) -> float:
        """How many equal samples these amount to."""
        return float(1 / np.square(self.weights).sum())

    @property
    def variety(self) -> float:
        """From 0 for one sample, which says nothing about the camera, to 1."""
        return min(1.0, max(self.worth - 1, 0) / (_FULL_VARIETY - 1))

    @cached_property
    def deviations(self) -> np.ndarray:
        """Each row less the template, scaled so that nobody outweighs the others by enrolling more."""
        return (self.rows - self.template) * np.sqrt(self.weights * min(self.worth, _FULL_VARIETY + 1))[:, None]

    @cached_property
    def without_each(self) -> np.ndarray:
        """What the template would be if each sample in turn were missing."""
        return (self.template - self.weights[:, None] * self.rows) / np.maximum(1 - self.weights[:, None], 1e-6)


class Evidence:
    """What a number of frames say about one person. It takes any number of them in bounded memory."""

    def __init__(self, frames: Iterable[Seen] = ()) -> None:
        self.frames = 0
        self.best: Seen | None = None  # the frame that shows most of the face
        self._sums: list[np.ndarray] = []  # a sample's row, view, quality and 1, each weighted by quality
        self._samples: Samples | None = None
        for frame in frames:
            self.add(frame)

    def add(self, frame: Seen) -> None:
        view, quality = frame.view, max(frame.quality, 1e-3)
        sums = quality * np.concatenate([frame.embedding, _pose_terms(view, frame.distance), view, [quality, 1]])
        if (copied := self._sample_like(frame.embedding, view)) is None:
            self._sums.append(sums)
        else:
            self._sums[copied] += sums
        self.frames, self._samples = self.frames + 1, None
        if self.best is None or frame.quality > self.best.quality:
            self.best = frame

    def _sample_like(self, embedding: np.ndarray, view: np.ndarray) -> int | None:
        if not self._sums:
            return None
        likeness = self.samples.embeddings @ embedding - (self.samples.views @ view < _SAME_POSE)
        nearest = int(likeness.argmax())
        return nearest if likeness[nearest] >= _NEAR_COPY or len(self._sums) >= _MOST_SAMPLES else None

    @property
    def samples(self) -> Samples:
        if self._samples is None:
            sums = np.array(self._sums)
            means = (sums[:, :-1] / sums[:, -1:]).astype(np.float32)
            self._samples = Samples(means[:, :-4], unit(means[:, -4:-1]), means[:, -1])
        return self._samples

    @property
    def template(self) -> np.ndarray:
        """All that a comparison depends on."""
        return self.samples.template

    @property
    def embedding(self) -> np.ndarray:
        """The fused embedding, of unit length."""
        return unit(self.template[:-POSE_TERMS])


def template_of(frames: Sequence[Seen]) -> np.ndarray:
    """`Evidence(frames).template`, and quick for one frame."""
    if len(frames) > 1:
        return Evidence(frames).template
    return np.concatenate([frames[0].embedding, _pose_terms(frames[0].view, frames[0].distance)], dtype=np.float32)


def widening(templates: np.ndarray) -> np.ndarray:
    """How much wider impostors score against these than against single frames.

    Noise is one thing that keeps people apart, and fusing cancels it, which shows as a shorter mean. One that is
    shorter still has poorer frames, and not less noise.
    """
    shortening = (1 - _length(templates[..., :-POSE_TERMS])) / (1 - _WIDEST_AT_LENGTH)
    return 1 + _MOST_WIDENING * np.minimum(np.maximum(shortening, 0), 1)


def mean_view(templates: np.ndarray) -> np.ndarray:
    """The direction of the sensor: to either side, up and forward."""
    sideways, sideways_squared, up, up_squared, _ = templates[..., -POSE_TERMS:].T
    return np.array([sideways, up, np.sqrt(np.maximum(1 - sideways_squared - up_squared, 0))]).T


def mean_distance(template: np.ndarray) -> float:
    return USUAL_MM * math.exp(template[-1])


def _pose_terms(view: np.ndarray, distance: float | None) -> np.ndarray:
    """Left and right count alike, as the embedding is the same for a face and its mirror image."""
    sideways, up = abs(float(view[0])), float(view[1])
    return np.array([sideways, sideways**2, up, up**2, math.log((distance or USUAL_MM) / USUAL_MM)])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(_length(vectors), 1e-12)[..., None]


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(vectors, vectors))
