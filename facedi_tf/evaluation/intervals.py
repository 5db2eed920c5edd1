"""95% intervals over people, since one person's probes succeed and fail together.

People are reweighted at random (Rubin's Bayesian bootstrap). Half an imagined person joins them, who always fails
when the lower end is sought and always succeeds for the upper. So a perfect score still has an interval: with one
probe each, this is Jeffreys's on that side.
"""

from typing import NamedTuple

import numpy as np

from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.scores import Scores

_DRAWS = 2000
_IMAGINED_PEOPLE = 0.5
_THRESHOLDS = 200  # of each spacing, linear and logarithmic, along the ROC


class Draws(NamedTuple):
    """A figure under each weighting. Methods on one split get the same weights, so their draws are paired."""

    low: np.ndarray
    high: np.ndarray

    @property
    def interval(self) -> list[float]:
        return [float(np.percentile(self.low, 2.5)), float(np.percentile(self.high, 97.5))]

    def minus(self, other: Draws) -> Draws:
        return Draws(self.low - other.high, self.high - other.low)


def resample(scores: Scores) -> dict[str, Draws]:
    thresholds = _thresholds(metrics.roc(scores.genuine, scores.impostor))
    rank, levels = metrics.ranks(scores), np.concatenate([[-np.inf], thresholds])
    _, person_of = np.unique(scores.probe_subjects, return_inverse=True)
    people = np.split(np.argsort(person_of, kind="stable"), np.cumsum(np.bincount(person_of))[:-1])
    rng = np.random.default_rng(0)
    weights, imagined = rng.exponential(size=(_DRAWS, len(people))), rng.gamma(_IMAGINED_PEOPLE, size=(_DRAWS, 1))

    def accepted(pairs: np.ndarray) -> np.ndarray:
        return np.array([metrics.accepted(np.sort(scores.matrix[rows][pairs[rows]]), levels) for rows in people])

    def shares(counts: np.ndarray, added: np.ndarray) -> Draws:
        """`counts` has a row for each person: their trials, and then their successes under each condition."""
        totals, added = weights @ counts, added * counts[:, 0].sum() / max(np.count_nonzero(counts[:, 0]), 1)
        trials = np.maximum(totals[:, :1] + added, 1e-12)
        return Draws(totals[:, 1:] / trials, (totals[:, 1:] + added) / trials)

    hits = shares(np.array([[np.sum(~np.isnan(rank[rows])), np.sum(rank[rows] == 1)] for rows in people]), imagined)
    false_accepts = shares(accepted(scores.is_impostor), 0 * imagined).low
    worse, better = (metrics.Roc(thresholds, false_accepts, true) for true in shares(accepted(scores.same), imagined))
    return {
        "rank_1": Draws(hits.low[:, 0], hits.high[:, 0]),
        "eer": Draws(metrics.equal_error_rate(better), metrics.equal_error_rate(worse)),
    } | {
        f"tar_at_far_{rate}": Draws(metrics.true_accept_rate(worse, rate), metrics.true_accept_rate(better, rate))
        for rate in metrics.FALSE_ACCEPT_RATES
    }


def _thresholds(curve: metrics.Roc) -> np.ndarray:
    """Spread over both error rates, so that the curve is followed even where the two kinds of pair do not overlap."""
    wanted = np.concatenate([np.geomspace(1e-5, 1, _THRESHOLDS), np.linspace(0, 1, _THRESHOLDS)])
    by_false = curve.thresholds[::-1][np.searchsorted(curve.false_accepts[::-1], wanted, "right") - 1]
    by_true = curve.thresholds[::-1][np.searchsorted(curve.true_accepts[::-1], wanted[_THRESHOLDS:], "right") - 1]
    return np.unique(np.concatenate([by_false, by_true]))
