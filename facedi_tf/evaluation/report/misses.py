"""A list of what each method got wrong, and a page that shows the faces."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.embedding import in_parallel
from facedi_tf.evaluation.report import breakdown
from facedi_tf.evaluation.report.portraits import portrait
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.scores import Scores, Trials

Rows = list[list[Any]]
_MOST_PICTURES, _MOST_SHOWN_MISSES = 1000, 500  # misses.csv has them all
_MOST_PAIRS, _MOST_SHOWN_PAIRS = 500, 6  # of each kind of error


def misses_of(corpus: Corpus, split: Split, results: Results) -> tuple[Rows, dict[str, Any]]:
    """The rows of misses.csv, and the variables of failures.html."""
    rows, scans, page = (_of_pairs if split.pairs else _of_probes)(split, results)
    records = list(dict.fromkeys(scans))[:_MOST_PICTURES]
    drawn = in_parallel(lambda record: portrait(corpus.read(record).scan), records, "drawing misses")
    pictures = {record.key: picture for record, picture in zip(records, drawn, strict=True) if isinstance(picture, str)}
    page |= {"pictures": pictures, "numbers": {key: number for number, key in enumerate(pictures)}}
    return rows, page | {"source": corpus.source, "causes": results.failures, "angles": results.angles}


def _of_probes(split: Split, results: Results) -> tuple[Rows, Iterable[Record], dict[str, Any]]:
    missed = {name: list(breakdown.misses(split, s)) for name, s in results.methods.items() if isinstance(s, Scores)}
    rows: Rows = [["method", "probe", "person", "rank", "own score", "taken for", "their scan", "their score"]]
    for name, misses in missed.items():
        for key, frames, rank, own, rival in misses:
            mine = [int(rank), own.score] if rank < math.inf else ["", ""]
            other = [rival.scan.subject, rival.scan.key, rival.score] if rival else []
            rows.append([name, key, frames[0].subject, *mine, *other])
    shown = {name: misses[:_MOST_SHOWN_MISSES] for name, misses in missed.items()}
    scans = (
        scan
        for misses in shown.values()
        for miss in misses
        for scan in (miss.frames[0], miss.own.scan, *([miss.taken_for.scan] if miss.taken_for else []))
    )
    return rows, scans, {"missed": missed, "shown": shown, "infinity": math.inf}


def _of_pairs(split: Split, results: Results) -> tuple[Rows, Iterable[Record], dict[str, Any]]:
    assert split.pairs
    rows: Rows = [["method", "error", "first", "second", "score"]]
    shown: dict[str, list[tuple[str, Record, Record, float]]] = {}
    for name, scores in results.methods.items():
        for error, places in _worst_pairs(scores).items():
            sides = split.pairs.first[places], split.pairs.second[places], scores.matrix[places].tolist()
            worst = [(error, split.probes[a], split.probes[b], score) for a, b, score in zip(*sides, strict=True)]
            rows += [[name, error, a.key, b.key, score] for _, a, b, score in worst]
            shown.setdefault(name, []).extend(worst[:_MOST_SHOWN_PAIRS])
    scans = (scan for worst in shown.values() for _, first, second, _ in worst for scan in (first, second))
    return rows, scans, {"pairs": shown}


def _worst_pairs(scores: Trials) -> dict[str, np.ndarray]:
    """At the threshold of equal errors. Failed scans are listed in the report."""
    curve = metrics.roc(scores.genuine, scores.impostor)
    is_accepted = scores.matrix >= curve.thresholds[np.abs(curve.false_accepts + curve.true_accepts - 1).argmin()]
    rejected = np.flatnonzero(scores.same & ~is_accepted & (scores.matrix > -np.inf))
    accepted = np.flatnonzero(scores.is_impostor & is_accepted)
    return {
        "false reject": rejected[np.argsort(scores.matrix[rejected])[:_MOST_PAIRS]],
        "false accept": accepted[np.argsort(-scores.matrix[accepted])[:_MOST_PAIRS]],
    }
