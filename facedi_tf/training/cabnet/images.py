"""The networks' inputs for a list of records."""

import hashlib
from collections.abc import Sequence

import numpy as np

from facedi_tf.corpora import Record
from facedi_tf.descriptors import descriptor_image
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.preprocessing import depth_images
from facedi_tf.preprocessing.depth_image import AUGMENTATIONS, SIZE
from facedi_tf.recognition.runners.thesis import thesis_face
from facedi_tf.training.cabnet_recipe import Recipe
from facedi_tf.training.data import Dataset, Mapped
from facedi_tf.training.examples import Example, scan_of

_AT_ONCE = 16  # images; more would not fit the processor's cache


def network_inputs(data: Dataset, records: Sequence[Record], name: str, recipe: Recipe, augment: bool) -> Mapped:
    """In a recipe that blends, each copy is followed by its mirror image."""
    if name == "rgb":
        return data.map("colour images", _colour, records, np.zeros((1, SIZE, SIZE, 3), np.uint8))
    copies, settings = len(AUGMENTATIONS) if augment else 1, recipe.preprocessing

    def fit(example: Example) -> np.ndarray:
        if len(example["depth_images"]):  # made on Beam workers
            return example["depth_images"][:copies]
        return depth_images(thesis_face(scan_of(example), settings), augment, settings)

    depth = data.map("depth images", fit, records, np.zeros((copies, SIZE, SIZE), np.uint8), settings)
    if recipe.blends:
        depth = data.remap("mirror images", _with_mirror_images, depth)
    if name in recipe.own_descriptors:  # only its results tell whether a user's function has changed
        values = encoded(name, depth.flat, recipe)
        return depth._replace(values=values.reshape(len(records), -1, *values.shape[1:]), name=content_of(values))
    stretch = recipe.stretch if name == "sigmoid" else 0
    return data.remap(f"{name} images", lambda images: encoded(name, images, recipe), depth, stretch)


def encoded(name: str, depth: np.ndarray, recipe: Recipe) -> np.ndarray:
    """(N, SIZE, SIZE) depth images -> (N, SIZE, SIZE, channels) descriptor images."""

    def encode(images: np.ndarray) -> np.ndarray:
        if name in recipe.own_descriptors:
            return np.array([_checked(name, recipe.own_descriptors[name](image.copy())) for image in images])
        return descriptor_image(name, images, recipe.stretch)

    result = np.empty((len(depth), *encode(depth[:1]).shape[1:]), np.uint8)
    for start in range(0, len(depth), _AT_ONCE):
        result[start : start + _AT_ONCE] = encode(depth[start : start + _AT_ONCE])
    return result


def content_of(images: np.ndarray) -> str:
    return hashlib.sha256(images.data).hexdigest()


def _with_mirror_images(images: np.ndarray) -> np.ndarray:
    return np.stack([images, images[..., ::-1]], 1).reshape(-1, SIZE, SIZE)


def _checked(name: str, result: np.ndarray) -> np.ndarray:
    image = np.atleast_3d(result)
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[:2] != (SIZE, SIZE):
        raise FacediError(
            f"the descriptor {name!r} must return uint8 of shape ({SIZE}, {SIZE}) or ({SIZE}, {SIZE}, channels), "
            f"got {image.dtype} of shape {np.shape(result)}"
        )
    return image


def _colour(example: Example) -> np.ndarray:
    if len(example["colour"]) == 0:
        raise ScanError("has no readable colour image")
    return example["colour"][None]
