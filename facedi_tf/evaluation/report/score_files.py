"""Each method's scores as text, in bob.measure's two columns, with a comment that says whose they are."""

import json
import re
from pathlib import Path

import numpy as np

from facedi_tf.corpora import Split
from facedi_tf.evaluation.scores import Scores
from facedi_tf.files import replacing

_MOST_IMPOSTORS = 5_000_000


def write_score_files(folder: Path, split: Split, methods: dict[str, Scores]) -> None:
    for stale in folder.glob("*.scores"):
        stale.unlink()
    for name, scores in methods.items():
        stem = re.sub(r"\W+", "_", name).strip("_")[:60] or "method"
        while (path := folder / f"{stem}.scores").exists():  # "a+b" and "a-b" are two methods
            stem += "_"
        _write(path, split, scores)


def _write(path: Path, split: Split, scores: Scores) -> None:
    """1 for genuine or -1 for impostor, the score or NaN for a failed scan, and the names as JSON strings."""

    def quoted(*names: object) -> str:
        return " ".join(json.dumps(str(name)) for name in names).replace("%", "%%")

    people, scans = scores.gallery_subjects, scores.gallery_scans(split)
    names = zip(people, (record.key for record in scans), strict=True) if scans else zip(people)
    entries = np.array([f" {quoted(*parts)}\n" for parts in names], object)
    stride = int(scores.is_impostor.sum()) // _MOST_IMPOSTORS + 1
    with replacing(path) as partial, partial.open("w", encoding="ascii") as file:
        file.write("# label score # probe person [gallery scan]\n")
        for label, pairs, step in ((1, scores.same, 1), (-1, scores.is_impostor, stride)):
            for row, key in enumerate(split.probe_sets):
                columns, start = np.flatnonzero(pairs[row])[row % step :: step], f"{label} %.9g # {quoted(key)}"
                values = np.where(scores.matrix[row, columns] > -np.inf, scores.matrix[row, columns], np.nan)
                file.write(start.join(["", *entries[columns]]) % tuple(values.tolist()))
