"""Fixed-size samples of a scan, so that the rest of the graph has static shapes and a fixed cost.

A sample is a (3, N) tensor of points and an (N,) tensor that is 1 where the point is real.
"""

from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from facedi_tf.scans import lens

_SIDE = 112
_SIZE = _SIDE**2  # points in a sample
_REACH_MM = 120.0  # around a face
_LENS_KNOTS = 9
_LENS_STEPS = 3
_WIDEST_RAY = 3.0  # the tangent of its angle from the axis
_DEPTH_REACH_MM = 160.0
_FARTHEST_MM = 1e6


class Sample(NamedTuple):
    points: tf.Tensor
    valid: tf.Tensor


class Source(Protocol):
    def overview(self) -> Sample: ...

    def around(self, centre: tf.Tensor) -> Sample: ...


class DepthSource:
    """An (H, W) depth frame in mm, with intrinsics (fx, fy, cx, cy) and perhaps a lens's eight coefficients."""

    def __init__(self, depth: tf.Tensor, intrinsics: tf.Tensor, distortion: tf.Tensor | None = None) -> None:
        self.depth = depth
        self.distortion = None if distortion is None else tf.unstack(distortion)
        self.size = tf.cast(tf.shape(depth), tf.float32)
        # As (row, column) pairs.
        self.focal = tf.stack([intrinsics[1], intrinsics[0]])
        self.principal = tf.stack([intrinsics[3], intrinsics[2]])

    def overview(self) -> Sample:
        return self._window(self.size / 2, self.size)

    def around(self, centre: tf.Tensor) -> Sample:
        distance = tf.maximum(-centre[2], 1.0)
        right, down = centre[0] / distance, -centre[1] / distance
        if self.distortion is not None:
            right, down = lens.distort(right, down, self.distortion)
        middle = self.principal + tf.stack([down, right]) * self.focal
        return self._window(middle, 2 * _REACH_MM * self.focal / distance)

    def _window(self, middle: tf.Tensor, extent: tf.Tensor) -> Sample:
        side = _SIDE
        steps = np.arange(side, dtype=np.float32) - side // 2
        wanted = tf.floor(tf.floor(middle)[:, None] + tf.maximum(extent / side, 1.0)[:, None] * steps)
        pixels = tf.minimum(tf.maximum(wanted, 0.0), self.size[:, None] - 1)
        inside = tf.cast(tf.equal(wanted, pixels), tf.float32)
        index = tf.cast(pixels, tf.int32)
        depth = tf.gather(tf.gather(self.depth, index[0]), index[1], axis=1)
        depth = tf.where(tf.abs(depth) < _FARTHEST_MM, depth, tf.zeros((side, side)))  # drops NaN too
        depth = tf.reshape(tf.nn.relu(depth) * inside[0][:, None] * inside[1], (side, side))
        seen = tf.reshape((pixels - self.principal[:, None]) / self.focal[:, None], (2, side))
        right, down = (seen[1], seen[0][:, None]) if self.distortion is None else _rays(seen, self.distortion)
        points = tf.stack([depth * right, depth * -down, -depth])
        return Sample(tf.reshape(points, (3, side * side)), tf.reshape(tf.minimum(depth, 1.0), (side * side,)))


def _rays(seen: tf.Tensor, distortion: list[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
    """The (side, side) rays behind a window's (2, side) rows and columns. A lens is smooth, so a few knots serve."""
    first, span = seen[:, :1], seen[:, -1:] - seen[:, :1] + 1e-6
    knots = np.linspace(0, 1, _LENS_KNOTS, dtype=np.float32)
    places, blank = first + span * knots, np.zeros((_LENS_KNOTS, _LENS_KNOTS), np.float32)
    right, down, _ = lens.undistort(places[1] + blank, places[0][:, None] + blank, distortion, _LENS_STEPS)
    rows, columns = tf.unstack(tf.nn.relu(1 - tf.abs(((seen - first) / span)[:, :, None] - knots) * (_LENS_KNOTS - 1)))

    def spread(rays: tf.Tensor) -> tf.Tensor:
        # A wide lens's model can run wild in the corners, where it shows nothing.
        rays = tf.where(tf.abs(rays) < _WIDEST_RAY, rays, blank)
        return tf.matmul(tf.matmul(rows, rays), columns, transpose_b=True)

    return spread(right), spread(down)


class PointSource:
    """(N, 3) points in mm, with y roughly up and +z toward the sensor."""

    def __init__(self, points: tf.Tensor) -> None:
        self.points = points

    def overview(self) -> Sample:
        size, count = _SIZE, tf.cast(tf.shape(self.points)[0], tf.float32)
        stride = tf.maximum(count / size, 1.0)
        # Jitter keeps the stride from picking the same few columns of an organised cloud.
        jitter = np.random.RandomState(0).rand(size).astype(np.float32)
        wanted = tf.floor(np.arange(size, dtype=np.float32) * stride + jitter * (stride - 1))
        index = tf.minimum(tf.cast(wanted, tf.int32), tf.shape(self.points)[0] - 1)
        points = tf.reshape(tf.transpose(tf.gather(self.points, index)), (3, size))
        valid = (wanted < count) & (tf.abs(points[0]) + tf.abs(points[1]) + tf.abs(points[2]) < _FARTHEST_MM)
        return Sample(tf.where(valid, points, 0.0), tf.cast(valid, tf.float32))

    def around(self, centre: tf.Tensor) -> Sample:
        size, reach = _SIZE, _REACH_MM
        within = tf.cast(tf.abs(self.points - centre) < [reach, reach, _DEPTH_REACH_MM], tf.float32)
        near = tf.nn.relu(tf.matmul(within, tf.ones((3, 1)))[:, 0] - 2)
        rank = tf.cumsum(near)
        share = size / tf.maximum(tf.reduce_sum(near), size)
        # Each slot takes the first near point that falls into it; slot 0 collects all others.
        slot = tf.floor(rank * share)
        slot = slot * (slot - tf.floor((rank - near) * share))
        packed = tf.scatter_nd(tf.cast(slot, tf.int32)[:, None], self.points, (size + 1, 3))
        filled = np.arange(size, dtype=np.float32) < tf.floor(tf.reduce_sum(near) * share)
        return Sample(tf.transpose(packed[1:]), tf.cast(filled, tf.float32))
