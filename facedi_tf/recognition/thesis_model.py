"""Running a thesis bundle. It borrows the shipped model to find the nose, where a scan has no landmark."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from facedi_tf.bundles import PRETRAINED, Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.errors import ScanError
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud
from facedi_tf.recognition.compact_model import CompactRunner
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.model import Graph
from facedi_tf.scans import Scan

_SAME_NOSE_MM = 25


@cache
def _locator() -> CompactRunner:
    shipped = Bundle.load()
    return CompactRunner(shipped, LiteModel(shipped.tflite))


def locate(scan: Scan) -> Face:
    return _locator().analyse(scan)


@cache
def _first_locator() -> CompactRunner:
    """The first release's compact graph, without its embedder."""
    bundle = Bundle.of("compact", {}, (PRETRAINED.parent / "first_locator.tflite").read_bytes())
    return CompactRunner(bundle, LiteModel(bundle.tflite))


def _locate_as_first_released(scan: Scan) -> Face:
    """Half a millimetre moves the thesis's crop, so a bundle keeps the nose that its galleries were enrolled with.

    Today's model still decides whether there is a face, and whose.
    """
    face = locate(scan)
    with suppress(ScanError):
        first = _first_locator().analyse(scan)
        if np.linalg.norm(first.nose_tip - face.nose_tip) < _SAME_NOSE_MM:
            return replace(first, neighbours=face.neighbours)
    return face


def thesis_face(scan: Scan, settings: Preprocessing, find: Callable[[Scan], Face] = locate) -> np.ndarray:
    """The cropped, nose-centred cloud. A landmark says where the nose is, but not which way is up."""
    if scan.nose_tip is not None and scan.axes_known and not settings.correct_pose:
        return face_cloud(scan.points, scan.nose_tip, settings)
    return _cropped(find(scan), settings)


def _cropped(face: Face, settings: Preprocessing) -> np.ndarray:
    landmark = None if settings.fixed_frame else face.scan.nose_tip
    points = face.scan.points - (face.nose_tip if landmark is None else landmark)
    return face_cloud(points @ face.pose if settings.correct_pose else points, np.zeros(3), settings)


class ThesisRunner:
    finds_pose = False

    def __init__(self, bundle: Bundle, graph: Graph) -> None:
        self._graph, self._settings = graph, Preprocessing(**bundle.settings["preprocessing"])
        is_first_release = "fixed_frame" not in bundle.settings["preprocessing"]  # every later bundle states it
        self._locate = _locate_as_first_released if is_first_release else locate

    def analyse(self, scan: Scan) -> Face:
        try:
            return self._described(self._locate(scan))
        except ScanError as error:
            raise error.about(scan.source) from None

    def embed(self, scan: Scan) -> np.ndarray:
        try:
            return self._embedding(thesis_face(scan, self._settings, self._locate))
        except ScanError as error:
            raise error.about(scan.source) from None

    def faces(self, scan: Scan, searching: bool) -> list[Face]:
        return [self._described(face) for face in _locator().faces(replace(scan, nose_tip=None), searching)]

    def follow(self, scan: Scan, face: Face) -> Face | None:
        found = _locator().follow(replace(scan, nose_tip=None), face)
        return found and self._described(found)

    def _described(self, face: Face) -> Face:
        return replace(face, embedding=self._embedding(_cropped(face, self._settings)))

    def _embedding(self, cloud: np.ndarray) -> np.ndarray:
        image = depth_images(cloud, settings=self._settings)[0]
        return self._graph("embed_image", depth_image=image.astype(np.float32))["embedding"]
