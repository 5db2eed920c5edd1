"""Several frames of one person, fused by what each is worth."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from facedi_tf.bundles import Calibration

FORWARD = np.array([0, 0, 1], np.float32)
POSE_TERMS = 5
_USUAL_MM = 800
_SAME_POSE = math.cos(math.radians(12))
_NEAR_COPY = 0.85  # the cosine from which a frame in the same pose adds nothing new
_SHARED_ERROR = 0.5  # the correlation between the errors of two looks in one pose
_MOST_LOOKS = 48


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


class Frame(NamedTuple):
    """A `Face` without its scan. The defaults suit a method that gives only a vector."""

    embedding: np.ndarray  # of unit length
    view: np.ndarray = FORWARD
    distance: float | None = None
    quality: float = 1.0


class Looks(NamedTuple):
    """One row for each group of near-copies."""

    embeddings: np.ndarray  # (N, D)
    views: np.ndarray  # (N, 3)
    poses: np.ndarray  # (N, POSE_TERMS): what a camera's errors depend on
    qualities: np.ndarray  # (N,)

    @property
    def weights(self) -> np.ndarray:
        """Looks in one pose share errors, so any number of them are worth two at most."""
        companions = np.count_nonzero(self.views @ self.views.T >= _SAME_POSE, axis=1)
        return self.qualities / (1 + _SHARED_ERROR * (companions - 1))


class Evidence:
    """What a number of frames say about one person. It takes any number of them in bounded memory."""

    def __init__(self, frames: Iterable[Seen] = ()) -> None:
        self.frames = 0
        self.best: Seen | None = None  # the frame that shows most of the face
        self._sums: list[np.ndarray] = []  # a look's embedding, view, pose terms, quality and 1, weighted by quality
        self._looks: Looks | None = None
        for frame in frames:
            self.add(frame)

    def add(self, frame: Seen) -> None:
        view, quality = frame.view, max(frame.quality, 1e-3)
        row = quality * np.concatenate([frame.embedding, view, pose_terms(view, frame.distance), [quality, 1]])
        if (copied := self._look_for(frame.embedding, view)) is None:
            self._sums.append(row)
        else:
            self._sums[copied] += row
        self.frames, self._looks = self.frames + 1, None
        if self.best is None or frame.quality > self.best.quality:
            self.best = frame

    def _look_for(self, embedding: np.ndarray, view: np.ndarray) -> int | None:
        if not self._sums:
            return None
        looks = self.looks
        likeness = unit(looks.embeddings) @ embedding + (looks.views @ view >= _SAME_POSE) - 1
        nearest = int(likeness.argmax())
        return nearest if likeness[nearest] >= _NEAR_COPY or len(self._sums) >= _MOST_LOOKS else None

    @property
    def looks(self) -> Looks:
        if self._looks is None:
            sums = np.array(self._sums)
            means = (sums[:, :-1] / sums[:, -1:]).astype(np.float32)
            views = means[:, -POSE_TERMS - 4 : -POSE_TERMS - 1]
            self._looks = Looks(means[:, : -POSE_TERMS - 4], unit(views), means[:, -POSE_TERMS - 1 : -1], means[:, -1])
        return self._looks

    @property
    def fused(self) -> np.ndarray:
        """The weighted mean embedding and then the mean pose terms, which is all that a score depends on."""
        looks = self.looks
        weights = looks.weights
        return (weights / weights.sum() @ np.hstack([looks.embeddings, looks.poses])).astype(np.float32)

    @property
    def embedding(self) -> np.ndarray:
        """The fused embedding, of unit length."""
        return unit(self.fused[:-POSE_TERMS])

    def shows_several_people(self, calibration: Calibration) -> bool:
        return bool(_too_unlike(self.looks, self.looks, calibration).any())


def clearly_differ(these: Evidence, those: Evidence, calibration: Calibration) -> bool:
    """Whether two sets of frames are too unlike to be one person. That is far more than failing to match."""
    return bool(_too_unlike(these.looks, those.looks, calibration).mean() > 0.5)


def _too_unlike(these: Looks, those: Looks, calibration: Calibration) -> np.ndarray:
    degrees = np.degrees(np.arccos(np.clip(np.minimum.outer(these.views[:, 2], those.views[:, 2]), -1, 1)))
    slack = np.interp(degrees, (15, 35), (1.6, 5))
    floor = np.tanh(math.atanh(calibration.threshold) - slack * calibration.spread)
    return unit(these.embeddings) @ unit(those.embeddings).T < floor


def pose_terms(view: np.ndarray, distance: float | None) -> np.ndarray:
    """Left and right count alike, as the embedding is the same for a face and its mirror image."""
    sideways, up = abs(view[0]), view[1]
    return np.array([sideways, sideways**2, up, up**2, math.log((distance or _USUAL_MM) / _USUAL_MM)])


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
