"""D'Errico's gridfit: a smooth least-squares surface through scattered points."""

from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from facedi_tf.preprocessing import two_grid

_LAST_STEP_MM = 0.001


def gridfit(points: np.ndarray, size: int = 100, smoothness: float = 1.0) -> np.ndarray:
    """(N, 3) points -> (size, size) heights over their xy bounding box; row 0 is the lowest y.

    Minimises |Az - d|^2 + L^2 (|Dxx z|^2 + |Dyy z|^2), where A interpolates linearly on triangles
    and L is `smoothness` times an eighth of A's largest column sum.
    """
    corner, right, above, opposite, cell = _interpolation(points[:, :2].astype(np.float64), size)
    weights = {(0, 0): corner, (0, 1): right, (1, 0): above, (1, 1): opposite}

    def total(node: two_grid.Step, values: np.ndarray) -> np.ndarray:
        return np.bincount(cell + (node[0] * size + node[1]), values, size * size).reshape(size, size)

    stiffness = (smoothness * np.max(sum(total(*item) for item in weights.items())) / 8) ** 2
    stencil = {step: stiffness * entries for step, entries in _curvature(size).items()}
    for first, second in combinations_with_replacement(weights, 2):
        if (step := (second[0] - first[0], second[1] - first[1])) in stencil:  # no triangle has right and above
            stencil[step] += total(first, weights[first] * weights[second])
    level = points[:, 2].mean(dtype=np.float64)
    heights = points[:, 2] - level
    right_side = np.sum([total(node, weight * heights) for node, weight in weights.items()], axis=0)
    return two_grid.solve(stencil, right_side, _LAST_STEP_MM) + level


def _interpolation(xy: np.ndarray, size: int) -> tuple[np.ndarray, ...]:
    """Each point's weights on the four nodes of its cell, of which its triangle uses three; and the first node."""
    x, y = ((axis - axis.min()) * ((size - 1) / np.ptp(axis)) for axis in xy.T)
    column, row = np.minimum(x.astype(np.intp), size - 2), np.minimum(y.astype(np.intp), size - 2)
    x, y = x - column, y - row
    smaller = np.minimum(x, y)
    return 1 - np.maximum(x, y), x - smaller, y - smaller, smaller, row * size + column


@cache
def _curvature(size: int) -> two_grid.Stencil:
    difference = np.diff(np.eye(size), 2, axis=0)
    own, near, far = (np.tile(np.pad(np.diag(difference.T @ difference, k), (0, k)), (size, 1)) for k in range(3))
    return {
        (0, 0): own + own.T,
        (0, 1): near,
        (0, 2): far,
        (1, 0): near.T.copy(),
        (2, 0): far.T.copy(),
        (1, 1): 0 * own,
    }
