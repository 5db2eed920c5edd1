"""Rendered people. Each record is drawn from its key alone, so any machine renders the same scan."""

import zlib
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from facedi_tf.corpora.corpus import NOSE_TIP, Corpus, Loaded, Reader, Record, by_role
from facedi_tf.errors import FacediError
from facedi_tf.scans import Scan
from facedi_tf.synthesis.capture import Conditions, capture
from facedi_tf.synthesis.face_model import EXPRESSIONS
from facedi_tf.synthesis.sources import load_face_model


class Size(NamedTuple):
    training_people: int
    training_scans: int  # of each person
    tested_people: int
    gallery_sensor: str
    gallery: tuple[str, ...]  # each is an expression or an occluder
    probes: tuple[str, ...]  # through a Kinect-like sensor


_KINECT = "structured_light"
_SESSION = ("neutral", "smile", "grin", "open_mouth", "frown", "pout", "glasses")  # seven, as EURECOM enrols
_PROBES = ("neutral", "smile", "frown", "glasses")
SIZES = {
    "demo": Size(120, 14, 24, _KINECT, _SESSION, _PROBES),
    "tiny": Size(4, 3, 3, _KINECT, ("neutral",), ("neutral", "smile")),
    "small": Size(40, 4, 20, _KINECT, _SESSION[:3], _PROBES),
    "few": Size(8, 10, 20, _KINECT, _SESSION[:3], _PROBES),
    "large": Size(1000, 14, 200, _KINECT, _SESSION, ("neutral", "smile", "frown", "hand")),
    "benchmark": Size(0, 0, 1000, "laser", ("neutral",), ("expression", "occluder")),
}


@dataclass(frozen=True)
class Renderer(Reader):
    size: str = "demo"
    face_model: str = "procedural"

    def __call__(self, record: Record) -> Loaded:
        model = load_face_model(self.face_model)
        code = model.draw(_rng(record.subject))[None]
        rng = _rng(record.key)
        shot = capture(model, model.shapes(code)[0], self._conditions(record, rng), rng)
        nose_tip = shot.nose_tip + rng.normal(0, 0.7, 3)  # as a careful landmark would be
        return Loaded(
            Scan(depth=shot.depth, camera=shot.camera, source=record.key, nose_tip=nose_tip), {NOSE_TIP: nose_tip}
        )

    def _conditions(self, record: Record, rng: np.random.Generator) -> Conditions:
        sensor = SIZES[self.size].gallery_sensor if record.role == "gallery" else _KINECT
        spread, variation = [5, 4, 2], record.variation
        if record.role == "train":
            sensor, spread = str(rng.choice(["laser", _KINECT, "time_of_flight"])), [10, 7, 3]
            variation = str(rng.choice(["neutral", "neutral", "neutral", "expression", "expression", "glasses"]))
        if variation == "expression":
            variation = str(rng.choice(list(EXPRESSIONS)[1:]))
        elif variation == "occluder":
            variation = str(rng.choice(["glasses", "hand", "paper", "hat"]))
        distance = 1200 if sensor == "laser" else rng.uniform(550, 800)
        yaw, pitch, roll = rng.normal(0, spread)
        conditions = Conditions(sensor, distance, yaw, pitch, roll, field=230)
        return (
            replace(conditions, expression=variation)
            if variation in EXPRESSIONS
            else replace(conditions, occluder=variation)
        )


def _rng(name: str) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), len(name)])


def listing(size_name: str, face_model: str) -> Corpus:
    if size_name not in SIZES:
        raise FacediError(f"synthetic has no size {size_name!r}; choose from {', '.join(SIZES)}")
    size = SIZES[size_name]
    records = [
        Record(f"train{person:04d}/{scan}", f"train{person:04d}", "1", "mixed", "train")
        for person in range(size.training_people)
        for scan in range(size.training_scans)
    ]
    records += [
        Record(f"test{person:04d}/{session}_{variation}", f"test{person:04d}", session, variation, role)
        for person in range(size.tested_people)
        for session, role, variations in (("1", "gallery", size.gallery), ("2", "probe", size.probes))
        for variation in variations
    ]
    faces = "procedural" if face_model.startswith("procedural") else "ICT-FaceKit"
    faces += " and MakeHuman" * face_model.endswith(("+makehuman", ".whl"))
    protocols = {"default": by_role("one rendered session against another, through a Kinect-like sensor")}
    renderer = Renderer(size=size_name, face_model=face_model)
    return Corpus(f"synthetic/{size_name}", f"synthetic {faces} faces", records, protocols, renderer, synthetic=True)
