"""Metric front views of a sample: each cell holds the mean of its nearest points."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.sampling import Sample


class View(NamedTuple):
    rows: int
    columns: int
    cell_mm: float
    depth_mm: float  # how far it sees in front of its centre, and behind


ROOM = View(112, 144, 20.0, 1600.0)
HEAD = View(48, 48, 5.0, 160.0)


def accumulate(cells: tf.Tensor, values: list[tf.Tensor], count: int) -> tf.Tensor:
    """Sum each of the (N,) values by cell -> (count, len(values))."""
    return tf.scatter_nd(tf.cast(cells, tf.int32)[:, None], tf.stack(values, 1), (count, len(values)))


def inside(value: tf.Tensor, low: float, high: float) -> tuple[tf.Tensor, tf.Tensor]:
    """Whole numbers clipped to a range, and 1 where that left them unchanged."""
    clipped = tf.clip_by_value(value, low, high)
    return clipped, tf.nn.relu(1 - tf.abs(value - clipped))


def rasterise(sample: Sample, centre: tf.Tensor, view: View, extra: tf.Tensor | None = None) -> tf.Tensor:
    """-> (rows, columns, 4): occupancy, then x, y and z from the centre; then the mean of `extra`.

    TFLite can scatter only sums, so weights that grow exponentially with z stand in for a z-buffer.
    """
    x, y, z = tf.unstack(sample.points - centre[:, None])
    column, in_x = inside(tf.floor(x / view.cell_mm + view.columns / 2), 0, view.columns - 1)
    row, in_y = inside(tf.floor(view.rows / 2 - y / view.cell_mm), 0, view.rows - 1)
    nearness = z / view.depth_mm
    _, in_z = inside(tf.floor(nearness), -1, 0)
    weight = tf.exp(36 * tf.clip_by_value(nearness, -1, 1)) * sample.valid * in_x * in_y * in_z
    values = [x, y, z] if extra is None else [x, y, z, extra]
    sums = accumulate(row * view.columns + column, [weight] + [weight * v for v in values], view.rows * view.columns)
    return tf.reshape(sums / tf.maximum(sums[:, :1], 1e-20), (view.rows, view.columns, -1))


def room_centre(sample: Sample) -> tf.Tensor:
    """Where to put the room view: on the nearer things in the scan, and reaching back from the nearest."""
    z = sample.points[2]
    front = tf.reduce_max(z - (1 - sample.valid) * 1e7)
    weight = tf.exp(tf.clip_by_value((z - front) / 800, -20, 0)) * sample.valid
    middle = tf.reduce_sum(sample.points * weight, 1) / (tf.reduce_sum(weight) + 1e-6)
    return tf.stack([middle[0], middle[1], front + 1 - ROOM.depth_mm])


def cell_centres(view: View) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of each cell, from the view's centre."""
    x, y = np.meshgrid(np.arange(view.columns) + 0.5 - view.columns / 2, view.rows / 2 - np.arange(view.rows) - 0.5)
    return (x * view.cell_mm).astype(np.float32), (y * view.cell_mm).astype(np.float32)
