"""The ways in which a scan's axes and units may really be meant."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facedi_tf.scans.cleaning import thinned
from facedi_tf.scans.scan import Scan

_MAKERS_STEPS_MM = (0.1, 0.125, 0.25, 1.0)  # commonest first
_NEAREST_FACE_MM = 150
_COARSE_PIXELS = 24  # across a frame, to see where its nearest thing lies
_BODY_DEPTH = 1.5  # a body reaches this many times as far as its nearest part, at most
_CLEARLY_MORE = 0.15


def _quarter_turns(matrix: np.ndarray) -> int:
    return round(np.arctan2(matrix[1, 0], matrix[0, 0]) / (np.pi / 2)) % 4


# The 24 ways to relabel axes without mirroring. The first four keep z, and are that many quarter turns to the left.
_TURNS = sorted(
    (
        matrix
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
        if np.linalg.det(matrix := np.diag(np.array(signs, np.float32))[list(order)]) > 0
    ),
    key=lambda matrix: (-matrix[2, 2], -matrix[1, 1] if matrix[2, 2] < 1 else _quarter_turns(matrix)),
)


class Reading(NamedTuple):
    turns: int = 0  # an index into the 24
    unit_mm: float | None = None  # not a ratio, since the guess for a frame of floats changes as someone comes nearer

    def of(self, scan: Scan) -> Scan:
        """A depth frame stays one, so that it gives the same result as if it had been saved upright."""
        unit_mm = self.unit_mm if self.unit_mm in _units(scan) + _steps(scan) else None
        scale = np.float32(unit_mm / scan.unit_mm if unit_mm else 1)
        if not self.turns and scale == 1:
            return scan
        change = scale * _TURNS[self.turns]
        if scan.depth is None:
            cloud = scan.points @ np.ascontiguousarray(change.T)
            changed = replace(scan, cloud=cloud, seen_from_origin=scan.seen_from_origin and change[2, 2] > 0)
        else:
            turned = scan.turned_left(self.turns)
            depth = np.ascontiguousarray(turned.depth)
            changed = replace(turned, depth=depth if scale == 1 else depth * scale)
        landmark = None if scan.nose_tip is None else change @ scan.nose_tip
        return replace(changed, nose_tip=landmark, unit_mm=unit_mm or scan.unit_mm, other_scales=(), axes_known=True)


def as_given(scan: Scan) -> Reading:
    return Reading(0, _units(scan)[0])


def readings(scan: Scan) -> Iterator[Reading]:
    """All that are worth trying, likeliest first. Even a camera's frame may lie sideways, or count other steps."""
    turns, nearest_mm = _lie_of(scan.depth) if scan.depth is not None else ([0, 1, 3, 2], 0.0)
    yield Reading(turns[0], _units(scan)[0])
    if scan.depth is None and not scan.axes_known:  # a cloud is most often thinnest along the line of sight
        spread = thinned(scan.points, 2000).std(0)
        turns = [0, *sorted(range(1, len(_TURNS)), key=lambda index: np.abs(_TURNS[index][2]) @ spread)]
    yield from [Reading(turn, unit) for unit in _units(scan) for turn in turns][1:]
    steps = (step for step in _steps(scan) if nearest_mm * step / scan.unit_mm >= _NEAREST_FACE_MM)
    yield from (Reading(turns[0], step) for step in steps)


def misread(scan: Scan) -> Iterator[Scan]:
    """The scan at half and twice its size, and with such focal lengths. They serve only to name a fault."""
    for factor in (0.5, 2.0):
        if scan.depth is None or scan.camera is None:
            yield replace(scan, cloud=scan.points * factor)
        else:
            yield replace(scan, depth=scan.depth * factor)
            yield replace(scan, camera=replace(scan.camera, fx=scan.camera.fx * factor, fy=scan.camera.fy * factor))


def _units(scan: Scan) -> list[float]:
    return [round(scan.unit_mm * scale, 6) for scale in (1, *scan.other_scales)]


def _steps(scan: Scan) -> list[float]:
    """The other steps that a frame of raw counts may be in."""
    is_counts = scan.depth is not None and _units(scan)[0] <= 1
    return [step for step in _MAKERS_STEPS_MM if is_counts and step not in _units(scan)]


def _lie_of(depth: np.ndarray) -> tuple[list[int], float]:
    """Quarter turns to the left, likeliest first, and how far away the nearest thing is.

    If that is a person, their body is widest at the bottom and leaves the frame there.
    """
    stride = max(1, min(depth.shape) // _COARSE_PIXELS)
    coarse = np.ascontiguousarray(depth[::stride, ::stride])
    if not len(distances := np.sort(coarse[coarse > 0])):
        return [0, 1, 3, 2], 0.0
    nearest = float(distances[len(distances) // 20])
    body = (coarse > 0) & (coarse <= _BODY_DEPTH * nearest)
    rows, columns = body.sum(1).tolist(), body.sum(0).tolist()
    widest = max(rows + columns)

    def weight(lines: list[int], length: int) -> float:
        """`lines` counts the body's pixels in each row or column, from one edge inward."""
        end = [count for count in lines if count > 2][:2]
        return max(lines[:2]) / length + max(end, default=0) / widest / 2

    edges = {0: rows[::-1], 1: columns, 3: columns[::-1], 2: rows}
    weights = {turn: weight(lines, coarse.shape[1 - turn % 2]) for turn, lines in edges.items()}
    weights[0] += _CLEARLY_MORE
    return sorted(weights, key=lambda turn: -weights[turn]), nearest
