"""Telling someone who has turned away or is hidden from someone who has gone, by the depth where their head was."""

import numpy as np

from facedi_tf.scans import Scan
from facedi_tf.video.frames import pixels_of

_HEAD_MM = 200  # how far from its last place a head can be, a frame later
_STEPS = np.linspace(-130, 130, 14, dtype=np.float32)
_GRID = np.stack([*np.meshgrid(_STEPS, _STEPS), np.zeros((len(_STEPS),) * 2, np.float32)], -1).reshape(-1, 3)
_HEAD_SHARE = 0.2  # of the grid; a head covers about half of it
_HIDDEN_SHARE = 0.5
_FEWEST_POINTS = 100


def head_near(scan: Scan, place: np.ndarray) -> np.ndarray | None:
    """Where the head that was at `place` may be now, or None if that space is empty."""
    if scan.depth is None or scan.camera is None:
        near = scan.points[np.linalg.norm(scan.points - place, axis=1) < _HEAD_MM]
        return place if len(near) >= _FEWEST_POINTS else None
    columns, rows = np.rint(pixels_of(place + _GRID, scan.camera)).astype(int).T
    inside = (columns >= 0) & (columns < scan.camera.width) & (rows >= 0) & (rows < scan.camera.height)
    depth = np.zeros(len(_GRID), np.float32)
    depth[inside] = scan.depth[rows[inside], columns[inside]]
    behind = np.where(depth > 0, depth + place[2], np.inf)
    if (on_head := np.abs(behind) < _HEAD_MM).mean() >= _HEAD_SHARE:
        # Not up or down, or it would slide onto the chest.
        return place + np.array([_GRID[on_head, 0].mean(), 0, -np.percentile(behind[on_head], 10)], np.float32)
    return place if (behind <= -_HEAD_MM).mean() >= _HIDDEN_SHARE else None
