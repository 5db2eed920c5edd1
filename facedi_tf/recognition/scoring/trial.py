"""Trying an adaptation on people whom it has not met."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from facedi_tf.bundles.calibration import reach
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.evidence import Looks

HIGHEST_SCORE = 0.9999
_FOLDS = 8
_PAIRS_A_PERSON = 15  # pairs share people, so many of them are worth less than their number
_LOOKALIKE_SPREADS = 4.5
_TAIL_SCORES, _WIDEST_TAIL = 20, 0.05  # the fewest scores that show a tail's height, and the most that are a tail
_MAD_TO_DEVIATION = 1.4826
_FEWEST_OWN_PEOPLE = 3
_PERCENTILES = np.arange(2.5, 100, 5)


@dataclass(frozen=True)
class Trial:
    """Each person's scores, under an adaptation that was fitted without them."""

    centre: float = 0  # of their scores against other people, after Fisher's transform
    spread: float = 0  # when all of a person's looks are the probe
    spread_of_one_look: float = 0  # when their best look is
    pairs: float = 0  # what those scores are worth, in independent pairs
    own_scores: Sequence[float] = ()  # percentiles for one look against the same person's other looks

    @classmethod
    def run(cls, people: Sequence[Looks], usual_spread: float) -> Trial:
        fused, folds = np.array([person.fused for person in people]), np.arange(len(people)) % _FOLDS
        probes = np.array([fused, [person.rows[person.qualities.argmax()] for person in people]])
        others, own = [], []
        for fold in range(folds.max() + 1):
            adaptation = Adaptation.fit([person for person, of in zip(people, folds, strict=True) if of != fold])
            others.append(adaptation.scores(probes[:, folds == fold], fused[folds != fold]).reshape(len(probes), -1))
            varied = (person for person in people[fold::_FOLDS] if person.variety)
            own += [_own_scores(adaptation, person) for person in varied]
        of_all, of_one = (_without_lookalikes(fisher(scores), usual_spread) for scores in np.hstack(others))
        trial = cls(
            centre=float(max(of_all.mean(), of_one.mean())),
            spread=max(_spread(of_all), _spread(of_one)),
            spread_of_one_look=_spread(of_one),
            pairs=len(people) * min((len(people) - 1) / 2, _PAIRS_A_PERSON),
        )
        if len(own) < _FEWEST_OWN_PEOPLE:
            return trial
        return replace(trial, own_scores=np.percentile(np.concatenate(own), _PERCENTILES).tolist())


def fisher(scores: Sequence[float] | np.ndarray) -> np.ndarray:
    return np.arctanh(np.clip(np.asarray(scores, float), -HIGHEST_SCORE, HIGHEST_SCORE))


def _own_scores(adaptation: Adaptation, person: Looks) -> np.ndarray:
    """The same number for everyone, however many looks they have."""
    scores = np.sort(adaptation.scores(person.rows, person.without_each).diagonal())
    return scores[(_PERCENTILES / 100 * len(scores)).astype(int)]


def _without_lookalikes(scores: np.ndarray, usual_spread: float) -> np.ndarray:
    """One face under two names must not lock everyone out. A search guards such pairs by its runners-up."""
    middle = np.median(scores)
    spread = max(usual_spread, _MAD_TO_DEVIATION * np.median(np.abs(scores - middle)))
    return scores[scores < middle + _LOOKALIKE_SPREADS * spread]


def _spread(scores: np.ndarray) -> float:
    """Their deviation, or more if that would not put the highest where they are, as in a mixed gallery."""
    rate, spread = _TAIL_SCORES / len(scores), float(scores.std()) + 1e-6
    if rate > _WIDEST_TAIL:
        return spread
    return spread * max(1.0, float(np.quantile(scores, 1 - rate) - scores.mean()) / reach(spread, rate))
