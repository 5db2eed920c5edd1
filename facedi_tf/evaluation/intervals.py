"""Intervals over people, since one person's scans succeed and fail together.

People are reweighted at random (Rubin's Bayesian bootstrap). Half an imagined person joins them, who always fails
when the lower end is sought and always succeeds for the upper. So a perfect score still has an interval: with one
probe each, this is Jeffreys's on that side.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.scores import Scores, Trials, grouped

_ERROR_RATE = 0.05
_DRAWS = 2000
_IMAGINED_PEOPLE = 0.5
_THRESHOLDS = 200  # of each spacing, linear and logarithmic, along the ROC


class Draws(NamedTuple):
    """A figure under each weighting. Methods on one split get the same weights, so their draws are paired."""

    low: np.ndarray
    high: np.ndarray
    people: int  # whom the figure rests on

    @property
    def interval(self) -> list[float]:
        return [float(np.quantile(self.low, _ERROR_RATE / 2)), float(np.quantile(self.high, 1 - _ERROR_RATE / 2))]

    def minus(self, other: Draws, comparisons: int = 1) -> list[float]:
        """The difference's interval, so wide that all of `comparisons` such intervals hold together (Bonferroni).

        That is further into the tails than the draws reach, so it takes their deviation and Student's t.
        """
        low, high = self.low - other.high, self.high - other.low
        reach = stdtrit(max(self.people - 1, 1), 1 - _ERROR_RATE / 2 / comparisons)
        return np.clip([low.mean() - reach * low.std(), high.mean() + reach * high.std()], -1, 1).tolist()


class _Weightings:
    def __init__(self, people: int) -> None:
        rng = np.random.default_rng(0)
        self._weights = rng.standard_exponential((_DRAWS, people), np.float32)
        self._imagined = rng.gamma(_IMAGINED_PEOPLE, size=(_DRAWS, 1))

    def shares(self, counts: np.ndarray, imagined: bool = True) -> Draws:
        """`counts` has a row for each person: their trials, and then their successes under each condition."""
        totals, people = (self._weights @ counts.astype(np.float32)).astype(float), np.count_nonzero(counts[:, 0])
        added = imagined * self._imagined * counts[:, 0].sum() / max(people, 1)
        trials = np.maximum(totals[:, :1] + added, 1e-12)
        return Draws(totals[:, 1:] / trials, (totals[:, 1:] + added) / trials, int(people))

    def share(self, trials: np.ndarray, successes: np.ndarray) -> Draws:
        low, high, people = self.shares(np.column_stack([trials, successes]))
        return Draws(low[:, 0].clip(0, 1), high[:, 0].clip(0, 1), people)

    def curves(
        self, genuine: list[np.ndarray], impostor: list[np.ndarray], whole: metrics.Roc, people_in_a_pair: int
    ) -> tuple[metrics.Roc, metrics.Roc, int]:
        """The worse ROC and the better one, from each person's scores; and how many people have genuine ones."""
        thresholds = _thresholds(whole)
        levels = np.concatenate([[-np.inf], thresholds])
        true, false = (np.array([metrics.accepted(np.sort(s), levels) for s in side]) for side in (genuine, impostor))
        # A pair weighs the product of its people's weights, so to first order each of them moves the rate in turn.
        unweighted = np.maximum(false[:, 1:].sum(0) / max(false[:, 0].sum(), 1), 1e-12)
        change = self.shares(false, imagined=False).low / unweighted
        false_accepts = np.minimum(unweighted * change**people_in_a_pair, 1)
        low, high, people = self.shares(true)
        return metrics.Roc(thresholds, false_accepts, low), metrics.Roc(thresholds, false_accepts, high), people


def resample(scores: Trials) -> dict[str, Draws]:
    weightings = _Weightings(scores.people)
    draws = _identification(scores, weightings) if isinstance(scores, Scores) else {}
    if pairs := scores.verification:
        genuine, impostor = pairs.of_each_person(pairs.same), pairs.of_each_person(pairs.is_impostor)
        whole = metrics.roc(pairs.genuine, pairs.impostor)
        worse, better, people = weightings.curves(genuine, impostor, whole, people_in_a_pair=2)
        draws["eer"] = Draws(metrics.equal_error_rate(better), metrics.equal_error_rate(worse), people)
        for rate in metrics.FALSE_ACCEPT_RATES:
            low, high = (metrics.true_accept_rate(curve, rate) for curve in (worse, better))
            draws[f"tar_at_far_{rate}"] = Draws(low, high, people)
    return draws


def of_accuracy(scores: Trials, is_right: np.ndarray) -> Draws:
    """A genuine pair moves the figure with its one person's weight, and an impostor pair with each of its two."""
    (first, second), accuracy, count = scores.persons, is_right.mean(), partial(np.bincount, minlength=scores.people)
    trials, excess = (count(first) + count(second)) / 2, is_right - accuracy
    influence = count(first, excess) + count(second, excess * ~scores.same)
    return _Weightings(scores.people).share(trials, trials * (accuracy - influence.sum() / len(first)) + influence)


def _identification(scores: Scores, weightings: _Weightings) -> dict[str, Draws]:
    searches, persons = metrics.searches(scores), scores.persons[0]

    def of_each_person(values: np.ndarray, chosen: np.ndarray) -> list[np.ndarray]:
        return grouped(values[chosen], persons[chosen], scores.people)

    is_first = searches.is_mated & (searches.best > -np.inf)
    trials, successes = (np.bincount(persons, chosen, scores.people) for chosen in (searches.is_mated, is_first))
    draws = {"rank_1": weightings.share(trials, successes)}
    if whole := metrics.open_set_curve(scores):
        mated, non_mated = (of_each_person(searches.best, each) for each in (searches.is_mated, searches.is_non_mated))
        worse, better, people = weightings.curves(mated, non_mated, whole, people_in_a_pair=1)
        for rate in metrics.OPEN_SET_RATES:
            low, high = (1 - metrics.true_accept_rate(curve, rate) for curve in (better, worse))
            draws[f"fnir_at_fpir_{rate}"] = Draws(low, high, people)
    return draws


def _thresholds(curve: metrics.Roc) -> np.ndarray:
    """Spread over both error rates, so that the curve is followed even where the two kinds of pair do not overlap."""
    wanted = np.concatenate([np.geomspace(1e-5, 1, _THRESHOLDS), np.linspace(0, 1, _THRESHOLDS)])
    by_false = curve.thresholds[::-1][np.searchsorted(curve.false_accepts[::-1], wanted, "right") - 1]
    by_true = curve.thresholds[::-1][np.searchsorted(curve.true_accepts[::-1], wanted[_THRESHOLDS:], "right") - 1]
    return np.unique(np.concatenate([by_false, by_true]))
