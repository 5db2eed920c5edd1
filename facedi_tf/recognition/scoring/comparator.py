"""The only code that turns likeness into a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np

from facedi_tf.bundles.calibration import HIGHEST_SCORE, Calibration, deviations, fisher, reach
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.evidence import (
    POSE_TERMS,
    Evidence,
    Observation,
    mean_distance,
    mean_view,
    template_of,
    unit,
)
from facedi_tf.recognition.scoring.impostors import Fit, expected_impostors, people_to_fit
from facedi_tf.recognition.scoring.rates import Rate, Rates

RUNNERS_UP = 4
_CROWD_BY_CHANCE = 0.002
_CLEAR_OF_A_CROWD_SPREADS = 3
# As measured on real frames. Genuine scores are given in impostor spreads, above the impostors' centre.
_ALIKE_VIEWS = math.cos(math.radians(20))
_GENUINE_FACING, _GENUINE_CENTRE = (0.7, 1.0), (2.2, 4.2)  # from a head at 45 degrees to a frontal one
_GENUINE_SPREAD = 1.2
_GENUINE_WITHIN_MM = 1300  # beyond this, they fall with the distance


class Verdict(StrEnum):
    SAME = auto()
    DIFFERENT = auto()
    UNSURE = auto()  # never stores and never names


@dataclass(frozen=True)
class Comparison:
    score: float
    threshold: float  # for `same`
    verdict: Verdict

    @property
    def is_same(self) -> bool:
        return self.verdict is Verdict.SAME


class Ranking(NamedTuple):
    rows: np.ndarray  # best first
    scores: np.ndarray
    best: Comparison
    ambiguous: bool  # the best would have been `same`, had others not been nearly as high


class Comparator:
    """Compares templates under a calibration and, if there is one, what a gallery has learned."""

    def __init__(self, calibration: Calibration, fit: Fit | None = None) -> None:
        self.calibration, self.fit = calibration, fit
        self.rates = Rates(calibration.false_match_rate)
        self._impostors = expected_impostors(calibration, fit)

    def compare(self, these: np.ndarray, those: np.ndarray, rate: Rate) -> Comparison:
        return self._judged(float(self.scores(these, those)), these, those, rate)

    def scores(self, probes: np.ndarray, enrolled: np.ndarray) -> np.ndarray:
        adaptation = self.fit.adaptation if self.fit else Adaptation.none(probes.shape[-1] - POSE_TERMS)
        return adaptation.scores(probes, enrolled)

    def threshold(self, rate: Rate) -> float:
        """The score for `same`, between views that are alike."""
        return float(self.thresholds(rate, 1.0))

    def thresholds(self, rate: Rate, overlaps: np.ndarray | float) -> np.ndarray:
        """What a camera adds to everyone is shared only as far as two views overlap."""
        centre, spread, pairs = vars(self._impostors).values()
        return np.tanh(np.minimum(centre, overlaps * centre) + reach(spread, rate.false_match, pairs))

    def rank(self, probe: np.ndarray, shortlist: np.ndarray, people: int, chances: float = 1) -> Ranking:
        """A search among `people`, of whom `shortlist` has at least the best and its `RUNNERS_UP`."""
        scores = self.scores(probe, shortlist)
        rows = np.argsort(-scores, kind="stable")
        scores = scores[rows]
        best = self._judged(float(scores[0]), probe, shortlist[rows[0]], self.rates.search(people, chances))
        if (clear := self._clear_of(scores[1 : 1 + RUNNERS_UP], people)) <= max(best.score, best.threshold):
            return Ranking(rows, scores, best, False)
        return Ranking(rows, scores, Comparison(best.score, clear, Verdict.UNSURE), best.is_same)

    def shows_several_people(self, evidence: Evidence) -> bool:
        """Split the samples around the least alike two, and compare the halves.

        Among many frames, two will be unlike by chance, but the halves of one person still agree.
        """
        samples, rate = evidence.samples, self.rates.in_a_list
        scores = self.scores(samples.rows, samples.rows)
        floors = np.array([self._floor(row, row, rate) for row in samples.rows])
        shortfall = np.minimum.outer(floors, floors) - scores
        one, other = np.unravel_index(shortfall.argmax(), shortfall.shape)
        if shortfall[one, other] <= 0 or one == other:
            return False
        with_one = scores[one] > scores[other]
        return self.compare(samples[with_one].template, samples[~with_one].template, rate).verdict is Verdict.DIFFERENT

    def one_person(self, frames: Sequence[Observation], anchors: Sequence[int]) -> set[int]:
        """The most typical of the `anchors`, and every frame that can be matched to it, directly or by a chain.

        From the nearest pose outward, a frame must match the group so far, or the member that is most like it in pose.
        """
        templates, views = np.array([template_of([frame]) for frame in frames]), np.array([f.view for f in frames])
        first = anchors[int(self.scores(templates[anchors], template_of(frames)).argmax())]
        members, group = [first], Evidence([frames[first]])
        for index in (index for index in np.argsort(-views @ views[first]).tolist() if index != first):
            neighbour = members[int((views[members] @ views[index]).argmax())]
            references = (group.template, templates[neighbour])[: len(members)]
            rate = Rate(self.rates.in_a_list.false_match / len(references))
            if any(self.compare(templates[index], reference, rate).is_same for reference in references):
                members.append(index)
                group.add(frames[index])
        return set(members)

    def _judged(self, score: float, these: np.ndarray, those: np.ndarray, rate: Rate) -> Comparison:
        threshold = float(self.thresholds(rate, overlap(mean_view(these), mean_view(those))))
        if min(score, HIGHEST_SCORE) >= threshold:  # a scan against itself must not pass what nothing should
            return Comparison(score, threshold, Verdict.SAME)
        is_different = score < self._floor(these, those, rate)
        return Comparison(score, threshold, Verdict.DIFFERENT if is_different else Verdict.UNSURE)

    def _floor(self, these: np.ndarray, those: np.ndarray, rate: Rate) -> float:
        """The score for `different`. One person's scores are as low as the poorer of the two views makes them."""
        separation = min(map(_genuine_centre, (these, those))) - _GENUINE_SPREAD * deviations(rate.false_non_match)
        centre = overlap(mean_view(these), mean_view(those)) * self._impostors.centre
        return math.tanh(centre + separation * self._impostors.spread)

    def _clear_of(self, runners_up: np.ndarray, people: int) -> float:
        """The score that stands out, if these are too high for chance: twins, or the few children among adults."""
        needed = -1.0
        for size, score in enumerate(runners_up.tolist(), 1):
            # If `expected` scores lie above a level on average, `size` do so at most expected^size / size! of the time.
            expected = (_CROWD_BY_CHANCE * math.factorial(size)) ** (1 / size)
            if score > self.threshold(Rate(expected / people)):
                crowd = fisher(runners_up[:size]).mean()
                needed = max(needed, math.tanh(crowd + _CLEAR_OF_A_CROWD_SPREADS * self._impostors.spread))
        return needed


def overlap(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """Of two `mean_view`s: 1 if they are alike, and less as they part."""
    return np.minimum(np.vecdot(unit(these), unit(those)) / _ALIKE_VIEWS, 1)


def _genuine_centre(template: np.ndarray) -> float:
    nearness = min(1.0, _GENUINE_WITHIN_MM / mean_distance(template))
    return nearness * float(np.interp(mean_view(template)[2], _GENUINE_FACING, _GENUINE_CENTRE))


def match_all(
    people: Sequence[Evidence], probes: Sequence[Evidence], calibration: Calibration, adapt: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """What a gallery of `people` would answer: each probe's scores (a row), and whom it names (-1 for nobody)."""
    chosen = people_to_fit(np.array([person.frames for person in people]))
    fit = Fit.of([people[index].samples for index in chosen], calibration.spread) if adapt else None
    comparator = Comparator(calibration, fit)
    enrolled, seen = (np.array([one.template for one in side]) for side in (people, probes))
    scores, named = comparator.scores(seen, enrolled), []
    for probe, shortlist in zip(seen, np.argsort(-scores, axis=1)[:, : 1 + RUNNERS_UP], strict=True):
        ranking = comparator.rank(probe, enrolled[shortlist], len(people))
        named.append(shortlist[ranking.rows[0]] if ranking.best.is_same else -1)
    return scores, np.array(named)
