"""Dropping what no camera could see: the teeth, gums, sockets and backs of eyeballs inside a modelled head.

Files of points alone have these too, and an open mask shows them from behind, so neither triangles nor views from
all sides can tell them from skin. The head's pose can: they lie under another surface, as seen from the front.
"""

from dataclasses import replace

import numpy as np

from facedi_tf.scans.scan import Scan

_CENTRE = np.array([0, 10, -110], np.float32)  # of the head, in mm from the nose tip
_REACH_MM = 140.0  # from that centre
_CELLS = 72  # across the face, of about 2.5 mm each
_WIDEST = 0.9  # the sine of the angle from the front, out to which the cells reach
_SKIN_MM = 1.5  # how far under the outer surface a point may lie
_DEEP_MM = 12.0  # farther under it than a sensor's noise reaches
_DEEP_SHARE = 0.05  # of the face's points; eyeballs alone make 0.07, and with a mouth 0.3
_DEEP_SHARE_IN_A_VIEW = 0.2  # a camera's stray returns make up to 0.06
_CHECKED_POINTS = 20_000


def without_hidden(scan: Scan, pose: np.ndarray, nose_tip: np.ndarray) -> Scan:
    """The scan without the points inside the head that was found in it; the same object if there are none."""
    if scan.depth is not None:
        return scan
    points = scan.points
    under = _depth_under_surface(points[:: len(points) // _CHECKED_POINTS + 1], pose, nose_tip)
    usual = _DEEP_SHARE_IN_A_VIEW if scan.seen_from_origin else _DEEP_SHARE
    if np.count_nonzero(under > _DEEP_MM) <= usual * np.count_nonzero(np.isfinite(under)):
        return scan
    return replace(scan, cloud=points[~(_depth_under_surface(points, pose, nose_tip) > _SKIN_MM)])


def unwrapped(points: np.ndarray, pose: np.ndarray, nose_tip: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The indices of the face's points; and from the head's centre, their (2, N) directions, -1 to 1, and distances."""
    x, y, z = pose.T @ (points - nose_tip).T - _CENTRE[:, None]
    radius = np.sqrt(x * x + y * y + z * z)
    near = np.flatnonzero((radius < _REACH_MM) & (z > 0) & (np.maximum(np.abs(x), np.abs(y)) < _WIDEST * radius))
    return near, np.stack([x[near], y[near]]) / (_WIDEST * radius[near]), radius[near]


def _depth_under_surface(points: np.ndarray, pose: np.ndarray, nose_tip: np.ndarray) -> np.ndarray:
    """In mm, along rays from the head's centre; NaN for the points away from the face."""
    near, directions, radius = unwrapped(points, pose, nose_tip)
    column, row = ((directions + 1) * (_CELLS / 2)).astype(np.intp)
    cells = np.minimum(row, _CELLS - 1) * _CELLS + np.minimum(column, _CELLS - 1)
    farthest = np.zeros(_CELLS * _CELLS, radius.dtype)
    np.maximum.at(farthest, cells, radius)
    # Spreading closes the gaps between sparse points. Shrinking it one cell more spares slopes and edges.
    surface = _around(_around(_around(farthest.reshape(_CELLS, _CELLS), np.maximum), np.minimum), np.minimum)
    under = np.full(len(points), np.nan, np.float32)
    under[near] = surface.ravel()[cells] - radius
    return under


def _around(image: np.ndarray, pick: np.ufunc) -> np.ndarray:
    """The greatest or least of each cell's 3 x 3 neighbourhood."""
    padded = np.pad(image, 1, "edge")
    rows = pick(pick(padded[:-2], padded[1:-1]), padded[2:])
    return pick(pick(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
