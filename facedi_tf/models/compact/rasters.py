"""Metric front views of a sample: each cell holds the mean of its nearest points."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.sampling import Sample
from facedi_tf.models.compact.tensors import channels_first, column, part

_NEARNESS_GAIN = 36  # across a view's depth; any more would overflow float32


class View(NamedTuple):
    rows: int
    columns: int
    cell_mm: float
    depth_mm: float  # how far it sees in front of its centre, and behind


ROOM = View(112, 144, 20.0, 1600.0)
HEAD = View(48, 48, 5.0, 160.0)


def accumulate(cells: tf.Tensor, weight: tf.Tensor, values: tf.Tensor, count: int) -> tf.Tensor:
    """By cell, the sum of the weights and then the weighted sums of (K, N) values -> (1 + K, count)."""
    weight = tf.reshape(weight, (1, -1))
    terms = tf.transpose(tf.concat([weight, weight * values], 0))
    return channels_first(tf.scatter_nd(tf.reshape(cells, (-1, 1)), terms, (count, terms.shape[1])))


def numbered(coordinates: tf.Tensor, extent: tuple[int, ...]) -> tuple[tf.Tensor, tf.Tensor]:
    """(2 or 3, N) columns, rows and perhaps layers -> cell numbers, and 1 for those within the grid's `extent`."""
    whole = tf.floor(coordinates)
    clipped = tf.minimum(tf.nn.relu(whole), column(*extent) - 1)
    numbers = tf.reduce_sum(clipped * column(1, extent[0], 0)[: len(extent)], 0)
    return tf.cast(numbers, tf.int32), tf.nn.relu(1 - tf.reduce_sum(tf.math.squared_difference(whole, clipped), 0))


def cells_in(view: View, offsets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """(3, N) points from a view's centre -> their cell numbers, and 1 for those in view."""
    extent = view.columns, view.rows, 1
    return numbered(offsets / column(view.cell_mm, -view.cell_mm, 2 * view.depth_mm) + column(*extent) / 2, extent)


def nearest_means(view: View, offsets: tf.Tensor, valid: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """-> (1 + K, rows, columns): occupancy, then the mean of (K, N) values over each cell's nearest points.

    TFLite can scatter only sums, so weights that grow exponentially with z stand in for a z-buffer.
    """
    cells, in_view = cells_in(view, offsets)
    weight = tf.exp(_NEARNESS_GAIN * tf.clip_by_value(part(offsets, 2) / view.depth_mm, -1, 1)) * (valid * in_view)
    sums = accumulate(cells, weight, values, view.rows * view.columns)
    return tf.reshape(sums / tf.maximum(part(sums, 0), 1e-20), (-1, view.rows, view.columns))


def rasterise(sample: Sample, centre: tf.Tensor, view: View, extra: tf.Tensor | None = None) -> tf.Tensor:
    """-> (4, rows, columns): occupancy, then x, y and z from the centre; then the mean of `extra`."""
    offsets = sample.points - tf.reshape(centre, (3, 1))
    values = offsets if extra is None else tf.concat([offsets, tf.reshape(extra, (1, -1))], 0)
    return nearest_means(view, offsets, sample.valid, values)


def front_of(sample: Sample) -> tf.Tensor:
    """The z of the nearest point."""
    return tf.reduce_max(part(sample.points, 2) - (1 - sample.valid) * 1e7)


def room_centre(sample: Sample) -> tf.Tensor:
    """Where to put the room view: on the nearer things in the scan, and reaching back from the nearest."""
    front = front_of(sample)
    weight = tf.exp(tf.clip_by_value((part(sample.points, 2) - front) / 800, -20, 0)) * sample.valid
    middle = tf.reduce_sum(sample.points * weight, 1) / (tf.reduce_sum(weight) + 1e-6)
    return tf.concat([part(middle, 0, 2), tf.reshape(front + (1 - ROOM.depth_mm), (1,))], 0)


def cell_centres(view: View) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of each cell, from the view's centre."""
    x, y = np.meshgrid(np.arange(view.columns) + 0.5 - view.columns / 2, view.rows / 2 - np.arange(view.rows) - 0.5)
    return (x * view.cell_mm).astype(np.float32), (y * view.cell_mm).astype(np.float32)
