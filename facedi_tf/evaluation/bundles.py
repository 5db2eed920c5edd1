"""Running a bundle over a protocol, through the same `Recognizer` that users call."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
from tqdm import tqdm

from facedi_tf.bundles import Calibration
from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.corpora.corpus import unreadable
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.report import Results
from facedi_tf.evaluation.scores import Scores
from facedi_tf.recognition import Recognizer

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_ANGLE_BANDS = ((0, 15), (15, 30), (30, 50), (50, 180))


def in_parallel(work: Callable[[Item], Outcome], items: Sequence[Item], title: str) -> Iterator[Outcome | ScanError]:
    """Each item's outcome in order, or the reason that its scan failed."""

    def attempt(item: Item) -> Outcome | ScanError:
        try:
            return work(item)
        except ScanError as error:
            return error.with_traceback(None)

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        yield from tqdm(pool.map(attempt, items), title, len(items), unit="scan", delay=1, leave=False, disable=None)
    finally:
        pool.shutdown(cancel_futures=True)


def evaluate_bundle(recognizer: Recognizer, corpus: Corpus, split: Split) -> Results:
    def embed(record: Record) -> tuple[np.ndarray, float, float]:
        scan = corpus.read(record).scan
        start = time.perf_counter()
        if not recognizer.model.finds_pose:
            return recognizer.embed(scan), np.nan, time.perf_counter() - start
        face = recognizer.analyse(scan)
        return face.embedding, face.angle, time.perf_counter() - start

    records = split.gallery + split.probes
    outcomes = list(in_parallel(embed, records, "embedding"))
    failures = {r.key: unreadable(r, o) for r, o in zip(records, outcomes, strict=True) if isinstance(o, ScanError)}
    found = [outcome for outcome in outcomes if not isinstance(outcome, ScanError)]
    if not found:
        raise FacediError(f"no scan gave an embedding; the first: {next(iter(failures.values()))}")
    missing = (np.full_like(found[0][0], np.nan), np.nan, np.nan)
    embeddings, angles, seconds = map(
        np.array, zip(*(missing if isinstance(o, ScanError) else o for o in outcomes), strict=True)
    )

    size = len(split.gallery)
    subjects = [record.subject for record in records]
    scores = Scores.cosine(embeddings[size:], subjects[size:], embeddings[:size], subjects[:size])
    facts: dict[str, Any] = {
        "model": f"{recognizer.bundle.kind} {recognizer.bundle.fingerprint[:12]}",
        "milliseconds_a_scan": round(1000 * float(np.nanmedian(seconds)), 1),
    }
    if recognizer.model.finds_pose:
        facts["rank_1_by_angle"] = _by_angle(scores, angles[size:])
    if recognizer.bundle.calibration:
        facts["at_the_bundles_threshold"] = _at_threshold(scores, angles[size:], recognizer.bundle.calibration)
    return Results({recognizer.bundle.kind: scores}, failures, facts=facts)


def _by_angle(scores: Scores, angles: np.ndarray) -> dict[str, str]:
    rank = metrics.ranks(scores)
    bands = {f"{low} to {high} degrees": (angles >= low) & (angles < high) for low, high in _ANGLE_BANDS}
    bands["refused"] = np.isnan(angles)
    chosen = {name: rank[band & ~np.isnan(rank)] for name, band in bands.items()}
    return {name: f"{np.sum(ranks == 1)} of {len(ranks)}" for name, ranks in chosen.items() if len(ranks)}


def _at_threshold(scores: Scores, angles: np.ndarray, calibration: Calibration) -> dict[str, float]:
    accepted = scores.matrix >= calibration.threshold
    named = scores.matrix.max(1) >= calibration.search_threshold(len(scores.gallery_subjects))
    rank = metrics.ranks(scores)
    groups = {
        "false_match_rate": accepted[scores.is_impostor],
        "true_accept_rate": accepted[scores.same],
        "true_accept_rate_within_30_degrees": accepted[scores.same & (angles < 30)[:, None]],
        "enrolled_probes_named_rightly": (named & (rank == 1))[~np.isnan(rank)],
        "strangers_named": named[np.isnan(rank)],
    }
    return {"threshold": calibration.threshold} | {
        name: float(hits.mean()) for name, hits in groups.items() if hits.size
    }
