"""Working out a scan's units and axes, by asking the graph which of them shows a face."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.sight import LEAST_CONFIDENCE, SURE_CONFIDENCE, Sight, Sighting
from facedi_tf.scans import Scan

_WORTH_A_LOOK, _PROMISING = 0.1, 0.7  # at a glance
_FRONTAL_DEGREES = 45
_WHOLE_QUALITY = 0.7  # with this much of a frontal face in view, no other guess will be better
_MOST_DESPECKLED_POINTS = 200_000
_CROWD_MM = 15  # a stray point has few others in a cube of this size
_RAY_MM, _SOLID_MM = 6, 40

# The 24 ways to relabel axes without mirroring. The first four keep z.
_TURNS = sorted(
    (
        matrix
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
        if np.linalg.det(matrix := np.diag(np.array(signs, np.float32))[list(order)]) > 0
    ),
    key=lambda matrix: (-matrix[2, 2], -matrix[1, 1]),
)


def search(sight: Sight, scan: Scan) -> list[Sighting]:
    """Who is in the scan, in the units and axes that show a face best; as they were given, if none does."""
    chosen = sight.look(scan)
    best = _best_face(chosen, LEAST_CONFIDENCE)
    if best and _settles_it(best, scan):
        return chosen

    changes = [] if any(sighting.masked for sighting in chosen) else _other_changes(scan)
    least = _least_confidence(len(changes) + 1)
    for reading in _promising_readings(sight, scan, changes):
        sightings = sight.look(reading)
        face = _best_face(sightings, least)
        if face and (best is None or _merit(face) > _merit(best)):
            chosen, best = sightings, face
            if _is_upright(face) and face.angle < _FRONTAL_DEGREES and face.quality > _WHOLE_QUALITY:
                break
        elif best is None and any(sighting.masked for sighting in sightings):
            chosen = [sighting for sighting in sightings if not sighting.is_face]
    return chosen


def _least_confidence(guesses: int) -> float:
    """Each guess is one more chance to be fooled, so it must have that many times the odds."""
    odds = guesses * LEAST_CONFIDENCE / (1 - LEAST_CONFIDENCE)
    return max(odds / (1 + odds), SURE_CONFIDENCE)


def _best_face(sightings: list[Sighting], least_confidence: float) -> Face | None:
    faces = (each.face for each in sightings if each.is_face and each.face.confidence >= least_confidence)
    return max(faces, key=_merit, default=None)


def _merit(face: Face) -> float:
    """A whole head shows a face from several sides; the best is from the front and upright."""
    return face.confidence * face.quality * (4 + np.trace(face.pose))


def _is_upright(face: Face) -> bool:
    return bool(face.pose[1, 1] > abs(face.pose[0, 1]))


def _settles_it(face: Face, scan: Scan) -> bool:
    if face.confidence < SURE_CONFIDENCE or not _is_upright(face):
        return False
    return scan.axes_known or face.angle < _FRONTAL_DEGREES or (scan.seen_from_origin and _is_one_view(face))


def _is_one_view(face: Face) -> bool:
    """Whether the head has no far side, as in a camera's cloud. Then a profile is a turned head, not other axes."""
    points = _thinned(face.scan.points, _MOST_DESPECKLED_POINTS)
    x, y, z = points[np.abs(points - face.place).max(1) < 120].T
    rays = np.floor(np.stack([x, y], 1) * (face.place[2] / _RAY_MM / z)[:, None]) @ [1, 1 << 12]
    _, ray_of = np.unique(rays, return_inverse=True)
    front = np.full(len(z), -np.inf)
    np.maximum.at(front, ray_of, z)
    return bool(np.mean(front[ray_of] - z > _SOLID_MM) < 0.15)


def _other_changes(scan: Scan) -> list[np.ndarray]:
    """Matrices for every other unit and orientation, likeliest first. Even a camera's frame may lie sideways."""
    turns = _TURNS[:4]
    if not scan.axes_known:  # a scan is most often thinnest along the line of sight
        spread = _thinned(scan.points, 2000).std(0)
        turns = _TURNS[:1] + sorted(_TURNS[1:], key=lambda turn: np.abs(turn[2]) @ spread)
    return [np.float32(scale) * turn for scale in (1.0, *scan.other_scales) for turn in turns][1:]


def _promising_readings(sight: Sight, scan: Scan, changes: list[np.ndarray]) -> Iterator[Scan]:
    sample = scan if scan.depth is not None else replace(scan, cloud=_thinned(scan.points, sight.glance_points))
    faint = []
    for change in changes:
        if (belief := sight.glance(_changed(sample, change))) >= _PROMISING:
            yield _changed(scan, change)
        elif belief >= _WORTH_A_LOOK:
            faint.append(change)
    yield from (_changed(scan, change) for change in faint)
    yield _despeckled(scan)


def _despeckled(scan: Scan) -> Scan:
    """Without the stray returns that some cameras scatter around a head, and that can hide it from the finder."""
    if scan.depth is None:
        points = _thinned(scan.points, _MOST_DESPECKLED_POINTS)
        cubes = (points // _CROWD_MM).astype(np.int64) @ [1 << 40, 1 << 20, 1]
        _, cube_of, counts = np.unique(cubes, return_inverse=True, return_counts=True)
        crowd = counts[cube_of]
        return replace(scan, cloud=points[crowd >= np.percentile(crowd, 75) / 4])
    padded, (height, width) = np.pad(scan.depth, 1), scan.depth.shape
    agreeing = np.zeros(scan.depth.shape, np.uint8)
    for row, column in itertools.product(range(3), repeat=2):
        agreeing += np.abs(padded[row : row + height, column : column + width] - scan.depth) < 20
    return replace(scan, depth=scan.depth * (agreeing > 4))


def _thinned(points: np.ndarray, most: int) -> np.ndarray:
    return points if len(points) <= most else points[np.random.default_rng(0).integers(len(points), size=most)]


def _changed(scan: Scan, change: np.ndarray) -> Scan:
    """A depth frame stays one, so that it gives the same result as if it had been saved upright."""
    landmark = None if scan.nose_tip is None else change @ scan.nose_tip
    if scan.depth is None:
        cloud = scan.points @ np.ascontiguousarray(change.T)
        changed = replace(
            scan, cloud=cloud, axes_known=True, seen_from_origin=scan.seen_from_origin and change[2, 2] > 0
        )
    else:
        turned = scan.turned_left(round(np.arctan2(change[1, 0], change[0, 0]) / (np.pi / 2)))
        changed = replace(turned, depth=np.multiply(change[2, 2], np.asarray(turned.depth), order="C"))
    return replace(changed, nose_tip=landmark, other_scales=())
