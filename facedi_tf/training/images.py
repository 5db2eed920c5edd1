"""The thesis networks' inputs for a list of records."""

from collections.abc import Sequence

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.corpora import Record
from facedi_tf.descriptors import descriptor_image
from facedi_tf.errors import ScanError
from facedi_tf.preprocessing import depth_images
from facedi_tf.preprocessing.depth_image import AUGMENTATIONS, SIZE
from facedi_tf.recognition.thesis_model import thesis_face
from facedi_tf.training.config import Config
from facedi_tf.training.data import Dataset, Mapped
from facedi_tf.training.examples import Example, scan_of


def network_inputs(data: Dataset, records: Sequence[Record], name: str, config: Config, augment: bool) -> Mapped:
    if name == "rgb":
        return data.map("colour images", _colour, records, np.zeros((1, SIZE, SIZE, 3), np.uint8))
    copies = len(AUGMENTATIONS) if augment else 1

    def fit(example: Example) -> np.ndarray:
        if len(example["depth_images"]):  # made on Beam workers
            return example["depth_images"][:copies]
        return depth_images(thesis_face(scan_of(example), config.preprocessing), augment)

    like = np.zeros((copies, SIZE, SIZE), np.uint8)
    depth = data.map("depth images", fit, records, like, config.preprocessing, locator_version(records, config))
    stretch = config.stretch if name == "sigmoid" else 0
    return data.remap(f"{name} images", lambda images: descriptor_image(name, images, stretch), depth, stretch)


def locator_version(records: Sequence[Record], config: Config) -> str | None:
    """What the shipped model adds to a cache's name, since it finds the nose where a landmark does not."""
    marked = all(record.nose_tip or record.path is None for record in records)
    return None if marked and not config.preprocessing.correct_pose else Bundle.load().fingerprint


def _colour(example: Example) -> np.ndarray:
    if len(example["colour"]) == 0:
        raise ScanError("has no readable colour image")
    return example["colour"][None]
