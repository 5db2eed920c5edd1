"""Who is this?"""

from dataclasses import dataclass, field
from typing import NamedTuple

from facedi_tf.bundles import Calibration
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.gallery.index import Index
from facedi_tf.recognition.gallery.tables import Tables
from facedi_tf.recognition.scoring import Evidence
from facedi_tf.recognition.scoring.strangers import RUNNERS_UP, Strangers, passes


class Candidate(NamedTuple):
    name: str
    score: float


@dataclass(frozen=True)
class Identification:
    name: str | None  # None for a stranger
    score: float | None  # of the best candidate; None if nobody is enrolled
    threshold: float
    candidates: list[Candidate]
    ambiguous: bool = False  # the score would have done, had it not been for others nearly as high
    face: Face | None = field(default=None, repr=False, compare=False)  # of several frames, the fullest view

    def __bool__(self) -> bool:
        """`if gallery.identify(scan):` must not let strangers in."""
        return self.name is not None


@dataclass(frozen=True)
class Search:
    """A gallery's answers, for the length of one transaction."""

    tables: Tables
    index: Index
    calibration: Calibration

    def strangers(self, probe: Evidence | None = None) -> Strangers:
        if not self.tables.state.people:
            return Strangers.expected(self.calibration)
        return self.index.scorer(self.tables).strangers(self.calibration, probe)

    def identify(self, evidence: Evidence, candidates: int = 1 + RUNNERS_UP, chances: float = 1) -> Identification:
        state, strangers = self.tables.state, self.strangers(evidence)
        if state.damaged_scans:
            raise self.tables.damaged_scan(state.damaged_scans[0])
        face = evidence.best if isinstance(evidence.best, Face) else None
        usual = strangers.threshold(state.people, chances)
        if not state.people:
            return Identification(None, None, usual, [], face=face)
        found = self.index.search(self.tables, evidence.fused, max(candidates, 1 + RUNNERS_UP))
        (name, score), ranked = found[0], [Candidate(*row) for row in found[: max(candidates, 0)]]
        threshold = strangers.threshold(state.people, chances, [score for _, score in found[1:]])
        if passes(score, threshold):
            return Identification(name, score, threshold, ranked, face=face)
        return Identification(None, score, threshold, ranked, passes(score, usual), face)

    def score(self, these: Evidence, those: Evidence) -> float:
        return float(self.index.scorer(self.tables).adaptation.scores(these.fused, those.fused))
