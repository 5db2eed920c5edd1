"""Rigid point-to-point ICP (Besl and McKay 1992)."""

import numpy as np
from scipy.spatial import cKDTree

_MOST_SOURCE_POINTS, _MOST_TARGET_POINTS = 400, 6000  # plenty to fix six unknowns
_MOST_STEPS = 20
_SETTLED_MM = 0.03
_SPARE_REACH = 1.25
_KEPT_SHARE = 0.8  # the farthest pairs face a hole, and have no true partner


def quick_tree(points: np.ndarray) -> cKDTree:
    """A tree that is built fast, since it answers few queries."""
    return cKDTree(points, leafsize=24, balanced_tree=False, compact_nodes=False)


def register(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation and offset for which `source @ rotation.T + offset` lies on `target`."""
    rng = np.random.default_rng(0)
    source, target = _some(source, _MOST_SOURCE_POINTS, rng), _some(target, _MOST_TARGET_POINTS, rng)
    tree, moved, reach = quick_tree(target), source, np.inf
    pairs = int(np.ceil(_KEPT_SHARE * len(source)))
    for _ in range(_MOST_STEPS):
        distances, partners = tree.query(moved, distance_upper_bound=reach)
        if np.count_nonzero(np.isfinite(distances)) < pairs:
            distances, partners = tree.query(moved)
        kept = np.argsort(distances)[:pairs]
        reach = _SPARE_REACH * distances[kept[-1]] + _SETTLED_MM  # the pairs that are left out cost most to find
        rotation, offset = _best_rigid_motion(source.take(kept, 0), target.take(partners[kept], 0))
        previous, moved = moved, source @ rotation.T + offset
        if np.abs(moved - previous).mean() < _SETTLED_MM:
            break
    return rotation, offset


def _some(points: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """In their order, as neighbours are searched faster together."""
    chosen = np.sort(rng.choice(len(points), most, replace=False)) if len(points) > most else slice(None)
    return points[chosen].astype(np.float64)


def _best_rigid_motion(source: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = np.full(len(source), 1 / len(source))
    source_middle, target_middle = mean @ source, mean @ target
    left, _, right = np.linalg.svd(target.T @ (source - source_middle))
    if np.linalg.det(rotation := left @ right) < 0:  # a mirror image
        rotation = left * [1, 1, -1] @ right
    return rotation, target_middle - rotation @ source_middle
