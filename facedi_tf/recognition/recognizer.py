"""Scans -> embeddings and yes-or-no decisions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facedi_tf.bundles import Bundle, Calibration
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.errors import FacediError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.model import Graph, model_of
from facedi_tf.scans import Scan


@dataclass(frozen=True)
class Verification:
    score: float  # cosine similarity
    threshold: float
    match: bool

    def __bool__(self) -> bool:
        """`if recognizer.verify(a, b):` must not let everyone in."""
        return self.match


class Recognizer:
    """A model bundle, ready to run. Threads may share one."""

    def __init__(self, bundle: Bundle, graph: Graph | None = None) -> None:
        self.bundle = bundle
        self.model = model_of(bundle, graph or LiteModel(bundle.tflite))

    @classmethod
    def load(cls, bundle_folder: str | Path | None = None) -> "Recognizer":
        """The shipped model, or the bundle in a folder."""
        return cls(Bundle.load(bundle_folder))

    @classmethod
    def connect(
        cls, address: str, model_name: str = "facedi", timeout: float = 10.0, tls: bool | str | Path | None = None
    ) -> "Recognizer":
        """A model on TensorFlow Serving at `host:port`. `timeout` is each call's deadline in seconds.

        `tls` is True, False or a CA certificate file. By default it is on for every host but this one.
        """
        from facedi_tf.recognition.serving import ServedModel  # imports TensorFlow

        served = ServedModel(address, model_name, timeout, tls)
        return cls(served.bundle, served)

    @property
    def calibration(self) -> Calibration:
        if self.bundle.calibration is None:
            raise FacediError(
                "this bundle has no threshold yet; set one on people it did not train on, "
                "with `facedi evaluate FOLDER --model BUNDLE --calibrate 0.001`"
            )
        return self.bundle.calibration

    def analyse(self, scan: Scan) -> Face:
        """The embedding with the face's pose, nose tip and quality. Raises `ScanError` if there is no face."""
        return self.model.analyse(_checked(scan))

    def embed(self, scan: Scan) -> np.ndarray:
        """A float32 vector of unit length. Raises `ScanError` if there is no face."""
        return self.model.embed(_checked(scan))

    def faces(self, scan: Scan, search: bool = True) -> list[Face]:
        """Every face in view, nearest first. `search=False` takes the scan's units and axes as given."""
        return self.model.faces(_checked(scan), search)

    def follow(self, scan: Scan, face: Face) -> Face | None:
        """The face that is now about where `face` was in an earlier upright frame, or None. It may be another's."""
        return self.model.follow(_checked(scan), face)

    def verify(self, scan: Scan, other: Scan) -> Verification:
        threshold = self.calibration.threshold
        score = float(self.embed(scan) @ self.embed(other))
        return Verification(score, threshold, score >= threshold)


def _checked(scan: Scan) -> Scan:
    if not isinstance(scan, Scan):
        raise TypeError(
            f"expected a Scan from read_scan, Scan.from_depth or Scan.from_points, got {type(scan).__name__}"
        )
    return scan
