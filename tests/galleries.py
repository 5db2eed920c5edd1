"""Galleries for tests and benchmarks, filled without running a model."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from facedi_tf import Recognizer
from facedi_tf.bundles import Bundle
from facedi_tf.recognition.gallery.people import Entry, new_key
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.scoring import Observation
from facedi_tf.recognition.scoring.evidence import unit
from tests.faces import scan

FORMAT_1 = Path(__file__).parent / "fixtures" / "format_1"


def poses(person):
    return [scan(person, take, yaw=yaw) for take, yaw in enumerate((0, 25, -25))]


def another_model(recognizer):
    """It has the same weights, but a gallery cannot know that."""
    bundle = recognizer.bundle
    other = Bundle.of(bundle.kind, bundle.settings | {"other": 1}, bundle.tflite)
    return Recognizer(replace(other, calibration=bundle.calibration))


def unit_vectors(seed, count, recognizer):
    return unit(np.random.default_rng(seed).standard_normal((count, len(recognizer.embed(scan()))), np.float32))


def crowd(seed, people, recognizer, frames=1, noise=0.6):
    """Made-up people: each name's frames."""
    vectors = unit_vectors(seed, people * (frames + 1), recognizer).reshape(people, frames + 1, -1)
    seen = unit(vectors[:, :1] + np.float32(noise) * vectors[:, 1:])
    return {f"<person {seed * 10_000 + row}>": list(map(Observation, theirs)) for row, theirs in enumerate(seen)}


def fill(path, people):
    with closing(Store(path)) as store, store.transaction(write=True) as tables:
        for name, frames in people.items():
            tables.people.enrol(name, [Entry(frame, new_key()) for frame in frames])


def write_format_1(path, rows):
    """The format-1 fixture, holding these (name, embedding) in place of its own."""
    path.write_bytes((FORMAT_1 / "people.db").read_bytes())
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("DELETE FROM scans")
        values = ((name, embedding.astype("<f4").tobytes()) for name, embedding in rows)
        db.executemany("INSERT INTO scans (name, embedding) VALUES (?, ?)", values)
    return path
