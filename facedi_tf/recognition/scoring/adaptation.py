"""Learning, from the people who enrol, what their camera adds to everyone's embedding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from facedi_tf.bundles.calibration import fisher
from facedi_tf.recognition.scoring.evidence import POSE_TERMS, Samples, unit, widening

_RIDGE = 0.5
_LEAST_SHRINKAGE, _SHRINKAGE_PEOPLE = 0.2, 10  # in units of a typical direction's variance
_MOST_TRUST = 0.97  # or a gallery of one face under several names would be left with nothing
_SHARE_LEFT = 0.1  # of what everyone shares; a poor frame has less of it, and so scores lower
_MOST_DIRECTIONS = 64
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class Adaptation:
    """Take away what the pose adds, then play down what varies within a person, and what everyone shares."""

    slopes: np.ndarray  # (POSE_TERMS, D)
    poses: np.ndarray  # (3, POSE_TERMS): the usual pose, and the least and most, past which slopes are not trusted
    directions: np.ndarray  # (K, D)
    gauges: np.ndarray  # (K, D): an embedding's dot product with each is how much of that direction to take away
    trust: float = 0  # that the people's mean is not their own faces; this much of its direction is taken away
    shared: float = 0  # the share of an embedding that everyone has in common

    @property
    def width(self) -> int:
        return self.slopes.shape[1]

    def adapted(self, templates: np.ndarray) -> np.ndarray:
        """Unit vectors, from a template or rows of them."""
        usual, least, most = self.poses
        poses = np.minimum(np.maximum(templates[..., -POSE_TERMS:], least), most) - usual
        levelled = templates[..., :-POSE_TERMS] - poses @ self.slopes
        return unit(levelled - levelled @ self.gauges.T @ self.directions)

    def scores(self, probes: np.ndarray, enrolled: np.ndarray) -> np.ndarray:
        """Each probe's cosine with each enrolled template, lowered where fusing would draw more impostors."""
        cosines = self.adapted(probes) @ self.adapted(enrolled).T
        return np.tanh(fisher(cosines) / np.multiply.outer(widening(probes), widening(enrolled)))

    @classmethod
    @cache
    def none(cls, width: int) -> Adaptation:
        no_directions = np.zeros((0, width), "f4")
        return cls(np.zeros((POSE_TERMS, width), "f4"), np.zeros((3, POSE_TERMS), "f4"), no_directions, no_directions)

    @classmethod
    def fit(cls, people: Sequence[Samples]) -> Adaptation:
        templates = np.array([person.template for person in people], float)
        embeddings, poses = templates[:, :-POSE_TERMS], templates[:, -POSE_TERMS:]
        if len(people) < 2:  # one person cannot tell their own face from their camera
            return cls.none(embeddings.shape[1])
        slopes, directions, gauges = _within_people([one for one in people if one.variety], embeddings.shape[1])
        levelled = embeddings - (poses - poses.mean(0)) @ slopes

        # James and Stein's rule: the mean of a few people is partly their own faces, and that part must stay.
        mean = levelled.mean(0)
        by_chance = levelled.var(0, ddof=1).sum() / len(people)
        trust = float(np.clip(1 - by_chance / (mean @ mean + _TINY), 0, _MOST_TRUST))
        shared = float(trust * (mean @ mean) / np.square(levelled).sum(1).mean())
        excess = 1 - math.sqrt(_SHARE_LEFT / (1 - _SHARE_LEFT) * (1 - shared) / max(shared, _SHARE_LEFT))
        trust = min(trust, excess)  # taking away more would leave under `_SHARE_LEFT`
        # The mean's direction is shrunk. Subtracting the mean would add its opposite to a probe that lacks it,
        # as one from another camera does.
        common = unit(mean - gauges @ mean @ directions)
        gauges = np.vstack([gauges, trust * (common - directions @ common @ gauges)])
        directions = np.vstack([directions, common])

        seen = np.vstack([person.rows[:, -POSE_TERMS:] for person in people])
        known = np.array([poses.mean(0), seen.min(0), seen.max(0)], "f4")
        return cls(slopes.astype("f4"), known, directions.astype("f4"), gauges.astype("f4"), trust, shared)


def _within_people(people: Sequence[Samples], width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The slopes, and the directions and gauges that whiten what is left, from each person's own samples."""
    if not people:
        return np.zeros((POSE_TERMS, width)), np.zeros((0, width)), np.zeros((0, width))
    deviations = np.vstack([person.deviations for person in people]).astype(float)
    errors, poses = deviations[:, :width], deviations[:, width:]
    slopes = np.linalg.solve(poses.T @ poses + _RIDGE * np.eye(POSE_TERMS), poses.T @ errors)
    shrinkage = _LEAST_SHRINKAGE + _SHRINKAGE_PEOPLE / sum(person.variety for person in people)
    return slopes, *whitening(errors - poses @ slopes, shrinkage)


def whitening(errors: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """Directions and gauges, such that `x - x @ gauges.T @ directions` plays down what varies among `errors`' rows.

    `shrinkage` is added to each variance first, in units of a typical direction's.
    """
    variances, directions = _principal(errors)
    typical = np.square(variances).sum() / (variances.sum() + _TINY) + _TINY  # unmoved by unused dimensions
    damping = 1 - 1 / np.sqrt(1 + variances / (typical * shrinkage))
    return directions, damping[:, None] * directions


def _principal(errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest variances and their directions. A CABNet has more dimensions than a gallery has samples."""
    wide = len(errors) < errors.shape[1]
    variances, vectors = np.linalg.eigh(errors @ errors.T if wide else errors.T @ errors)
    variances, vectors = np.maximum(variances[-_MOST_DIRECTIONS:], 0), vectors.T[-_MOST_DIRECTIONS:]
    return variances, unit(vectors @ errors) if wide else vectors
