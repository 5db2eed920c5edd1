"""Scans -> embeddings and yes-or-no decisions."""

import copy
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from facedi_tf.bundles import Bundle, Calibration
from facedi_tf.bundles.lite import Graph, LiteModel
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.runners import model_of
from facedi_tf.recognition.scoring import Comparator, Comparison, Evidence, Observation, Seen
from facedi_tf.scans import Scan

_LENGTH_TOLERANCE = 0.05


@dataclass(frozen=True, eq=False)
class Embedding:
    """What the model file gave elsewhere, as on a board, with the fingerprint in its `bundle.json`."""

    vector: ArrayLike
    fingerprint: str


type Frames = Scan | Face | Iterable[Scan | Face]  # of one person
type Shown = Frames | Embedding | Iterable[Embedding] | Evidence


@dataclass(frozen=True)
class Verification:
    score: float
    threshold: float
    match: bool

    @classmethod
    def of(cls, comparison: Comparison) -> Verification:
        return cls(comparison.score, comparison.threshold, comparison.is_same)

    def __bool__(self) -> bool:
        """`if recognizer.verify(a, b):` must not let everyone in."""
        return self.match


class Recognizer:
    """A model bundle, ready to run. Threads may share one."""

    def __init__(self, bundle: Bundle, graph: Graph | None = None) -> None:
        self.bundle = bundle
        self.model = model_of(bundle, graph or LiteModel(bundle.tflite))

    @classmethod
    def load(cls, bundle_folder: str | Path | None = None) -> Recognizer:
        """The shipped model, or the bundle in a folder."""
        return cls(Bundle.load(bundle_folder))

    @classmethod
    def connect(
        cls, address: str, model_name: str = "facedi", timeout: float = 10.0, tls: bool | str | Path | None = None
    ) -> Recognizer:
        """A model on TensorFlow Serving at `host:port`. `timeout` is each call's deadline in seconds.

        `tls` is True, False or a CA certificate file. By default it is on for every host but this one.
        """
        from facedi_tf.bundles.served import ServedModel  # imports TensorFlow

        served = ServedModel(address, model_name, timeout, tls)
        return cls(served.bundle, served)

    @property
    def calibration(self) -> Calibration:
        if self.bundle.calibration is None:
            raise FacediError(
                "this bundle has no threshold yet; set one on people it did not train on, "
                "with `facedi evaluate FOLDER --model BUNDLE --calibrate 0.001`"
            )
        self.bundle.calibration.check(self.bundle.folder or "the model")
        return self.bundle.calibration

    def calibrated(self, calibration: Calibration) -> Recognizer:
        """The same running model, with another threshold."""
        if calibration == self.bundle.calibration:
            return self
        other = copy.copy(self)
        other.bundle = replace(self.bundle, calibration=calibration)
        return other

    def analyse(self, scan: Scan) -> Face:
        """The embedding with the face's pose, nose tip and quality. Raises `ScanError` if there is no face."""
        return self._signed(self.model.analyse(_checked(scan)))

    def embed(self, scan: Scan) -> np.ndarray:
        """A float32 vector of unit length. Raises `ScanError` if there is no face."""
        return self.model.embed(_checked(scan))

    def faces(self, scan: Scan, search: bool = True) -> list[Face]:
        """Every face in view, nearest first. `search=False` takes the scan's units and axes as given."""
        return [self._signed(face) for face in self.model.faces(_checked(scan), search)]

    def follow(self, scan: Scan, face: Face) -> Face | None:
        """The face that is now about where `face` was in an earlier upright frame, or None. It may be another's."""
        found = self.model.follow(_checked(scan), face)
        return found and self._signed(found)

    def verify(self, scan: Shown, other: Shown) -> Verification:
        """Whether two scans, faces or lists of them show one person."""
        comparator, these, those = Comparator(self.calibration), self.evidence(scan), self.evidence(other)
        if these.template.shape != those.template.shape:
            raise ScanError(f"embeddings of {len(these.embedding)} and {len(those.embedding)} numbers do not compare")
        return Verification.of(comparator.compare(these.template, those.template, comparator.rates.two_scans))

    def evidence(self, shown: Shown) -> Evidence:
        """Fuse frames of one person, leaving out those with no face.

        Raises `ScanError` if that is all of them, or if they show several people.
        """
        if isinstance(shown, Evidence):
            if self._is_foreign(shown.best):
                raise FacediError("these frames were embedded by another model; was the gallery upgraded?")
            evidence, failure = shown, None
        else:
            evidence, failure = self._fused(shown)
        if not evidence.frames:
            raise failure or ScanError("no frames were given", code="no_face")
        if (
            evidence is not shown
            and evidence.frames > 1
            and Comparator(self.calibration).shows_several_people(evidence)
        ):
            raise several_people()
        return evidence

    def face_in(self, item: Scan | Face) -> Face:
        """A scan's face. A face is taken as it is, unless another model embedded it."""
        if not isinstance(item, Face):
            return self.analyse(item)
        if (face := self.follow(item.scan, item) if self._is_foreign(item) else item) is None:
            raise ScanError("another model found this face, and this one does not", item.scan.source, "no_face")
        return face

    def _fused(self, frames: Frames | Embedding | Iterable[Embedding]) -> tuple[Evidence, ScanError | None]:
        evidence, failure = Evidence(), None
        for item in each_of(frames):
            if isinstance(item, Embedding):
                evidence.add(self._handed_in(item))
                continue
            try:
                evidence.add(self._seen(item))
            except ScanError as error:
                failure = failure or error
        return evidence, failure

    def _seen(self, item: Scan | Face) -> Seen:
        try:
            return self.face_in(item)
        except ScanError:
            if self.model.finds_pose or isinstance(item, Face) or item.nose_tip is None:
                raise
            return Observation(self.embed(item))  # a thesis model needs only the landmark

    def _handed_in(self, embedding: Embedding) -> Observation:
        """Even a compatible model's is refused: an earlier one lets through what this one would not."""
        if embedding.fingerprint != self.bundle.fingerprint:
            theirs, ours = embedding.fingerprint[:12], self.bundle.fingerprint[:12]
            raise ScanError(f"the embedding is from model {theirs!r}, not {ours}; export again", code="other_model")
        vector = np.ravel(np.asarray(embedding.vector, float))
        if not abs((length := math.hypot(*vector)) - 1) < _LENGTH_TOLERANCE:
            raise ScanError(f"an embedding has a length of 1, and this has {length:.3g}")
        return Observation((vector / length).astype(np.float32))

    def _is_foreign(self, face: object) -> bool:
        """An old gallery keeps an old model, and must not be fooled by a face that the shipped one embedded."""
        return isinstance(face, Face) and face.model not in ("", self.bundle.fingerprint)

    def _signed(self, face: Face) -> Face:
        return replace(face, model=self.bundle.fingerprint)


def each_of(frames: Any) -> Iterable[Any]:
    """A path or an array is one wrong thing, and not a list of them."""
    several = isinstance(frames, Iterable) and not isinstance(frames, str | bytes | np.ndarray)
    return frames if several else [frames]


def several_people(source: str = "") -> ScanError:
    return ScanError("the frames show more than one person", source, "several_people")


def _checked(scan: Scan) -> Scan:
    if not isinstance(scan, Scan):
        raise TypeError(
            f"expected a Scan from read_scan, Scan.from_depth or Scan.from_points, got {type(scan).__name__}"
        )
    return scan
