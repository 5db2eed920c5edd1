"""Depth images of newly drawn people, one scan each. This runs in workers that have no TensorFlow."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.errors import ScanError
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud
from facedi_tf.synthesis.capture import Capture, capture, random_conditions
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.sites import Site

_PEOPLE_AT_ONCE = 50
_FIELD_MM = 230
_MOST_POSE_ERROR_DEGREES = 20  # an image from a worse pose teaches nothing about identity
_LEAST_QUALITY = 0.15


def rendered_people(
    model: FaceModel, locator: LiteModel, rng: np.random.Generator, preprocessing: Preprocessing
) -> Iterator[Arrays]:
    """Each person's face-model weights, and a depth image with the errors that the locator really makes."""
    while True:
        codes = np.array([Site().person(model, rng) for _ in range(_PEOPLE_AT_ONCE)])
        for code, shape in zip(codes, model.shapes(codes), strict=True):
            scene = capture(model, shape, replace(random_conditions(rng), field=_FIELD_MM), rng)
            try:
                image = _depth_image(scene, locator, preprocessing)
            except ScanError:
                continue
            yield {"image": image, "code": code.astype(np.float16)}


def _depth_image(scene: Capture, locator: LiteModel, preprocessing: Preprocessing) -> np.ndarray:
    found = locator("embed_depth", depth=scene.depth, intrinsics=scene.camera.intrinsics)
    agreement = (np.trace(found["pose"].T @ scene.rotation) - 1) / 2
    if not (agreement > np.cos(np.radians(_MOST_POSE_ERROR_DEGREES)) and found["quality"] > _LEAST_QUALITY):
        raise ScanError("the face was not found")
    points = (scene.points - found["nose_tip"]) @ (found["pose"] if preprocessing.correct_pose else np.eye(3))
    return depth_images(face_cloud(points, np.zeros(3), preprocessing), settings=preprocessing)[0]
