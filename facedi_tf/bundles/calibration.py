"""Decision thresholds, from the scores that strangers get against each other."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from facedi_tf.errors import FacediError

FALSE_MATCH_RATE = 0.001
_MARGIN = 2  # aim this many times under the rate, since other people and cameras will differ
_FEWEST_PAIRS = 40
_STRANGER_SEARCH_RATE = 0.005


@dataclass(frozen=True)
class Calibration:
    """Impostor cosines are close to normal after Fisher's transform (atanh); `spread` is their deviation."""

    threshold: float
    spread: float
    false_match_rate: float

    @classmethod
    def fit(cls, impostor_scores: np.ndarray, false_match_rate: float = FALSE_MATCH_RATE) -> "Calibration":
        """The stricter of the scores' own quantile and the normal tail, which reaches past the pairs at hand."""
        if not 0 < false_match_rate < 0.5:
            raise FacediError(f"the false-match rate must be between 0 and 0.5, got {false_match_rate}")
        if len(impostor_scores) < _FEWEST_PAIRS:
            raise FacediError(
                f"a threshold needs {_FEWEST_PAIRS} pairs of different people, got {len(impostor_scores)}"
            )
        scores, rate = np.arctanh(np.clip(impostor_scores, -0.999999, 0.999999)), false_match_rate / _MARGIN
        tail = scores.mean() + scores.std() * _deviations(rate)
        return cls(math.tanh(max(tail, np.quantile(scores, 1 - rate))), float(scores.std()), false_match_rate)

    def search_threshold(self, gallery_size: int) -> float:
        """Each stored scan is one more chance of a false match, so a larger gallery needs a higher score."""
        chances = max(1.0, gallery_size * FALSE_MATCH_RATE / _STRANGER_SEARCH_RATE)
        rate = self.false_match_rate / _MARGIN
        return math.tanh(math.atanh(self.threshold) + self.spread * (_deviations(rate / chances) - _deviations(rate)))


def _deviations(rate: float) -> float:
    return -NormalDist().inv_cdf(rate)
