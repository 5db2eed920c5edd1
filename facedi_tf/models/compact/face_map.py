"""The pose-normalised descriptor image: the face unwrapped ear to ear, as heights over a mean face."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.rasters import accumulate, inside, smooth
from facedi_tf.synthesis.face_model import HEAD_CENTRE

ROWS, COLUMNS = 48, 56
NOSE_CELL = (23, 28)
REACH_MM = 22.0  # points farther than this from the mean face are something else
_TOP, _BOTTOM = 0.70, -0.88


class Channel(IntEnum):
    HEIGHT = 0  # in mm
    COVERAGE = 1
    BARE_FACE = 2  # the locator's belief


CHANNELS = len(Channel)


class Template(NamedTuple):
    """The mean face, as one tangent plane for each cell."""

    planes: np.ndarray  # (cells, 4): unit normal, and its dot product with the surface point
    region: np.ndarray  # (cells,): 1 on the face, 0 on neck and scalp


def cells_of(points: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """(3, N) points in the head frame -> their cell numbers, and 1 for those on the map.

    The ratios follow longitude and latitude, with cells smallest at the nose; atan2 is far slower in TFLite.
    """
    x, y, z = tf.unstack(points - HEAD_CENTRE[:, None])
    ring_squared = x * x + z * z + 1e-3
    ring = tf.sqrt(ring_squared)
    across = x / (ring + 0.2 * z)
    up = y / (tf.sqrt(ring_squared + y * y) + 0.2 * ring)
    column, in_x = inside(tf.floor((across + 1) * (COLUMNS / 2)), 0, COLUMNS - 1)
    row, in_y = inside(tf.floor((_TOP - up) * (ROWS / (_TOP - _BOTTOM))), 0, ROWS - 1)
    return row * COLUMNS + column, in_x * in_y * tf.clip_by_value(z, 0, 1)


def heights(points: tf.Tensor, cells: tf.Tensor, template: Template) -> tuple[tf.Tensor, list[tf.Tensor]]:
    """Each point's signed distance from its cell's plane, and that plane's (3, N) normal."""
    planes = tf.transpose(tf.gather(template.planes, tf.cast(cells, tf.int32)))
    *normal, offset = tf.unstack(planes)
    x, y, z = tf.unstack(points)
    return normal[0] * x + normal[1] * y + normal[2] * z - offset, normal


def roughness(image: tf.Tensor) -> tf.Tensor:
    """Of a (ROWS, COLUMNS, CHANNELS) map: how far, in mm, a bare cell lies from the mean of the two beside it."""
    height, _, bare = tf.unstack(tf.transpose(image, (2, 0, 1)))
    weight = bare[:, :-2] * bare[:, 1:-1] * bare[:, 2:]
    gaps = tf.abs(height[:, 1:-1] - (height[:, :-2] + height[:, 2:]) / 2)
    return tf.reduce_sum(gaps * weight) / (tf.reduce_sum(weight) + 1)


def face_map(points: tf.Tensor, valid: tf.Tensor, is_face: tf.Tensor, template: Template) -> tf.Tensor:
    """(3, N) points in the head frame -> (CHANNELS, ROWS, COLUMNS)."""
    cells, on_map = cells_of(points)
    height, _ = heights(points, cells, template)
    weight = valid * on_map * tf.clip_by_value(REACH_MM - tf.abs(height), 0, 1)
    sums = accumulate(cells, [weight * height, weight, weight * is_face], ROWS * COLUMNS) * template.region
    # A slight blur fills the cells that a coarse sensor skips, and leaves the others as they are.
    height_sum, total, face_sum = tf.unstack(smooth(tf.reshape(sums, (CHANNELS, ROWS, COLUMNS)), 0.08))
    coverage = tf.minimum(4 * total, 1.0) * template.region.reshape(ROWS, COLUMNS)
    share = coverage / (total + 1e-6)
    return tf.stack([height_sum * share, coverage, face_sum * share])
