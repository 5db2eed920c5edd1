"""Decision thresholds, from the scores that strangers get against each other."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from facedi_tf.errors import FacediError

FALSE_MATCH_RATE = 0.001
_MARGIN = 2  # aim this many times under the rate, since other people and cameras will differ
_FEWEST_PAIRS = 40
_CHANCES_IN_A_SEARCH = 5  # a search of any size may name this many times the false-match rate
_LEAST_RATE = 1e-12


@dataclass(frozen=True)
class Calibration:
    """Impostor cosines are close to normal after Fisher's transform (atanh); `spread` is their deviation."""

    threshold: float
    spread: float
    false_match_rate: float

    @classmethod
    def fit(cls, impostor_scores: np.ndarray, false_match_rate: float = FALSE_MATCH_RATE) -> Calibration:
        """The stricter of the scores' own quantile and the normal tail, which reaches past the pairs at hand."""
        check_rate(false_match_rate)
        if len(impostor_scores) < _FEWEST_PAIRS:
            raise FacediError(
                f"a threshold needs {_FEWEST_PAIRS} pairs of different people, got {len(impostor_scores)}"
            )
        scores, rate = np.arctanh(np.clip(impostor_scores, -0.999999, 0.999999)), false_match_rate / _MARGIN
        tail = scores.mean() + scores.std() * _deviations(rate)
        return cls(math.tanh(max(tail, np.quantile(scores, 1 - rate))), float(scores.std()), false_match_rate)

    @property
    def centre(self) -> float:
        """The mean of the impostor scores that the threshold implies, after Fisher's transform."""
        return math.atanh(self.threshold) - reach(self.spread, self.pair_rate(1))

    @property
    def stranger_rate(self) -> float:
        """The share of strangers that a search may name, however many people are enrolled."""
        return min(1.0, _CHANCES_IN_A_SEARCH * self.false_match_rate)

    def pair_rate(self, people: int) -> float:
        """The false-match rate to aim at against each of this many people."""
        return self.false_match_rate / _MARGIN / max(1.0, people / _CHANCES_IN_A_SEARCH)

    def search_threshold(self, gallery_size: int) -> float:
        """Each person is one more chance of a false match, so a larger gallery needs a higher score."""
        return math.tanh(self.centre + reach(self.spread, self.pair_rate(gallery_size)))

    def at_rate(self, false_match_rate: float) -> Calibration:
        """The same impostor scores, cut at another rate."""
        if false_match_rate == self.false_match_rate:
            return self
        check_rate(false_match_rate)
        threshold = math.tanh(self.centre + reach(self.spread, false_match_rate / _MARGIN))
        return Calibration(threshold, self.spread, false_match_rate)

    def check(self, source: object) -> None:
        """Refuse numbers that `fit` cannot have given. Strangers' scores never average much below zero."""
        try:
            mean = math.atanh(self.threshold) - self.spread * _deviations(self.false_match_rate / _MARGIN)
            possible = 0 < self.false_match_rate < 0.5 and self.spread > 0 and mean > -self.spread
        except TypeError, ValueError:
            possible = False
        if not possible:
            raise FacediError(f"{source}: the threshold is damaged ({self}); restore the file, or calibrate again")


def reach(spread: float, rate: float, pairs: float = math.inf) -> float:
    """How far above their mean a share `rate` of impostor scores lie, after Fisher's transform.

    A cosine between random directions follows Student's t, whose tail is longer than the normal one; that matters
    in a large gallery. So does a score whose spread is known from only so many `pairs`. Both use this approximation:
    t = sqrt(n (exp(z^2 (n - 1.5) / (n - 1)^2) - 1)) for n degrees of freedom.
    """
    squared = _deviations(rate) ** 2
    if pairs < math.inf:
        squared = pairs * math.expm1(squared * (pairs - 1.5) / (pairs - 1) ** 2)
    return math.asinh(math.sqrt(math.expm1(min(squared * spread**2 / (1 + spread**2 / 2), 30))))


def check_rate(false_match_rate: float) -> None:
    if not _LEAST_RATE <= false_match_rate < 0.5:
        raise FacediError(f"the false-match rate must be between {_LEAST_RATE} and 0.5, got {false_match_rate}")


def _deviations(rate: float) -> float:
    return -NormalDist().inv_cdf(rate)
