"""Symmetric filling (Li et al. 2013): one side of the face stands in for holes in the other."""

import numpy as np

from facedi_tf.preprocessing.icp import quick_tree, register

GAP_MM = 2.0
_CELLS_IN_A_ROW = 1024
_CELLS_WITHIN_GAP = np.add.outer(_CELLS_IN_A_ROW * np.arange(-2, 3), np.arange(-2, 3)).ravel()


def symmetric_fill(points: np.ndarray) -> np.ndarray:
    """Add each mirrored point that is over 2 mm, in xy, from all of the (N, 3) nose-centred points."""
    # ICP slides slowly around a smooth face, so the mirror first turns by the head's rough yaw.
    x, _, z = points[:: len(points) // 1000 + 1].T
    slope = np.linalg.lstsq(np.column_stack([x, np.abs(x), np.ones_like(x)]), z, rcond=None)[0][0]
    normal = np.array([1, 0, slope]) / np.hypot(1, slope)
    mirrored = points - np.outer(points @ normal, 2 * normal)
    rotation, offset = register(mirrored, points)
    mirrored = mirrored @ rotation.T + offset
    # Two points in one cell whose diagonal is the gap are close enough, which settles most without a search.
    cells, mirrored_cells = _cells(points), _cells(mirrored)
    is_doubtful = ~np.isin(mirrored_cells, cells, kind="table")
    doubtful = mirrored[is_doubtful]
    nearby = np.isin(cells, mirrored_cells[is_doubtful][:, None] + _CELLS_WITHIN_GAP, kind="table")
    distances, _ = quick_tree(points[nearby, :2]).query(doubtful[:, :2], distance_upper_bound=GAP_MM * 1.001)
    return np.concatenate([points, doubtful[distances > GAP_MM]], dtype=points.dtype)


def _cells(points: np.ndarray) -> np.ndarray:
    column, row = (np.floor(points[:, axis] * (np.sqrt(2) / GAP_MM)).astype(np.int32) for axis in range(2))
    return row * _CELLS_IN_A_ROW + column
