"""Finding the best scores among any number of people.

A search is as slow as the memory that it reads. So everyone's template is kept in single bytes, which only pick a
shortlist; the scores are then worked out in full.
"""

import itertools

import numkong
import numpy as np

from facedi_tf.bundles import Calibration
from facedi_tf.errors import ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.gallery.results import Candidate, Identification, Status
from facedi_tf.recognition.gallery.tables import Tables
from facedi_tf.recognition.scoring import Comparator, Comparison, Evidence
from facedi_tf.recognition.scoring.adaptation import Adaptation
from facedi_tf.recognition.scoring.comparator import RUNNERS_UP
from facedi_tf.recognition.scoring.evidence import widening
from facedi_tf.recognition.scoring.impostors import Fit

_BLOCK_BYTES = 1 << 16
_STEPS = 127
_ROUNDING_MARGIN = 0.03  # over six deviations of what rounding does to the difference between two scores
_MOST_TIES = 1000
_GROUP = 256
_BLOCKS_A_SHARD = 32
_FIRST_MODEL = "7f816c65962d918608c67f73ffa142e0535fd1c09a33163f8117c26c856a942e"
_WHY_UPGRADE = (
    "it has the first model, on which people who share an oddity (a small head, a camera's error) look alike; "
    "adapting covers that only when most of the gallery shares it"
)


class Search:
    """A gallery's answers, for the length of one transaction."""

    def __init__(self, tables: Tables, index: Index, calibration: Calibration) -> None:
        self.tables, self._index, self._calibration = tables, index, calibration

    @property
    def comparator(self) -> Comparator:
        return Comparator(self._calibration, self._index.fit(self.tables) if self.tables.state.people else None)

    def identify(self, evidence: Evidence, candidates: int = 1 + RUNNERS_UP, chances: float = 1) -> Identification:
        probe, people, comparator = self._probe(evidence), self.tables.state.people, self.comparator
        face = evidence.best if isinstance(evidence.best, Face) else None
        if not people:
            return Identification(None, None, comparator.threshold(comparator.rates.search(0, chances)), [], face=face)
        keys, templates = self.tables.templates(
            self._index.shortlist(self.tables, probe, max(candidates, 1 + RUNNERS_UP))
        )
        rows, scores, best, ambiguous = comparator.rank(probe, templates, people, chances)
        wanted = zip(rows[: max(candidates, 1)], scores.tolist(), strict=False)
        ranked = [Candidate(self._name(keys[row]), score) for row, score in wanted]
        name, person = (ranked[0].name, keys[rows[0]]) if best.is_same else (None, None)
        return Identification(name, best.score, best.threshold, ranked[: max(candidates, 0)], ambiguous, face, person)

    def verify(self, name: str, evidence: Evidence) -> Comparison | None:
        """None if nobody has this name."""
        if not (keys := self.tables.people.named(name)):
            return None
        probe, place = self._probe(evidence), self.tables.place_of(keys[0])
        owners, [template] = self.tables.templates([place or 0])
        if owners != keys or self._name(keys[0]) != name:
            raise self.tables.damaged("the index of names")
        return self.comparator.compare(probe, template, self.comparator.rates.claimed_name)

    def status(self, model: str) -> Status:
        state, comparator, fit = self.tables.state, self.comparator, self.comparator.fit
        threshold = comparator.threshold(comparator.rates.search(state.people))
        varied, genuine = (fit.varied_people, np.array(fit.genuine_scores)) if fit else (0, np.array([]))
        return Status(
            people=state.people,
            scans=state.scans,
            model=model,
            keeps_scans=state.keep_scans,
            adapted="to the camera" if varied else "to the mean" if fit and fit.people else "not yet",
            people_with_several_poses=varied,
            threshold=threshold,
            false_match_rate=comparator.rates.chosen,
            stranger_rate=comparator.rates.strangers_named,
            named_from_one_frame=float(np.mean(genuine >= threshold)) if len(genuine) else None,
            why_upgrade=_WHY_UPGRADE if state.fingerprint == _FIRST_MODEL else None,
        )

    def _name(self, person: int) -> str:
        if (name := self.tables.people.name(person)) is None:
            raise self.tables.damaged("the list of people")
        return name

    def _probe(self, evidence: Evidence) -> np.ndarray:
        if damaged := self.tables.state.damaged_scans:
            raise self.tables.people.damaged_scan(damaged[0])
        if (fit := self.comparator.fit) and (width := len(evidence.embedding)) != fit.adaptation.width:
            raise ScanError(f"the embedding has {width} numbers, and this model's have {fit.adaptation.width}")
        return evidence.template


def people_a_block(width: int) -> int:
    return max(1, _BLOCK_BYTES // width)


def codes_of(adaptation: Adaptation, templates: np.ndarray) -> np.ndarray:
    """A probe's dot product with these is close to its score, as far up as the fifth-best of a search goes."""
    return _rounded(adaptation.adapted(templates) / widening(templates)[..., None])


def _rounded(vectors: np.ndarray) -> np.ndarray:
    return np.rint(vectors * _STEPS).astype(np.int8)


class Index:
    """The gallery's blocks and adaptation in memory. Their checksums say which another process has changed."""

    def __init__(self) -> None:
        self._fit: tuple[int, Fit] | None = None
        self._shards: dict[tuple[int, ...], numkong.PackedMatrix] = {}  # by their first block's number and checksums

    def fit(self, tables: Tables) -> Fit:
        if self._fit is None or self._fit[0] != tables.state.adaptation_checksum:
            self._fit = tables.state.adaptation_checksum, tables.fit()
        return self._fit[1]

    def shortlist(self, tables: Tables, template: np.ndarray, people: int) -> range | list[int]:
        """Places that include those of the best `people`."""
        if tables.state.people <= people:
            return range(tables.state.people)
        probe = self.fit(tables).adaptation.adapted(template)
        stretched = 1 / max(float(np.abs(probe).max()), 1e-6)
        query = _rounded(probe * stretched)[None]
        products = [np.asarray(numkong.dots_packed(query, shard))[0] for shard in self._current(tables, len(probe))]
        rough = np.concatenate(products)[: tables.state.people]
        return _near_the_top(rough, people, _ROUNDING_MARGIN * _STEPS**2 * stretched).tolist()

    def _current(self, tables: Tables, width: int) -> list[numkong.PackedMatrix]:
        shards = {}
        for index, checksums in enumerate(
            itertools.batched(tables.state.block_checksums, _BLOCKS_A_SHARD, strict=False)
        ):
            first = index * _BLOCKS_A_SHARD
            if (shard := self._shards.get(key := (first, *checksums))) is None:
                blocks = [tables.block(number) for number in range(first, first + len(checksums))]
                shard = numkong.dots_pack(np.concatenate(blocks).reshape(-1, width))
            shards[key] = shard
        self._shards = shards
        return list(shards.values())


def _near_the_top(scores: np.ndarray, count: int, margin: float) -> np.ndarray:
    """The rows within `margin` of the best `count`. The best of each group are a cheap floor for those."""
    starts = np.arange(0, len(scores), _GROUP if len(scores) > _GROUP * count else 1)
    peaks = np.maximum.reduceat(scores, starts)
    floor = np.partition(peaks, -count)[-count] - margin
    rows = (starts[peaks >= floor, None] + np.arange(starts[1])).ravel()
    rows = rows[rows < len(scores)]
    rows = rows[scores[rows] >= floor]
    rows = rows[np.argsort(-scores[rows], kind="stable")[: count + _MOST_TIES]]
    return rows[scores[rows] >= scores[rows[count - 1]] - margin]
