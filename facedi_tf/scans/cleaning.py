"""Telling a scan's surfaces from its stray points and its far side, before any pose is known."""

import itertools
from dataclasses import replace

import numpy as np

from facedi_tf.scans.scan import Scan

_MOST_POINTS = 200_000
_CROWD_MM = 15  # a stray point has few others in a cube of this size
_SAME_SURFACE_MM = 20  # between neighbouring pixels
_HEAD_REACH_MM, _RAY_MM, _SOLID_MM = 120, 6, 40
_MOST_HIDDEN_SHARE = 0.15


def thinned(points: np.ndarray, most: int) -> np.ndarray:
    return points if len(points) <= most else points[np.random.default_rng(0).integers(len(points), size=most)]


def despeckled(scan: Scan) -> Scan:
    """Without the stray returns that some cameras scatter around a head, and that can hide it from the finder."""
    if scan.depth is None:
        points = thinned(scan.points, _MOST_POINTS)
        cubes = (points // _CROWD_MM).astype(np.int64) @ [1 << 40, 1 << 20, 1]
        _, cube_of, counts = np.unique(cubes, return_inverse=True, return_counts=True)
        crowd = counts[cube_of]
        return replace(scan, cloud=points[crowd >= np.percentile(crowd, 75) / 4])
    padded, (height, width) = np.pad(scan.depth, 1), scan.depth.shape
    agreeing = np.zeros(scan.depth.shape, np.uint8)
    for row, column in itertools.product(range(3), repeat=2):
        agreeing += np.abs(padded[row : row + height, column : column + width] - scan.depth) < _SAME_SURFACE_MM
    return replace(scan, depth=scan.depth * (agreeing > 4))


def has_no_far_side(scan: Scan, head: np.ndarray) -> bool:
    """Whether a camera at the origin could see nearly every point of the head at this place."""
    points = thinned(scan.points, _MOST_POINTS)
    x, y, z = points[np.abs(points - head).max(1) < _HEAD_REACH_MM].T
    rays = np.floor(np.stack([x, y], 1) * (head[2] / _RAY_MM / z)[:, None]) @ [1, 1 << 12]
    _, ray_of = np.unique(rays, return_inverse=True)
    front = np.full(len(z), -np.inf)
    np.maximum.at(front, ray_of, z)
    return bool(np.mean(front[ray_of] - z > _SOLID_MM) < _MOST_HIDDEN_SHARE)
