"""Metric front views of a sample: each cell holds the mean of its nearest points.

Images are channels-first throughout the geometry, since TFLite is slow to slice a short last axis.
"""

from functools import reduce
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
    """Sum each of the (N,) values by cell -> (len(values), count)."""
    index = tf.reshape(tf.cast(cells, tf.int32), (-1, 1))
    return tf.transpose(tf.scatter_nd(index, tf.transpose(tf.stack(values)), (count, len(values))))


def inside(value: tf.Tensor, low: float, high: float) -> tuple[tf.Tensor, tf.Tensor]:
    """Whole numbers clipped to a range, and 1 where that left them unchanged."""
    clipped = tf.clip_by_value(value, low, high)
    return clipped, tf.nn.relu(1 - tf.abs(value - clipped))


def cells_in(view: View, x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Cell numbers, and 1 for the points that are in view."""
    column, in_x = inside(tf.floor(x / view.cell_mm + view.columns / 2), 0, view.columns - 1)
    row, in_y = inside(tf.floor(view.rows / 2 - y / view.cell_mm), 0, view.rows - 1)
    return row * view.columns + column, in_x * in_y


def shifted(images: tf.Tensor, axis: int, steps: list[int]) -> list[tf.Tensor]:
    """For each step, the (..., H, W) images whose cells hold the neighbour that far along axis -1 or -2."""
    reach, rank = max(map(abs, steps)), len(images.shape)
    padded = tf.pad(images, [(reach, reach) if index == rank + axis else (0, 0) for index in range(rank)])
    size = [images.shape[axis] if index == rank + axis else -1 for index in range(rank)]
    return [tf.slice(padded, (reach + step) * np.eye(rank, dtype=np.int32)[axis], size) for step in steps]


def smooth(images: tf.Tensor, weight: float, reach: int = 1) -> tf.Tensor:
    """Add `weight` times each neighbour along both axes; in TFLite this beats a one-channel convolution."""
    for axis in (-1, -2):
        images += weight * reduce(tf.add, shifted(images, axis, [step for step in range(-reach, reach + 1) if step]))
    return images


def rasterise(sample: Sample, centre: tf.Tensor, view: View, extra: tf.Tensor | None = None) -> tf.Tensor:
    """-> (4, rows, columns): occupancy, then x, y and z from the centre; then the mean of `extra`.

    TFLite can scatter only sums, so weights that grow exponentially with z stand in for a z-buffer.
    """
    x, y, z = tf.unstack(sample.points - centre[:, None])
    cells, in_view = cells_in(view, x, y)
    nearness = z / view.depth_mm
    _, in_z = inside(tf.floor(nearness), -1, 0)
    weight = tf.exp(36 * tf.clip_by_value(nearness, -1, 1)) * sample.valid * in_view * in_z
    values = [x, y, z] if extra is None else [x, y, z, extra]
    sums = accumulate(cells, [weight] + [weight * v for v in values], view.rows * view.columns)
    return tf.reshape(sums / tf.maximum(sums[:1], 1e-20), (-1, view.rows, view.columns))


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
