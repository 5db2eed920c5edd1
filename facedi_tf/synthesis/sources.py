"""Which face model a `--face_model` value means."""

from functools import cache
from pathlib import Path

from facedi_tf.synthesis import ict
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.procedural import procedural_model


@cache
def load_face_model(source: str) -> FaceModel:
    """`procedural`; `ict`, which is downloaded once; or the path of an ICT-FaceKit clone or `.npz`."""
    if source == "procedural":
        return procedural_model()
    if source == "ict":
        return ict.load(ict.download(Path.home() / ".cache" / "facedi" / "ict-facekit"))
    return ict.load(Path(source))
