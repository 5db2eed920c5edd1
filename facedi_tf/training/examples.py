"""The example schema that every TFDS builder shares, and the way between it and a `Scan`."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from facedi_tf.corpora import Record
from facedi_tf.corpora.corpus import Reader, unreadable
from facedi_tf.errors import ScanError
from facedi_tf.preprocessing import Preprocessing, depth_images
from facedi_tf.preprocessing.depth_image import SIZE
from facedi_tf.recognition.runners.thesis import thesis_face
from facedi_tf.scans import Scan

Example = dict[str, Any]
TEXT = ("key", "subject", "session", "variation", "role", "error")
ARRAYS: dict[str, tuple[tuple[int | None, ...], type]] = {
    "points": ((None, 3), np.float32),
    "nose_tip": ((3,), np.float32),  # NaN where the dataset has none
    "landmarks": ((None, 3), np.float32),
    "axes_known": ((), np.bool_),
    "other_scales": ((None,), np.float32),
    "colour": ((None, SIZE, 3), np.uint8),  # no rows where the dataset has none
    "depth_images": ((None, SIZE, SIZE), np.uint8),  # the 13 augmented ones, if preprocessing ran in the build
}


def make_example(record: Record, read: Reader, preprocessing: Preprocessing | None) -> tuple[str, Example]:
    """A scan that cannot be read is kept, with its `error`, so that it is counted and not forgotten."""
    example: Example = {name: np.zeros([size or 0 for size in shape], kind) for name, (shape, kind) in ARRAYS.items()}
    example |= {name: getattr(record, name, "") for name in TEXT}
    example |= {"landmark_names": [], "nose_tip": np.full(3, np.nan, np.float32), "colour": _colour(record)}
    try:
        scan, landmarks, _ = read(record)
        example |= {
            "points": scan.points,
            "landmarks": np.array(list(landmarks.values()), np.float32).reshape(-1, 3),
            "landmark_names": list(landmarks),
            "axes_known": scan.axes_known,
            "other_scales": np.array(scan.other_scales, np.float32),
        }
        if scan.nose_tip is not None:
            example["nose_tip"] = scan.nose_tip.astype(np.float32)
        if preprocessing:
            example["depth_images"] = depth_images(thesis_face(scan_of(example), preprocessing), True, preprocessing)
    except ScanError as error:
        example["error"] = unreadable(record, error)
    return record.key, example


def scan_of(example: Example) -> Scan:
    if example["error"]:
        raise ScanError(example["error"])
    return Scan(
        example["points"],
        nose_tip=None if np.isnan(example["nose_tip"]).any() else example["nose_tip"],
        other_scales=tuple(example["other_scales"].tolist()),
        axes_known=bool(example["axes_known"]),
    )


def _colour(record: Record) -> np.ndarray:
    """The central square; these datasets frame the face."""
    nothing = np.zeros((0, SIZE, 3), np.uint8)
    if record.colour is None:
        return nothing
    try:
        with Image.open(record.colour, formats=("PNG", "BMP", "PPM", "JPEG")) as image:
            return np.asarray(ImageOps.fit(image.convert("RGB"), (SIZE, SIZE)))
    except OSError, ValueError, Image.DecompressionBombError:  # it counts as a miss for the RGB baseline only
        return nothing
