"""A long list of pairs, against only embedding its scans. It is in CPU time, which a busy machine changes least."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.inputs import kinect_frame
from benchmarks.timing import Row, duration
from facedi_tf import Recognizer
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation import compare
from facedi_tf.evaluation.bundles import embed_with
from tests.faces import save_frame

_PEOPLE, _TAKES, _PAIRS, _FOLDS = 500, 10, 1_000_000, 10
_RENDERED, _NOISY_COPIES = 25, 20  # the other files are links to these, and take as long to read and embed


def _write(folder: Path) -> None:
    rng, files = np.random.default_rng(0), []
    for person in range(_RENDERED):
        frame = kinect_frame(person)
        for copy in range(_NOISY_COPIES):
            depth = np.where(frame.depth > 0, frame.depth + rng.normal(0, 1, frame.depth.shape), 0)
            files.append(save_frame(folder / "rendered" / f"{person}_{copy}.png", replace(frame, depth=depth)))
    names = np.array([f"person{person:03}/take{take}.png" for person in range(_PEOPLE) for take in range(_TAKES)])
    for index, name in enumerate(names):
        (folder / "scans" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "scans" / name).hardlink_to(files[index % len(files)])
    (folder / "rendered" / "camera.json").copy_into(folder / "scans")

    first, anyone, folds = (rng.integers(count, size=_PAIRS) for count in (len(names), len(names), _FOLDS))
    second = np.where(rng.random(_PAIRS) < 0.1, first - first % _TAKES + anyone % _TAKES, anyone)
    lines = map("{},{},{}\n".format, names[first].tolist(), names[second].tolist(), folds.tolist(), strict=True)
    (folder / "pairs.csv").write_text("".join(["first,second,fold\n", *lines]), "utf-8")


def rows(folder: Path) -> Iterator[Row]:
    _write(folder)
    recognizer, start = Recognizer.load(), time.process_time()
    corpus = open_corpus("folder", folder / "scans")
    embed_with(recognizer, corpus, select(corpus))
    embedded = time.process_time()
    compare({"compact": recognizer}, folder / "scans", protocol=folder / "pairs.csv", output=folder / "report")
    alone, whole = embedded - start, time.process_time() - embedded
    title = f"A report on {_PAIRS:,} pairs of {_PEOPLE * _TAKES:,} frames, in {_FOLDS} folds"
    yield title, duration(1000 * whole), f"Embedding them alone: {duration(1000 * alone)} ({alone / whole:.2f}x)"
