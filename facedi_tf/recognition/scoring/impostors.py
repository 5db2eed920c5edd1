"""How impostors score: as a bundle's calibration expects, and as a gallery's own people show."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facedi_tf.bundles.calibration import Calibration, fisher, reach
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.evidence import Samples

_MOST_OF_A_KIND = 200  # more people than this add nothing to a fit
_FOLDS = 8
_PAIRS_A_PERSON = 15  # pairs share people, so many of them are worth less than their number
_CALIBRATION_PAIRS = 150  # what a calibration is worth, in pairs of a gallery's own people, if they are ordinary
_FEWEST_PAIRS = 8  # and if they are not
_NARROWING = 0.1  # of the calibration's spread, by an adaptation to people who all have several samples
_LOOKALIKE_SPREADS = 4.5
_TAIL_SCORES, _WIDEST_TAIL = 40, 0.02  # the fewest scores that show a tail's height, and the most that are a tail
_MAD_TO_DEVIATION = 1.4826
_FEWEST_GENUINE_PEOPLE = 3
_PERCENTILES = np.arange(2.5, 100, 5)


@dataclass(frozen=True)
class Impostors:
    """The scores of different people, after Fisher's transform."""

    centre: float = 0
    spread: float = 0
    pairs: float = 0  # how many independent pairs stand behind the spread


@dataclass(frozen=True, eq=False)
class Fit:
    """All that is learned from a gallery's people. Each is scored by an adaptation that was fitted without them."""

    adaptation: Adaptation
    impostors: Impostors = Impostors()
    genuine_scores: Sequence[float] = ()  # percentiles, for one sample against the same person's others
    people: int = 0
    varied_people: int = 0  # those with several samples

    @classmethod
    def of(cls, people: Sequence[Samples], usual_spread: float) -> Fit:
        if len(people) < 2:
            return cls(Adaptation.fit(people))
        templates, folds = np.array([person.template for person in people]), np.arange(len(people)) % _FOLDS
        probes = np.array([templates, [person.rows[person.qualities.argmax()] for person in people]])
        others, genuine = [], []
        for fold in range(folds.max() + 1):
            adaptation = Adaptation.fit([person for person, of in zip(people, folds, strict=True) if of != fold])
            others.append(adaptation.scores(probes[:, folds == fold], templates[folds != fold]).ravel())
            genuine += [_genuine_scores(adaptation, person) for person in people[fold::_FOLDS] if person.variety]
        scores = _without_lookalikes(fisher(np.concatenate(others)), usual_spread)
        pairs = len(people) * min((len(people) - 1) / 2, _PAIRS_A_PERSON)
        impostors = Impostors(float(scores.mean()), _spread(scores), pairs)
        percentiles = np.percentile(genuine, _PERCENTILES).tolist() if len(genuine) >= _FEWEST_GENUINE_PEOPLE else ()
        return cls(Adaptation.fit(people), impostors, percentiles, len(people), len(genuine))


def expected_impostors(calibration: Calibration, fit: Fit | None) -> Impostors:
    """The calibration's, weighed against what the gallery's own people scored."""
    if fit is None or not fit.people:
        return Impostors(calibration.centre, calibration.spread, math.inf)
    usual, shared, measured = math.tanh(calibration.centre), fit.adaptation.shared, fit.impostors
    removed = shared * (1 - (1 - fit.adaptation.trust) ** 2)
    left = math.atanh((max(usual, shared) - removed) / (1 - removed))
    # The more that these people share, the less they are like those who set the calibration.
    prior_pairs = _FEWEST_PAIRS + _CALIBRATION_PAIRS * (1 - max(0.0, shared - max(usual, 0.0))) ** 4
    own = measured.pairs / (measured.pairs + prior_pairs)
    centre = own * max(measured.centre, 0.0) + (1 - own) * left
    usual_spread = calibration.spread * (1 - _NARROWING * fit.varied_people / max(fit.people, _FOLDS))
    spread = math.sqrt(own * measured.spread**2 + (1 - own) * usual_spread**2)
    return Impostors(centre, max(spread, usual_spread), measured.pairs + prior_pairs)


def people_to_fit(frame_counts: np.ndarray) -> np.ndarray:
    """An even sample of everyone, and one of those with several frames."""
    groups = np.arange(len(frame_counts)), np.flatnonzero(frame_counts > 1)
    spaced = (np.linspace(0, len(group) - 1, min(len(group), _MOST_OF_A_KIND)).round().astype(int) for group in groups)
    return np.union1d(*(group[places] for group, places in zip(groups, spaced, strict=True)))


def _genuine_scores(adaptation: Adaptation, person: Samples) -> np.ndarray:
    """The same number for everyone, however many samples they have."""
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
