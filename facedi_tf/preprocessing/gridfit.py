"""D'Errico's gridfit: a smooth least-squares surface through scattered points."""

from functools import cache

import numpy as np
from scipy import linalg, sparse

from facedi_tf.preprocessing.banded import factorise

_LAST_STEP_MM = 0.005
_MOST_REFINEMENTS = 12


def gridfit(points: np.ndarray, size: int = 100, smoothness: float = 1.0) -> np.ndarray:
    """(N, 3) points -> (size, size) heights over their xy bounding box; row 0 is the lowest y.

    Minimises |Az - d|^2 + L^2 (|Dxx z|^2 + |Dyy z|^2), where A interpolates linearly on triangles
    and L is `smoothness` times an eighth of A's largest column sum.
    """
    nodes, weights = _interpolation(points[:, :2].astype(np.float64), size)
    count = size * size

    def total(corner: int, values: np.ndarray) -> np.ndarray:
        return np.bincount(nodes[corner], values, count)

    stiffness = (smoothness * sum(total(i, weights[i]) for i in range(3)).max() / 8) ** 2  # type: ignore[union-attr]
    offsets = [0, 1, 2, size, size + 1, 2 * size]
    bands = stiffness * _curvature_bands(size)
    for first, second in ((0, 0), (1, 1), (2, 2), (0, 1), (1, 2), (0, 2)):
        band = np.searchsorted(offsets, nodes[second] - nodes[first])
        bands += np.bincount(band * count + nodes[first], weights[first] * weights[second], bands.size).reshape(
            -1, count
        )
    level = points[:, 2].mean(dtype=np.float64)
    right_side = sum(total(i, weights[i] * (points[:, 2] - level)) for i in range(3))
    return (_solve(bands, offsets, np.asarray(right_side)) + level).reshape(size, size)


def _interpolation(xy: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each point's three nodes, in rising order, and their weights; both (3, N)."""
    x, y = ((axis - axis.min()) * ((size - 1) / np.ptp(axis)) for axis in xy.T)
    column, row = np.minimum(x.astype(np.intp), size - 2), np.minimum(y.astype(np.intp), size - 2)
    x, y = x - column, y - row
    corner, larger, smaller = row * size + column, np.maximum(x, y), np.minimum(x, y)
    nodes = np.stack([corner, corner + np.where(x >= y, 1, size), corner + size + 1])
    return nodes, np.stack([1 - larger, larger - smaller, smaller])


@cache
def _curvature_bands(size: int) -> np.ndarray:
    difference = sparse.diags_array([1.0, -2.0, 1.0], offsets=[0, 1, 2], shape=(size - 2, size))
    matrix = sparse.kronsum(difference.T @ difference, difference.T @ difference)
    return np.stack([np.pad(matrix.diagonal(-k), (0, k)) for k in (0, 1, 2, size, size + 1, 2 * size)])


def _solve(bands: np.ndarray, offsets: list[int], right_side: np.ndarray) -> np.ndarray:
    """Factor in float32, which is twice as fast, then refine against the float64 matrix."""
    lower = sparse.dia_array((bands, -np.array(offsets)), shape=(len(right_side),) * 2)
    upper = lower.T
    for precision in (np.float32, np.float64):
        packed = np.zeros((offsets[-1] + 1, len(right_side)), precision, order="F")
        packed[offsets] = bands
        if not factorise(packed):
            continue
        solution, residual = np.zeros_like(right_side), right_side
        for _ in range(_MOST_REFINEMENTS):
            step = linalg.cho_solve_banded((packed, True), residual.astype(precision), check_finite=False)
            solution += step
            if np.abs(step).max() < _LAST_STEP_MM:
                return solution
            residual = right_side - lower @ solution - upper @ solution + bands[0] * solution
    raise linalg.LinAlgError("the points do not span a surface")
