"""Scores and thresholds for a group of enrolled people."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facedi_tf.bundles import Calibration
from facedi_tf.recognition.scoring.evidence import POSE_TERMS, Evidence, unit


@dataclass(frozen=True, eq=False)
class Scorer:
    calibration: Calibration

    @classmethod
    def fit(cls, people: Sequence[Evidence], calibration: Calibration, adapt: bool = True) -> "Scorer":
        return cls(calibration)

    def templates(self, fused: np.ndarray) -> np.ndarray:
        """Unit vectors whose dot products are the scores, from `Evidence.fused` or rows of them."""
        return unit(fused[..., :-POSE_TERMS])

    def threshold(self, people: int, chances: float = 1) -> float:
        return self.calibration.search_threshold(math.ceil(max(people, 5) * chances) if chances > 1 else people)


def match_all(
    people: Sequence[Evidence], probes: Sequence[Evidence], calibration: Calibration, adapt: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """What a gallery of `people` would answer: each probe's scores (a row), and whom it names (-1 for nobody)."""
    scorer = Scorer.fit(people, calibration, adapt)
    enrolled, seen = (scorer.templates(np.array([each.fused for each in side])) for side in (people, probes))
    scores = seen @ enrolled.T
    return scores, np.where(scores.max(1) >= scorer.threshold(len(people)), scores.argmax(1), -1)
