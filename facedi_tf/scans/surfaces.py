"""Making a cloud's face what a scanner would see, once its pose is known: one surface, with no gaps."""

from dataclasses import replace

import numpy as np

from facedi_tf.scans.meshes import samples
from facedi_tf.scans.scan import Scan
from facedi_tf.scans.visibility import unwrapped, without_hidden

_FEWEST_POINTS, _DENSE_POINTS = 500, 8000  # on the face; the latter lie about 2.5 mm apart
_MOST_POINTS = 200_000  # in the whole of a sparse cloud
_LONGEST_GAP_MM = 14.0
_MEASURED_POINTS = 150
_EVEN = 0.8  # a grid's closest neighbours are hardly closer than its usual ones


def as_scanned(scan: Scan, pose: np.ndarray, nose_tip: np.ndarray) -> Scan:
    """The same object, unless the head has surfaces inside it or is only a mesh's vertices."""
    return _with_gaps_filled(without_hidden(scan, pose, nose_tip), pose, nose_tip)


def _with_gaps_filled(scan: Scan, pose: np.ndarray, nose_tip: np.ndarray) -> Scan:
    """A camera's grid of points is left alone, so that it gives the same embedding as its depth frame."""
    if scan.depth is not None or len(scan.points) > _MOST_POINTS:
        return scan
    near, directions, _ = unwrapped(scan.points, pose, nose_tip)
    if not _FEWEST_POINTS < len(near) < _DENSE_POINTS or _is_even(scan.points[near] - nose_tip):
        return scan
    from scipy.spatial import Delaunay  # slow to import

    corners = scan.points[near][Delaunay(directions.T, qhull_options="QJ").simplices]
    corners = corners[np.linalg.norm(corners - np.roll(corners, 1, 1), axis=2).max(1) < _LONGEST_GAP_MM]
    if len(corners) == 0:
        return scan
    return replace(scan, cloud=np.concatenate([scan.points, samples(corners)], dtype=np.float32))


def _is_even(points: np.ndarray) -> bool:
    some, lengths = points[:: len(points) // _MEASURED_POINTS], np.square(points).sum(1)
    squared = np.square(some).sum(1)[:, None] - 2 * some @ points.T + lengths
    squared[squared < 0.1] = np.inf  # the point itself, and its copies
    closest, usual = np.sqrt(np.percentile(squared.min(1), [10, 50]))
    return bool(closest > _EVEN * usual)
