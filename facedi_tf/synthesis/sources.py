"""Which face model a `--face_model` value means."""

from functools import cache
from pathlib import Path

from facedi_tf.synthesis import ict, makehuman
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.procedural import procedural_model


@cache
def load_face_model(source: str) -> FaceModel:
    """`procedural`; `ict`, which is downloaded once; or the path of an ICT-FaceKit clone or `.npz`.

    `+makehuman` after any of them, or `+` and the path of the wheel that holds it, mixes MakeHuman's people in.
    """
    downloaded = Path.home() / ".cache" / "facedi"
    base, _, added = source.rpartition("+")
    if base and (added == "makehuman" or added.endswith(".whl")):
        wheel = makehuman.download(downloaded) if added == "makehuman" else Path(added)
        return makehuman.mix(load_face_model(base), wheel)
    if source == "procedural":
        return procedural_model()
    return ict.load(ict.download(downloaded / "ict-facekit") if source == "ict" else Path(source))
