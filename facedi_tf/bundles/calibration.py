"""Decision thresholds, from the scores that different people get against each other."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from facedi_tf.errors import FacediError

FALSE_MATCH_RATE = 0.001
MARGIN = 2  # a bundle's threshold aims this many times under its rate, since other people and cameras will differ
HIGHEST_SCORE = 0.999999
_FEWEST_PAIRS = 40
_LEAST_RATE, _MOST_RATE = 1e-12, 0.5


@dataclass(frozen=True)
class Calibration:
    """Impostor cosines are close to normal after Fisher's transform; `spread` is their deviation."""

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
        scores, rate = fisher(impostor_scores), false_match_rate / MARGIN
        tail = scores.mean() + scores.std() * deviations(rate)
        return cls(math.tanh(max(tail, np.quantile(scores, 1 - rate))), float(scores.std()), false_match_rate)

    @property
    def centre(self) -> float:
        """The mean of the impostor scores that the threshold implies, after Fisher's transform."""
        return math.atanh(self.threshold) - reach(self.spread, self.false_match_rate / MARGIN)

    def at_rate(self, false_match_rate: float) -> Calibration:
        """The same impostor scores, cut at another rate."""
        if false_match_rate == self.false_match_rate:
            return self
        check_rate(false_match_rate)
        threshold = math.tanh(self.centre + reach(self.spread, false_match_rate / MARGIN))
        return Calibration(threshold, self.spread, false_match_rate)

    def check(self, source: object) -> None:
        """Refuse numbers that `fit` cannot have given. Impostors' scores never average much below zero."""
        try:
            check_rate(self.false_match_rate)
            mean = math.atanh(self.threshold) - self.spread * deviations(self.false_match_rate / MARGIN)
            possible = self.spread > 0 and mean > -self.spread
        except FacediError, TypeError, ValueError:
            possible = False
        if not possible:
            raise FacediError(f"{source}: the threshold is damaged ({self}); restore the file, or calibrate again")


def check_rate(false_match_rate: float) -> None:
    if not _LEAST_RATE <= false_match_rate < _MOST_RATE:
        raise FacediError(
            f"the false-match rate must be between {_LEAST_RATE} and {_MOST_RATE}, got {false_match_rate}"
        )


def fisher(cosines: np.ndarray) -> np.ndarray:
    return np.arctanh(np.minimum(np.maximum(cosines, -HIGHEST_SCORE), HIGHEST_SCORE))


def deviations(rate: float) -> float:
    """How far above their mean a share `rate` of normal values lie."""
    return -float(special.ndtri(rate))


@lru_cache
def reach(spread: float, rate: float, pairs: float = math.inf) -> float:
    """How far above their mean a share `rate` of impostor scores lie, after Fisher's transform.

    A cosine between random directions follows Student's t, whose tail is longer than the normal one; that matters
    in a large gallery. So does a score whose spread is known from only so many `pairs`.
    """
    if pairs < math.inf:
        rate = max(float(special.ndtr(special.stdtrit(pairs, rate))), 1e-200)
    freedom = 1 + 1 / spread**2
    return math.asinh(-special.stdtrit(freedom, rate) / math.sqrt(freedom))
