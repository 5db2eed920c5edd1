"""The pose-normalised descriptor image: the face unwrapped ear to ear, as heights over a mean face."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.rasters import accumulate, numbered
from facedi_tf.models.compact.tensors import channels_first, column, part, smooth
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
    offsets = points - HEAD_CENTRE[:, None]
    xx, yy, zz = tf.split(tf.square(offsets), 3)
    z, ring_squared = part(offsets, 2), xx + zz + 1e-3
    ring = tf.sqrt(ring_squared)
    across_and_up = part(offsets, 0, 2) / tf.concat([ring + 0.2 * z, tf.sqrt(ring_squared + yy) + 0.2 * ring], 0)
    cells_a_unit = column(COLUMNS / 2, -ROWS / (_TOP - _BOTTOM))
    cells, on_map = numbered((across_and_up - column(-1, _TOP)) * cells_a_unit, (COLUMNS, ROWS))
    return cells, on_map * tf.clip_by_value(tf.reshape(z, (-1,)), 0, 1)


def heights(points: tf.Tensor, cells: tf.Tensor, template: Template) -> tuple[tf.Tensor, tf.Tensor]:
    """Each point's (1, N) signed distance from its cell's plane, and that plane's (3, N) normal."""
    planes = channels_first(tf.gather(template.planes, cells))
    normals = part(planes, 0, 3)
    return tf.reduce_sum(normals * points, 0, keepdims=True) - part(planes, 3), normals


def roughness(image: tf.Tensor) -> tf.Tensor:
    """Of a (CHANNELS, ROWS, COLUMNS) map: how far, in mm, a bare cell lies from the mean of the two beside it."""
    height, bare = (
        [part(part(image, channel), start, COLUMNS - 2, axis=2) for start in range(3)]
        for channel in (Channel.HEIGHT, Channel.BARE_FACE)
    )
    weight, gaps = bare[0] * bare[1] * bare[2], tf.abs(height[1] - (height[0] + height[2]) / 2)
    return tf.reduce_sum(gaps * weight) / (tf.reduce_sum(weight) + 1)


def face_map(points: tf.Tensor, valid: tf.Tensor, is_face: tf.Tensor, template: Template) -> tf.Tensor:
    """(3, N) points in the head frame -> (CHANNELS, ROWS, COLUMNS)."""
    cells, on_map = cells_of(points)
    height, _ = heights(points, cells, template)
    weight = valid * on_map * tf.clip_by_value(REACH_MM - tf.abs(height), 0, 1)
    values = tf.concat([height, tf.reshape(is_face, (1, -1))], 0)
    sums = accumulate(cells, weight, values, ROWS * COLUMNS) * template.region
    # A slight blur fills the cells that a coarse sensor skips, and leaves the others as they are.
    total, height_sum, face_sum = tf.split(smooth(tf.reshape(sums, (CHANNELS, ROWS, COLUMNS)), 0.08), CHANNELS)
    coverage = tf.minimum(4 * total, 1.0) * template.region.reshape(ROWS, COLUMNS)
    share = coverage / (total + 1e-6)
    return tf.concat([height_sum * share, coverage, face_sum * share], 0)
