"""How strangers score, and so what score earns a name."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facedi_tf.bundles.calibration import Calibration, reach
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.evidence import Evidence, widening
from facedi_tf.recognition.scoring.trial import HIGHEST_SCORE, Trial, fisher

RUNNERS_UP = 4
_CALIBRATION_PAIRS = 150  # what a calibration is worth, in pairs of a gallery's own people, if they are ordinary
_FEWEST_PAIRS = 8  # and if they are not
_CROWD_BY_CHANCE = 0.002
_CLEAR_OF_A_CROWD_SPREADS = 3


@dataclass(frozen=True)
class Strangers:
    """The scores of different people, after Fisher's transform (atanh)."""

    calibration: Calibration
    centre: float
    spread: float
    pairs: float = math.inf  # how many stand behind the spread

    @classmethod
    def expected(cls, calibration: Calibration) -> Strangers:
        """With no adaptation."""
        return cls(calibration, calibration.centre, calibration.spread)

    def after(self, adaptation: Adaptation, trial: Trial, looks: int) -> Strangers:
        """Weigh this expectation against what a gallery's own people scored, for a probe of so many `looks`."""
        usual = math.tanh(self.centre)
        removed = adaptation.shared * (1 - (1 - adaptation.trust) ** 2)
        left = math.atanh((max(usual, adaptation.shared) - removed) / (1 - removed))
        # The more that these people share, the less they are like those who set the calibration.
        prior_pairs = _FEWEST_PAIRS + _CALIBRATION_PAIRS * (1 - max(0.0, adaptation.shared - max(usual, 0.0))) ** 4
        own = trial.pairs / (trial.pairs + prior_pairs)
        centre = own * max(trial.centre, 0.0) + (1 - own) * left
        measured = trial.spread if looks > 1 else trial.spread_of_one_look
        spread = math.sqrt(own * measured**2 + (1 - own) * self.spread**2)
        return Strangers(self.calibration, centre, max(spread, self.calibration.spread), trial.pairs + prior_pairs)

    def threshold(self, people: int, chances: float = 1, runners_up: Sequence[float] | np.ndarray = ()) -> float:
        """The score that names someone among `people`, for one of `chances` tries that share the stranger rate.

        If the next-best scores are too high for chance, the probe is in a crowd of lookalikes: twins, or the few
        children among adults. The best score must then stand clear of that crowd.
        """
        needed = self._exceeded_by(self.calibration.pair_rate(people) / chances)
        crowd = fisher(runners_up[:RUNNERS_UP])
        for size, score in enumerate(crowd, 1):
            # If `expected` scores lie above a level on average, `size` do so at most expected^size / size! of the time.
            expected = (_CROWD_BY_CHANCE * math.factorial(size)) ** (1 / size)
            if score > self._exceeded_by(expected / people):
                needed = max(needed, crowd[:size].mean() + _CLEAR_OF_A_CROWD_SPREADS * self.spread)
        return math.tanh(needed)

    def _exceeded_by(self, rate: float) -> float:
        return self.centre + reach(self.spread, rate, self.pairs)


def passes(score: float, threshold: float) -> bool:
    """Rounding can take a scan's score against itself to 1, and past a threshold that nothing should pass."""
    return bool(min(score, HIGHEST_SCORE) >= threshold)


def pair_threshold(these: Evidence, those: Evidence, calibration: Calibration) -> float:
    """For the plain cosine of two fused embeddings."""
    if these.frames == those.frames == 1:
        return calibration.threshold
    return math.tanh(math.atanh(calibration.threshold) * float(widening(these.fused) + widening(those.fused)) / 2)
