"""Running a method over a split's scans, and scoring its vectors as a gallery would."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from facedi_tf.bundles import Calibration
from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.corpora.corpus import unreadable
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.evaluation.scores import Scores, Trials
from facedi_tf.recognition.runners.thesis import locate
from facedi_tf.recognition.scoring import Comparator, Evidence, Observation, match_all
from facedi_tf.recognition.scoring.comparator import overlap
from facedi_tf.recognition.scoring.evidence import mean_view, template_of
from facedi_tf.scans import Scan

_NUMBERS_AT_ONCE = 1 << 16  # so that gathered vectors stay in the processor's cache
_UNSEEN = Observation(np.zeros(0))


def in_parallel[Item, Outcome](
    work: Callable[[Item], Outcome], items: Sequence[Item], title: str, threads: int | None = None
) -> Iterator[Outcome | ScanError]:
    """Each item's outcome in order, or the reason that its scan failed. Any other error, a server's too, ends it."""

    def attempt(item: Item) -> Outcome | ScanError:
        try:
            return work(item)
        except ScanError as error:
            return error.with_traceback(None)

    pool = ThreadPoolExecutor(threads or os.process_cpu_count())
    try:
        outcomes = map(attempt, items) if threads == 1 else pool.map(attempt, items)
        yield from tqdm(outcomes, title, len(items), unit="scan", delay=1, leave=False, disable=None)
    finally:
        pool.shutdown(cancel_futures=True)


class Answers(NamedTuple):
    """A gallery's, for each probe or set of frames."""

    scores: Scores
    named: np.ndarray  # the column, or -1 for nobody


@dataclass(frozen=True)
class Embedded:
    split: Split
    frames: dict[str, Observation]  # by record key; a scan that failed has none
    failures: dict[str, str]
    milliseconds: float | None = None  # the median for a scan

    def vectors(self, records: Sequence[Record]) -> np.ndarray:
        """With a row of NaN for a scan that failed."""
        missing = np.full_like(next(iter(self.frames.values())).embedding, np.nan)
        return np.array([self.frames[r.key].embedding if r.key in self.frames else missing for r in records])

    def scores(self) -> Trials:
        """Of the protocol's pairs if it lists them, or else of all probes against the whole gallery."""
        if not (pairs := self.split.pairs):
            return self.cosines()
        vectors, cosines = self.vectors(self.split.probes), np.empty(len(pairs.first), np.float32)
        step = _NUMBERS_AT_ONCE // vectors.shape[1] + 1
        for rows in (slice(start, start + step) for start in range(0, len(cosines), step)):
            cosines[rows] = np.vecdot(vectors[pairs.first[rows]], vectors[pairs.second[rows]])
        return Trials.listed(np.nan_to_num(cosines, copy=False, nan=-np.inf), self.split)

    def cosines(self) -> Scores:
        """Scan against scan; or, in a protocol of sets, fused frames against each person's fused scans."""
        split = self.split
        if not split.sets:
            subjects = [[record.subject for record in side] for side in (split.probes, split.gallery)]
            return Scores.cosine(self.vectors(split.probes), subjects[0], self.vectors(split.gallery), subjects[1])
        people, probes, scores = self._evidence()
        if people and probes:
            enrolled, seen = (np.array([each.embedding for each in side.values()]) for side in (people, probes))
            scores.matrix[np.ix_(list(probes), list(people))] = seen @ enrolled.T
        return scores

    def thresholds(self, calibration: Calibration) -> np.ndarray:
        """What `Recognizer.verify` would ask of each of the `scores`, which depends on the two scans' poses."""

        def views(records: list[Record]) -> np.ndarray:
            frames = (self.frames.get(record.key, _UNSEEN) for record in records)
            return np.array([mean_view(template_of([frame])) for frame in frames])

        probes, pairs, comparator = views(self.split.probes), self.split.pairs, Comparator(calibration)
        sides = (probes[pairs.first], probes[pairs.second]) if pairs else (probes[:, None], views(self.split.gallery))
        return comparator.thresholds(comparator.rates.two_scans, overlap(*sides))

    def answers(self, calibration: Calibration) -> Answers:
        """Through the functions that `Gallery` uses. It refuses a set of frames that seems to show two people."""
        people, probes, scores = self._evidence()
        named = np.full(len(scores.matrix), -1)
        comparator = Comparator(calibration)
        probes = {row: p for row, p in probes.items() if p.frames == 1 or not comparator.shows_several_people(p)}
        if people and probes:
            matrix, chosen = match_all(list(people.values()), list(probes.values()), calibration)
            scores.matrix[np.ix_(list(probes), list(people))] = matrix
            named[list(probes)] = np.where(chosen < 0, -1, np.array(list(people))[chosen])
        return Answers(scores, named)

    def _evidence(self) -> tuple[dict[int, Evidence], dict[int, Evidence], Scores]:
        """Of people by column and probes by row, where there is any; and scores in which all have failed."""

        def usable(groups: list[list[Record]]) -> dict[int, Evidence]:
            found = (Evidence(self.frames[r.key] for r in group if r.key in self.frames) for group in groups)
            return {index: evidence for index, evidence in enumerate(found) if evidence.frames}

        enrolled, sets = self.split.enrolled, list(self.split.probe_sets.values())
        nothing = np.full((len(sets), len(enrolled)), -np.inf, np.float32)
        scores = Scores(nothing, np.array([frames[0].subject for frames in sets]), np.array(list(enrolled)))
        return usable(list(enrolled.values())), usable(sets), scores


def embed_split(
    method: Callable[[Scan], Observation], corpus: Corpus, split: Split, threads: int | None = None
) -> Embedded:
    def timed(record: Record) -> tuple[Observation, float]:
        scan = corpus.read(record).scan
        start = time.perf_counter()
        return method(scan), time.perf_counter() - start

    records, frames, failures, seconds = split.gallery + split.probes, {}, {}, []
    for record, outcome in zip(records, in_parallel(timed, records, "embedding", threads), strict=True):
        if isinstance(outcome, ScanError):
            failures[record.key] = unreadable(record, outcome)
        else:
            frames[record.key] = outcome[0]
            seconds.append(outcome[1])
    if not frames:
        raise FacediError(f"no scan gave an embedding; the first: {next(iter(failures.values()))}")
    return Embedded(split, frames, failures, round(1000 * float(np.median(seconds)), 1))


def degrees_turned(view: np.ndarray) -> float:
    return float(np.degrees(np.arccos(np.clip(view[2], -1, 1))))


def angles_of(corpus: Corpus, records: Sequence[Record]) -> dict[str, float]:
    """By the shipped locator, for methods that do not say how far a face is turned."""
    outcomes = in_parallel(lambda record: locate(corpus.read(record).scan).angle, records, "poses")
    return {r.key: angle for r, angle in zip(records, outcomes, strict=True) if not isinstance(angle, ScanError)}
