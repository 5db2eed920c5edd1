"""Each method's scores as text, in bob.measure's two columns, with a comment that says whose they are.

A line has 1 for genuine or -1 for impostor, the score or NaN for a failed scan, and the names as JSON strings.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facedi_tf.corpora import Split
from facedi_tf.evaluation.scores import Scores, Trials
from facedi_tf.files import replacing

_MOST_IMPOSTORS = 5_000_000


def write_score_files(folder: Path, split: Split, methods: dict[str, Trials]) -> None:
    for stale in folder.glob("*.scores"):
        stale.unlink()
    for name, scores in methods.items():
        stem = re.sub(r"\W+", "_", name).strip("_")[:60] or "method"
        while (path := folder / f"{stem}.scores").exists():  # "a+b" and "a-b" are two methods
            stem += "_"
        pairs = scores.verification or scores
        with replacing(path) as partial, partial.open("w", encoding="ascii") as file:
            file.writelines(_of_matrix(split, pairs) if isinstance(pairs, Scores) else _of_list(pairs))


def _of_matrix(split: Split, scores: Scores) -> Iterator[str]:
    def quoted(*names: object) -> str:
        return " ".join(json.dumps(str(name)) for name in names).replace("%", "%%")

    people, scans = scores.gallery_subjects, scores.gallery_scans(split)
    names = zip(people, (record.key for record in scans), strict=True) if scans else zip(people)
    entries = np.array([f" {quoted(*parts)}\n" for parts in names], object)
    stride = int(scores.is_impostor.sum()) // _MOST_IMPOSTORS + 1
    yield "# label score # probe person [gallery scan]\n"
    for label, pairs, step in ((1, scores.same, 1), (-1, scores.is_impostor, stride)):
        for row, key in enumerate(split.probe_sets):
            columns, start = np.flatnonzero(pairs[row])[row % step :: step], f"{label} %.9g # {quoted(key)}"
            yield start.join(["", *entries[columns]]) % _numbers(scores.matrix[row, columns])


def _of_list(scores: Trials) -> Iterator[str]:
    """In the list's own order, which names the scans."""
    yield "# label score, for each pair in protocol.csv\n"
    yield "".join(np.array(["-1 %.9g\n", "1 %.9g\n"], object)[scores.same.astype(int)]) % _numbers(scores.matrix)


def _numbers(scores: np.ndarray) -> tuple[float, ...]:
    return tuple(np.where(scores > -np.inf, scores, np.nan).tolist())
