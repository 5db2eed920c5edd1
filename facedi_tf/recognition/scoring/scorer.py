"""Everything that scoring learns from a group of enrolled people."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from facedi_tf.bundles import Calibration
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.evidence import POSE_TERMS, Evidence
from facedi_tf.recognition.scoring.strangers import RUNNERS_UP, Strangers, passes
from facedi_tf.recognition.scoring.trial import Trial

MOST_OF_A_KIND = 200  # more people than this add nothing to a fit


@dataclass(frozen=True, eq=False)
class Scorer:
    adaptation: Adaptation
    trial: Trial = Trial()
    people: int = 0  # whom it learned from
    varied_people: int = 0  # those of them with several looks

    @classmethod
    def fit(cls, people: Sequence[Evidence], calibration: Calibration, adapt: bool = True) -> Scorer:
        looks = [person.looks for person in people]
        if not adapt or len(looks) < 2:
            return cls(Adaptation.none(len(looks[0].fused) - POSE_TERMS))
        trial, varied = Trial.run(looks, calibration.spread), sum(person.variety > 0 for person in looks)
        return cls(Adaptation.fit(looks), trial, len(looks), varied)

    def strangers(self, calibration: Calibration, probe: Evidence | None = None) -> Strangers:
        """Those who are seen as fully as `probe` is, or else in one frame."""
        expected, looks = Strangers.expected(calibration), len(probe.looks.rows) if probe else 1
        return expected.after(self.adaptation, self.trial, looks) if self.people else expected


def teachers(frame_counts: np.ndarray) -> np.ndarray:
    """The people to fit on: an even sample of everyone, and one of those with several frames."""
    groups = np.arange(len(frame_counts)), np.flatnonzero(frame_counts > 1)
    spaced = (np.linspace(0, len(group) - 1, min(len(group), MOST_OF_A_KIND)).round().astype(int) for group in groups)
    return np.union1d(*(group[places] for group, places in zip(groups, spaced, strict=True)))


def match_all(
    people: Sequence[Evidence], probes: Sequence[Evidence], calibration: Calibration, adapt: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """What a gallery of `people` would answer: each probe's scores (a row), and whom it names (-1 for nobody)."""
    chosen = teachers(np.array([person.frames for person in people]))
    scorer = Scorer.fit([people[index] for index in chosen], calibration, adapt)
    enrolled, seen = (np.array([one.fused for one in side]) for side in (people, probes))
    scores = scorer.adaptation.scores(seen, enrolled)
    best = -np.sort(-scores, axis=1)[:, : 1 + RUNNERS_UP]
    named = [
        passes(row[0], scorer.strangers(calibration, probe).threshold(len(people), runners_up=row[1:]))
        for probe, row in zip(probes, best, strict=True)
    ]
    return scores, np.where(named, scores.argmax(1), -1)
