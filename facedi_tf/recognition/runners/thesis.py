"""Running a thesis bundle. It borrows a compact model to find the nose, where a scan has no landmark."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.earlier import locator_of
from facedi_tf.bundles.lite import Graph
from facedi_tf.errors import ScanError
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.runners.compact import CompactRunner
from facedi_tf.scans import Scan


@cache
def _locator() -> CompactRunner:
    return CompactRunner(locator_of())


def locate(scan: Scan) -> Face:
    return _locator().analyse(scan)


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
        self._locator = CompactRunner(locator_of(bundle))
        self.best_reading = self._locator.best_reading

    def analyse(self, scan: Scan) -> Face:
        try:
            return self._described(self._locator.analyse(scan))
        except ScanError as error:
            raise error.about(scan.source) from None

    def embed(self, scan: Scan) -> np.ndarray:
        try:
            return self._embedding(thesis_face(scan, self._settings, self._locator.analyse))
        except ScanError as error:
            raise error.about(scan.source) from None

    def faces(self, scan: Scan, searching: bool) -> list[Face]:
        return [self._described(face) for face in self._locator.faces(replace(scan, nose_tip=None), searching)]

    def follow(self, scan: Scan, face: Face) -> Face | None:
        found = self._locator.follow(replace(scan, nose_tip=None), face)
        return found and self._described(found)

    def _described(self, face: Face) -> Face:
        return replace(face, embedding=self._embedding(_cropped(face, self._settings)))

    def _embedding(self, cloud: np.ndarray) -> np.ndarray:
        image = depth_images(cloud, settings=self._settings)[0]
        return self._graph("embed_image", depth_image=image.astype(np.float32))["embedding"]
