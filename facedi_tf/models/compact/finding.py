"""Where in a scan the people are."""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.networks import Heat
from facedi_tf.models.compact.rasters import ROOM, cell_centres, nearest_means, room_centre
from facedi_tf.models.compact.sampling import Source
from facedi_tf.models.compact.tensors import channels_first, part, product
from facedi_tf.models.signatures import Outputs

MOST_PEOPLE = 8
_HEAT = ROOM._replace(rows=ROOM.rows // 2, columns=ROOM.columns // 2, cell_mm=2 * ROOM.cell_mm)  # the finder's output
_HOTTEST_CELLS = 48
_HEAD_RADIUS_MM = 90.0
_APART_MM = 150.0  # two places that are closer are on one head
_RAMP_MM = 20.0


def find_people(finder: keras.Model, source: Source) -> Outputs:
    """The likeliest heads: their (K, 3) `places`, and the (K,) beliefs that each is a `person` and shows a `face`."""
    sample = source.overview()
    centre = room_centre(sample)
    offsets = sample.points - tf.reshape(centre, (3, 1))
    raster = nearest_means(ROOM, offsets, sample.valid, part(offsets, 2))
    filled, z_sum = tf.split(_pooled(raster), 2)
    beliefs = tf.sigmoid(channels_first(finder(tf.expand_dims(raster, 0)))) * tf.minimum(filled, 1.0)

    person, hottest = tf.math.top_k(tf.reduce_max(beliefs, 0), _HOTTEST_CELLS)
    cells = tf.concat([np.reshape(cell_centres(_HEAT), (2, -1)), z_sum / (filled + 1e-9), part(beliefs, Heat.FACE)], 0)
    hot = tf.gather(cells, hottest, axis=1)
    places, face = part(hot, 0, 3), part(hot, 3)

    same_head = _within(places, _HEAD_RADIUS_MM)
    weights = same_head * (tf.square(person) + 1e-12)
    places = product(places, weights / tf.reduce_sum(weights, 1, keepdims=True), transpose_right=True)
    hotter = np.tri(_HOTTEST_CELLS, k=-1, dtype=np.float32)
    is_peak = tf.nn.relu(1 - tf.reduce_sum(_within(places, _APART_MM) * hotter, 1))
    person, chosen = tf.math.top_k(person * is_peak, MOST_PEOPLE)
    return {
        "places": tf.gather(tf.transpose(places), chosen) + centre,
        "person": person,
        "face": tf.gather(tf.reduce_max(same_head * face, 1) * is_peak, chosen),
    }


def _pooled(raster: tf.Tensor) -> tf.Tensor:
    """The sum of the four room cells under each of the finder's; TFLite's own pooling is slow on one channel."""
    rows = tf.add(*tf.split(tf.reshape(raster, (-1, 2 * ROOM.columns)), 2, 1))
    pairs = np.repeat(np.eye(_HEAT.columns, dtype=np.float32), 2, 0)
    return tf.reshape(tf.matmul(rows, pairs), (raster.shape[0], -1))


def _within(places: tf.Tensor, reach: float) -> tf.Tensor:
    """For each two of (3, N) places, 1 if they are well within reach, falling to 0 at it."""
    squares = tf.math.squared_difference(tf.expand_dims(places, 2), tf.expand_dims(places, 1))
    return tf.clip_by_value((reach - tf.sqrt(tf.reduce_sum(squares, 0))) / _RAMP_MM, 0, 1)
