from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, timed
from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.evaluation.report import Results, write_report
from facedi_tf.evaluation.scores import Scores

_PEOPLE = 500


def _report(folder: Path, probes: np.ndarray, labels: list[str], gallery: np.ndarray) -> None:
    enrolled = [Record(f"{person}/front.png", str(person), path=folder / "none") for person in range(_PEOPLE)]
    tested = [Record(f"{label}/{index}.png", label, path=folder / "none") for index, label in enumerate(labels)]
    scores = Scores.cosine(probes, labels, gallery, [record.subject for record in enrolled])
    corpus = Corpus("random", "random", enrolled + tested, {})
    write_report(folder, corpus, Split("", "", enrolled, tested), Results({"random": scores}))


def rows(folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    gallery = rng.standard_normal((_PEOPLE, 128), np.float32)
    for count in (10_000, 100_000):
        people = rng.integers(_PEOPLE, size=count)
        probes = gallery[people] + 3 * rng.standard_normal((count, 128), np.float32)
        work = partial(_report, folder, probes, list(map(str, people)), gallery)
        yield timed(f"Scores and report, {count:,} probes of {_PEOPLE} people", work, 1)
