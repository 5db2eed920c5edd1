"""Joins the thesis's preprocessing to the shipped locator, for scans that have no nose landmark."""

from functools import cache

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.locating import Graph, find_face
from facedi_tf.scans import Scan


@cache
def _locator() -> LiteModel:
    return LiteModel(Bundle.load().tflite)


def locate(scan: Scan) -> Face:
    return find_face(_locator(), scan)


def thesis_face(scan: Scan, settings: Preprocessing) -> np.ndarray:
    """The cropped, nose-centred cloud."""
    if scan.nose_tip is not None and not settings.correct_pose:
        return face_cloud(scan.points, scan.nose_tip, settings)
    face = locate(scan)
    points = face.scan.points - (face.nose_tip if face.scan.nose_tip is None else face.scan.nose_tip)
    return face_cloud(points @ face.pose if settings.correct_pose else points, np.zeros(3), settings)


def thesis_embedding(graph: Graph, bundle: Bundle, scan: Scan) -> np.ndarray:
    image = depth_images(thesis_face(scan, Preprocessing(**bundle.settings["preprocessing"])))[0]
    return graph("embed_image", depth_image=image.astype(np.float32))["embedding"]
