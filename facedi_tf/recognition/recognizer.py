"""Scans -> embeddings and yes-or-no decisions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from facedi_tf.bundles import Bundle, Calibration
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.model import Graph, model_of
from facedi_tf.recognition.scoring import Evidence, Frame, Seen
from facedi_tf.scans import Scan

Shown = Scan | Face | Evidence | Iterable[Scan | Face]  # one person, in one frame or several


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

    def verify(self, scan: Shown, other: Shown) -> Verification:
        """Whether two scans, faces or lists of them show one person."""
        threshold = self.calibration.threshold
        score = float(self.evidence(scan).embedding @ self.evidence(other).embedding)
        return Verification(score, threshold, score >= threshold)

    def evidence(self, shown: Shown) -> Evidence:
        """Fuse frames of one person. Raises `ScanError` if none has a face, or if they show several people."""
        return shown if isinstance(shown, Evidence) else self.fuse(self.seen_in(shown))

    def fuse(self, frames: Sequence[Seen]) -> Evidence:
        evidence = Evidence(frames)
        if len(frames) > 1 and evidence.shows_several_people(self.calibration):
            raise several_people(frames)
        return evidence

    def seen_in(self, shown: Scan | Face | Iterable[Scan | Face]) -> list[Seen]:
        """The face in each frame. Frames without one are left out, unless that is all of them."""
        several = isinstance(shown, Iterable) and not isinstance(shown, str | bytes | np.ndarray)
        frames, errors = [], []
        for item in shown if several else [shown]:
            try:
                frames.append(item if isinstance(item, Face) else self._seen(item))
            except ScanError as error:
                errors.append(error)
        if not frames:
            raise errors[0] if errors else ScanError("no frames were given", code="no_face")
        return frames

    def _seen(self, scan: Scan) -> Seen:
        try:
            return self.analyse(scan)
        except ScanError:
            if self.model.finds_pose or scan.nose_tip is None:
                raise
        return Frame(self.embed(scan))  # a thesis model needs only the landmark


def several_people(frames: Sequence[Seen]) -> ScanError:
    source = next((frame.scan.source for frame in frames if isinstance(frame, Face)), "")
    others = " and the frames with it" if source else ""
    return ScanError("these frames show more than one person; give one person's", source + others, "several_people")


def _checked(scan: Scan) -> Scan:
    if not isinstance(scan, Scan):
        raise TypeError(
            f"expected a Scan from read_scan, Scan.from_depth or Scan.from_points, got {type(scan).__name__}"
        )
    return scan
