"""Bosphorus: structured-light scans of expressions, poses and occlusions, with landmarks."""

import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np

from facedi_tf.corpora.corpus import Corpus, Delivery, Landmarks, Protocol, Reader, Record

_EXPRESSIVE = ("E", "LFAU", "UFAU", "CAU")
_ROTATED = ("YR", "PR", "CR")


def listing(folder: Path) -> Corpus:
    delivery = Delivery(folder, "Bosphorus", "BosphorusDB/bs000/bs000_N_N_0.bnt", "http://bosphorus.ee.boun.edu.tr/")
    records = delivery.checked(
        Record(
            f"{match[1].lower()}_{match[2].upper()}_{match[3]}",
            match[1].lower(),
            variation=match[2].upper(),
            path=path,
            landmarks=delivery.named(f"{path.stem}.lm3"),
            colour=delivery.named(f"{path.stem}.png"),
        )
        for match, path in delivery.matching(r"(bs\d{3})_([a-z]+_\w+)_(\d+)\.bnt")
    )
    protocols = {
        "n_vs_a": Protocol("first neutral against all other frontal scans", _first_neutral, _of("N", *_EXPRESSIVE)),
        "n_vs_n": Protocol("first neutral against the other neutrals", _first_neutral, _of("N")),
        "n_vs_nn": Protocol("first neutral against expressions", _first_neutral, _of(*_EXPRESSIVE)),
        "nr_vs_a": Protocol(
            "first neutral and rotated scans, augmented, against all other frontal scans",
            lambda record: _first_neutral(record) or _of(*_ROTATED)(record),
            _of("N", *_EXPRESSIVE),
            augment_gallery=True,
        ),
    }
    published = {"people": 105, "scans": 4666}
    return delivery.corpus("bosphorus", records, protocols, read=Reader(read_lm3), published=published)


def _first_neutral(record: Record) -> bool:
    return record.key.endswith("_N_N_0")


def _of(*classes: str) -> Callable[[Record], bool]:
    return lambda record: record.variation.partition("_")[0] in classes


def read_lm3(path: Path) -> Landmarks:
    """A title, perhaps notes between `*` and a blank line, a count, then pairs of name and position lines."""
    lines = [line.strip() for line in path.read_text("latin-1").splitlines()[1:]]
    if lines[0] == "*":
        lines = list(itertools.dropwhile(bool, lines))
    count, *rest = filter(None, lines)
    landmarks = {
        name.lower(): np.array(xyz.split(), float).reshape(3) for name, xyz in zip(rest[::2], rest[1::2], strict=True)
    }
    if len(rest) != 2 * int(count.split()[0]):
        raise ValueError(f"it says {count!r} and holds {len(rest) // 2}")
    return landmarks
