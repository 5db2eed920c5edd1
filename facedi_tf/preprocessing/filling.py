"""Symmetric filling (Li et al. 2013): one side of the face stands in for holes in the other."""

import numpy as np

from facedi_tf.preprocessing.icp import quick_tree, register

GAP_MM = 2.0
_CELLS_IN_A_ROW = 128  # wider clouds wrap around, which costs time and not accuracy
_AROUND = np.add.outer(_CELLS_IN_A_ROW * np.array([0, -1, 1]), [0, -1, 1]).ravel()  # a cell and its neighbours


def symmetric_fill(points: np.ndarray) -> np.ndarray:
    """Add each mirrored point that is over 2 mm, in xy, from all of the (N, 3) nose-centred points."""
    # ICP slides slowly around a smooth face, so the mirror first turns by the head's rough yaw.
    x, _, z = points[:: len(points) // 1000 + 1].T
    slope = np.linalg.lstsq(np.column_stack([x, np.abs(x), np.ones_like(x)]), z, rcond=None)[0][0]
    normal = np.array([1, 0, slope]) / np.hypot(1, slope)
    mirrored = points - np.outer(points @ normal, 2 * normal)
    rotation, offset = register(mirrored, points)
    mirrored = mirrored @ rotation.T + offset
    return np.concatenate([points, mirrored[_apart(mirrored, points)]], dtype=points.dtype)


def _apart(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The indices of these points that are over the gap, in xy, from all of those."""
    places, other_places = (points[:, 0] + 1j * points[:, 1].astype(np.float64) for points in (these, those))
    cells, other_cells = _cells(these), _cells(those)
    # One point from each cell settles most of them without a search.
    first = min(cells.min(), other_cells.min()) + _AROUND.min()
    example = np.full(max(cells.max(), other_cells.max()) + _AROUND.max() - first + 1, np.inf, np.complex128)
    example[other_cells - first] = other_places
    doubtful = np.arange(len(these))
    for step in _AROUND:
        doubtful = doubtful[np.abs(example[cells[doubtful] + (step - first)] - places[doubtful]) > GAP_MM]
    nearby = np.isin(other_cells, cells[doubtful][:, None] + _AROUND, kind="table")
    distances, _ = quick_tree(those[nearby, :2]).query(these[doubtful, :2], distance_upper_bound=GAP_MM * 1.001)
    return doubtful[distances > GAP_MM]


def _cells(points: np.ndarray) -> np.ndarray:
    column, row = (np.floor(points[:, axis] / GAP_MM).astype(np.intp) for axis in range(2))
    return row * _CELLS_IN_A_ROW + column
