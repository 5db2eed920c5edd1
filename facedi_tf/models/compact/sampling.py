"""Fixed-size samples of a scan, so that the rest of the graph has static shapes and a fixed cost.

A sample is a (3, N) tensor of points and an (N,) tensor that is 1 where the point is real.
"""

from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

SIDE = 144
SIZE = SIDE * SIDE
_REACH_MM = 135.0  # around a face
_FARTHEST_MM = 1e6


class Sample(NamedTuple):
    points: tf.Tensor
    valid: tf.Tensor


class Source(Protocol):
    def overview(self) -> Sample: ...

    def around(self, centre: tf.Tensor) -> Sample: ...


class DepthSource:
    """An (H, W) depth frame in mm, with intrinsics (fx, fy, cx, cy)."""

    def __init__(self, depth: tf.Tensor, intrinsics: tf.Tensor) -> None:
        self.depth = depth
        self.size = tf.cast(tf.shape(depth), tf.float32)
        # As (row, column) pairs. Rows run down, against y.
        self.focal = tf.stack([-intrinsics[1], intrinsics[0]])
        self.principal = tf.stack([intrinsics[3], intrinsics[2]])

    def overview(self) -> Sample:
        return self._window(self.size / 2, self.size)

    def around(self, centre: tf.Tensor) -> Sample:
        pixels_per_mm = self.focal / tf.maximum(-centre[2], 1.0)
        middle = self.principal + tf.stack([centre[1], centre[0]]) * pixels_per_mm
        return self._window(middle, 2 * _REACH_MM * tf.abs(pixels_per_mm))

    def _window(self, middle: tf.Tensor, extent: tf.Tensor) -> Sample:
        steps = np.arange(SIDE, dtype=np.float32) - SIDE // 2
        wanted = tf.floor(tf.floor(middle)[:, None] + tf.maximum(extent / SIDE, 1.0)[:, None] * steps)
        pixels = tf.minimum(tf.maximum(wanted, 0.0), self.size[:, None] - 1)
        inside = tf.cast(tf.equal(wanted, pixels), tf.float32)
        index = tf.cast(pixels, tf.int32)
        depth = tf.gather(tf.gather(self.depth, index[0]), index[1], axis=1)
        depth = tf.where(tf.abs(depth) < _FARTHEST_MM, depth, tf.zeros((SIDE, SIDE)))  # drops NaN too
        depth = tf.reshape(tf.nn.relu(depth) * inside[0][:, None] * inside[1], (SIDE, SIDE))
        rays = (pixels - self.principal[:, None]) / self.focal[:, None]
        points = tf.stack([depth * rays[1], depth * rays[0][:, None], -depth])
        return Sample(tf.reshape(points, (3, SIZE)), tf.reshape(tf.minimum(depth, 1.0), (SIZE,)))


class PointSource:
    """(N, 3) points in mm, with y roughly up and +z toward the sensor."""

    def __init__(self, points: tf.Tensor) -> None:
        self.points = points

    def overview(self) -> Sample:
        count = tf.cast(tf.shape(self.points)[0], tf.float32)
        stride = tf.maximum(count / SIZE, 1.0)
        # Jitter keeps the stride from picking the same few columns of an organised cloud.
        jitter = np.random.RandomState(0).rand(SIZE).astype(np.float32)
        wanted = tf.floor(np.arange(SIZE, dtype=np.float32) * stride + jitter * (stride - 1))
        index = tf.minimum(tf.cast(wanted, tf.int32), tf.shape(self.points)[0] - 1)
        points = tf.reshape(tf.transpose(tf.gather(self.points, index)), (3, SIZE))
        valid = (wanted < count) & (tf.abs(points[0]) + tf.abs(points[1]) + tf.abs(points[2]) < _FARTHEST_MM)
        return Sample(tf.where(valid, points, 0.0), tf.cast(valid, tf.float32))

    def around(self, centre: tf.Tensor) -> Sample:
        within = tf.cast(tf.abs(self.points - centre) < [_REACH_MM, _REACH_MM, 160], tf.float32)
        near = tf.nn.relu(tf.matmul(within, tf.ones((3, 1)))[:, 0] - 2)
        rank = tf.cumsum(near)
        share = SIZE / tf.maximum(tf.reduce_sum(near), SIZE)
        # Each slot takes the first near point that falls into it; slot 0 collects all others.
        slot = tf.floor(rank * share)
        slot = slot * (slot - tf.floor((rank - near) * share))
        packed = tf.scatter_nd(tf.cast(slot, tf.int32)[:, None], self.points, (SIZE + 1, 3))
        filled = np.arange(SIZE, dtype=np.float32) + 1 <= tf.floor(tf.reduce_sum(near) * share)
        return Sample(tf.transpose(packed[1:]), tf.cast(filled, tf.float32))
