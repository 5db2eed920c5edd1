"""Where a method fails: rank-1 by pose, variation and session, and each missed probe."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from facedi_tf.corpora import Record, Split
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.scores import Scores

_POSES = {15: "under 15°", 30: "15 to 30°", 50: "30 to 50°", 181: "over 50°"}
_NO_POSE = "no face found"
_MOST_GROUPS = 40  # more are file names, and not labels


class Match(NamedTuple):
    scan: Record
    score: float


class Miss(NamedTuple):
    key: str
    frames: list[Record]
    rank: float  # of its own person; inf if the scan failed
    own: Match
    taken_for: Match | None


def conditions(split: Split, results: Results) -> dict[str, dict[str, dict[str, Any]]]:
    """For each kind of condition that varies, each group's probes of enrolled people, and how many were right."""
    probes = [frames[0] for frames in split.probe_sets.values()]
    labels = {"session": [split.label(record, "session") for record in probes]}
    if not split.sets:
        poses = [_pose(results.angles.get(record.key)) for record in probes] if results.angles else []
        labels = {"pose": poses, "variation": [split.label(record, "variation") for record in probes]} | labels
    ranks = {name: metrics.ranks(scores) for name, scores in results.methods.items() if isinstance(scores, Scores)}
    is_enrolled, pose_order = ~np.isnan(next(iter(ranks.values()))), [*_POSES.values(), _NO_POSE]
    kinds = {}
    for kind, values in labels.items():
        rows = defaultdict(list)
        for row, value in enumerate(values):
            if is_enrolled[row]:
                rows[value or "none"].append(row)
        if 2 <= len(rows) <= _MOST_GROUPS:
            kinds[kind] = {
                value: {
                    "probes": len(rows[value]),
                    "right": {name: int(np.sum(rank[rows[value]] == 1)) for name, rank in ranks.items()},
                }
                for value in sorted(rows, key=pose_order.index if kind == "pose" else str)
            }
    return kinds


def _pose(angle: float | None) -> str:
    return _NO_POSE if angle is None else next(name for limit, name in _POSES.items() if angle < limit)


def misses(split: Split, scores: Scores) -> Iterator[Miss]:
    """Enrolled people's probes that another person matched as well or better, or that failed."""
    enrolled, sets, ranks = split.enrolled, list(split.probe_sets.items()), metrics.ranks(scores)
    scans = scores.gallery_scans(split) or [enrolled[person][0] for person in scores.gallery_subjects]

    def best(row: int, among: np.ndarray) -> Match:
        columns = np.flatnonzero(among)
        column = columns[scores.matrix[row, columns].argmax()]
        return Match(scans[column], float(scores.matrix[row, column]))

    for row in np.flatnonzero(ranks > 1).tolist():
        rival = best(row, ~scores.same[row])
        yield Miss(*sets[row], ranks[row], best(row, scores.same[row]), rival if rival.score > -np.inf else None)
