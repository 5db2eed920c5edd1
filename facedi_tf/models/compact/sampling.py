"""Fixed-size samples of a scan, so that the rest of the graph has static shapes and a fixed cost.

A sample is a (3, N) tensor of points and an (N,) tensor that is 1 where the point is real.
"""

import copy
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.tensors import column, part, product
from facedi_tf.scans import lens

_SIDE = 112
_SIZE = _SIDE**2  # points in a sample
_REACH_MM = 120.0  # around a face
_LENS_KNOTS = 9
_LENS_STEPS = 3
_WIDEST_RAY = 3.0  # the tangent of its angle from the axis
_DEPTH_REACH_MM = 160.0
_FARTHEST_MM = 1e6
_SAME_SURFACE_MM = 20.0  # between neighbouring pixels


class Sample(NamedTuple):
    points: tf.Tensor
    valid: tf.Tensor


class Source(Protocol):
    def overview(self) -> Sample: ...

    def around(self, centre: tf.Tensor) -> Sample: ...

    def despeckled(self) -> Source: ...


class DepthSource:
    """An (H, W) depth frame in mm, with intrinsics (fx, fy, cx, cy) and perhaps a lens's eight coefficients."""

    def __init__(self, depth: tf.Tensor, intrinsics: tf.Tensor, distortion: tf.Tensor | None = None) -> None:
        self.depth, self.distortion, self.drops_strays = depth, distortion, False
        # As (2, 1) pairs of x and y.
        self.size = tf.reshape(tf.cast(tf.reverse(tf.shape(depth), [0]), tf.float32), (2, 1))
        self.focal, self.principal = tf.split(tf.reshape(intrinsics, (4, 1)), 2)

    def overview(self) -> Sample:
        return self._window(self.size / 2, self.size)

    def around(self, centre: tf.Tensor) -> Sample:
        centre = tf.reshape(centre, (3, 1)) * column(1, -1, -1)
        distance = tf.maximum(part(centre, 2), 1.0)
        ray = part(centre, 0, 2) / distance
        right, down = tf.split(ray, 2)
        seen = self._through_lens(lambda distortion: tf.concat(lens.distort(right, down, distortion), 0), ray)
        return self._window(self.principal + seen * self.focal, 2 * _REACH_MM * self.focal / distance)

    def despeckled(self) -> DepthSource:
        source = copy.copy(self)
        source.drops_strays = True
        return source

    def _window(self, middle: tf.Tensor, extent: tf.Tensor) -> Sample:
        steps = np.arange(_SIDE, dtype=np.float32) - _SIDE // 2
        wanted = tf.floor(tf.floor(middle) + tf.maximum(extent / _SIDE, 1.0) * steps)
        pixels = tf.minimum(tf.nn.relu(wanted), self.size - 1)
        columns, rows = (tf.cast(tf.reshape(each, (_SIDE,)), tf.int32) for each in tf.split(pixels, 2))
        # TFLite gathers whole rows quickly, and columns an element at a time. So a window is (column, row).
        depth = tf.ensure_shape(tf.gather(tf.transpose(tf.gather(self.depth, rows)), columns), (_SIDE, _SIDE))
        depth = tf.where(tf.abs(depth) < _FARTHEST_MM, depth, tf.zeros((_SIDE, _SIDE)))  # drops NaN too
        in_x, in_y = _as_axes(tf.nn.relu(1 - tf.abs(wanted - pixels)))
        depth = tf.nn.relu(depth) * in_x * in_y
        depth = _without_strays(depth) if self.drops_strays else depth
        seen = (pixels - self.principal) / self.focal
        right, down = _as_axes(seen)
        pinhole = tf.concat([depth * right, depth * -down], 0)
        across = self._through_lens(lambda distortion: _across(depth, seen, distortion), pinhole)
        points = tf.reshape(tf.concat([across, -depth], 0), (3, _SIZE))
        return Sample(points, tf.reshape(tf.minimum(depth, 1.0), (_SIZE,)))

    def _through_lens(self, bent: Callable[[list[tf.Tensor]], tf.Tensor], pinhole: tf.Tensor) -> tf.Tensor:
        """A lens takes hundreds of small operations, which a camera without one skips."""
        if self.distortion is None:
            return pinhole
        has_lens = tf.reduce_sum(tf.abs(self.distortion)) > 0
        return tf.cond(has_lens, lambda: bent(tf.split(self.distortion, lens.COEFFICIENTS)), lambda: pinhole)


def _without_strays(depth: tf.Tensor) -> tf.Tensor:
    """Keeps the readings that most of their 3 x 3 block agrees with."""
    padded = tf.pad(tf.expand_dims(depth, 0), [(0, 0), (1, 1), (1, 1)])
    block = tf.concat([tf.slice(padded, (0, *start), (1, _SIDE, _SIDE)) for start in np.ndindex(3, 3)], 0)
    agreeing = tf.reduce_sum(tf.clip_by_value(_SAME_SURFACE_MM - tf.abs(block - depth), 0, 1), 0)
    return depth * tf.clip_by_value(tf.floor(agreeing) - 4, 0, 1)


def _as_axes(pair: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """(2, side) values for x and y, to broadcast over a window."""
    x, y = tf.split(pair, 2)
    return tf.reshape(x, (_SIDE, 1)), y


def _across(depth: tf.Tensor, seen: tf.Tensor, distortion: list[tf.Tensor]) -> tf.Tensor:
    """A window's x above its y, from where its (2, side) columns and rows are seen. A few knots serve for a lens."""
    first = part(seen, 0, axis=1)
    span = part(seen, _SIDE - 1, axis=1) - first + 1e-6
    knots, blank = np.linspace(0, 1, _LENS_KNOTS, dtype=np.float32), np.zeros((_LENS_KNOTS, _LENS_KNOTS), np.float32)
    x, y = tf.split(first + span * knots, 2)
    right, down, _ = lens.undistort(tf.reshape(x, (-1, 1)) + blank, y + blank, distortion, _LENS_STEPS)
    from_knots = tf.abs(tf.reshape((seen - first) / span, (-1, 1)) - knots)
    columns, rows = tf.split(tf.nn.relu(1 - from_knots * (_LENS_KNOTS - 1)), 2)

    def spread(rays: tf.Tensor) -> tf.Tensor:
        # A wide lens's model can run wild in the corners, where it shows nothing.
        rays = tf.where(tf.abs(rays) < _WIDEST_RAY, rays, blank)
        return depth * product(product(columns, rays), rows, transpose_right=True)

    return tf.concat([spread(right), spread(-down)], 0)


class PointSource:
    """(N, 3) points in mm, with y roughly up and +z toward the sensor."""

    def __init__(self, points: tf.Tensor) -> None:
        self.points = points

    def despeckled(self) -> PointSource:
        """A cloud's points have no neighbours to ask."""
        return self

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
