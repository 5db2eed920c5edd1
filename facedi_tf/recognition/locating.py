"""Working out a scan's units and axes, by asking the graph which of them shows a face."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.model import Graph
from facedi_tf.scans import Scan

LEAST_CONFIDENCE = 0.5
LEAST_QUALITY = 0.15
_SURE_CONFIDENCE = 0.9  # asked of every other guess, since each is one more chance to be fooled
_FRONTAL_DEGREES = 45
_WHOLE_QUALITY = 0.7  # with this much of a frontal face in view, no other guess will be better
_MOST_SEARCH_POINTS = 200_000
_CROWD_MM = 15  # a stray point has few others in a cube of this size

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


def find_face(graph: Graph, scan: Scan) -> Face:
    first = _look(graph, scan)
    if not _is_face(first, _SURE_CONFIDENCE):
        first = max(first, _look(graph, _despeckled(scan)), key=lambda face: face.confidence)
    if _is_sure_and_upright(first) and (scan.axes_known or first.angle < _FRONTAL_DEGREES):
        return first

    best, best_change = (first if _is_face(first, LEAST_CONFIDENCE) else None), None
    thinned = _thinned(scan.points)
    for change in _other_readings(scan):
        face = _look(graph, Scan(thinned @ change.T))
        if _is_face(face, _SURE_CONFIDENCE) and (best is None or _merit(face) > _merit(best)):
            best, best_change = face, change
            if _is_sure_and_upright(face) and face.angle < _FRONTAL_DEGREES and face.quality > _WHOLE_QUALITY:
                break
    if best is None:
        raise ScanError(_why_not(scan, first), scan.source, "no_face")
    return best if best_change is None else _look(graph, _changed(scan, best_change))


def _look(graph: Graph, scan: Scan) -> Face:
    if scan.depth is not None and scan.camera is not None:
        outputs = graph("embed_depth", depth=scan.depth, intrinsics=scan.camera.intrinsics)
    else:
        outputs = graph("embed_points", points=scan.points)
    arrays = {name: outputs[name] for name in ("embedding", "pose", "nose_tip", "descriptor")}
    return Face(scan, confidence=float(outputs["confidence"]), quality=float(outputs["quality"]), **arrays)


def _is_face(face: Face, confidence: float) -> bool:
    return face.confidence >= confidence and face.quality >= LEAST_QUALITY and np.isfinite(face.embedding).all().item()


def _is_sure_and_upright(face: Face) -> bool:
    return _is_face(face, _SURE_CONFIDENCE) and face.pose[1, 1] > abs(face.pose[0, 1])


def _merit(face: Face) -> float:
    """A whole head shows a face from several sides; the best is from the front and upright."""
    return face.confidence * face.quality * (4 + np.trace(face.pose))


def _other_readings(scan: Scan) -> Iterator[np.ndarray]:
    """Matrices for every other unit and orientation. Even a camera's frame may lie sideways."""
    changes = itertools.product((1.0, *scan.other_scales), _TURNS[:4] if scan.axes_known else _TURNS)
    return (np.float32(scale) * turn for scale, turn in itertools.islice(changes, 1, None))


def _despeckled(scan: Scan) -> Scan:
    """Without the stray returns that some cameras scatter around a head, and that can hide it from the finder."""
    if scan.depth is None:
        points = _thinned(scan.points)
        cubes = (points // _CROWD_MM).astype(np.int64) @ [1 << 40, 1 << 20, 1]
        _, cube_of, counts = np.unique(cubes, return_inverse=True, return_counts=True)
        crowd = counts[cube_of]
        return replace(scan, cloud=points[crowd >= np.percentile(crowd, 75) / 4])
    padded, (height, width) = np.pad(scan.depth, 1), scan.depth.shape
    around = (padded[row : row + height, column : column + width] for row in range(3) for column in range(3))
    agreeing = sum(np.abs(neighbour - scan.depth) < 20 for neighbour in around)
    return replace(scan, depth=np.where(np.greater(agreeing, 4), scan.depth, 0))


def _thinned(points: np.ndarray) -> np.ndarray:
    if len(points) <= _MOST_SEARCH_POINTS:
        return points
    return points[np.random.default_rng(0).integers(len(points), size=_MOST_SEARCH_POINTS)]


def _changed(scan: Scan, change: np.ndarray) -> Scan:
    """A depth frame stays one, so that it gives the same result as if it had been saved upright."""
    if scan.depth is None or scan.camera is None:
        return Scan(
            scan.points @ change.T, source=scan.source, seen_from_origin=scan.seen_from_origin and change[2, 2] > 0
        )
    depth, camera = scan.depth * change[2, 2], scan.camera
    for _ in range(round(np.arctan2(change[1, 0], change[0, 0]) / (np.pi / 2)) % 4):
        depth, camera = np.rot90(depth), camera.turned_left()
    return replace(scan, depth=np.ascontiguousarray(depth), camera=camera, nose_tip=None, other_scales=())


def _why_not(scan: Scan, face: Face) -> str:
    if face.confidence >= LEAST_CONFIDENCE:
        return f"too little of the face is in view ({face.quality:.0%})"
    width, height, _ = np.ptp(scan.points, axis=0)
    hint = "the units" if scan.depth is None else "the camera's intrinsics and depth_scale"
    return f"no face found in a scan of {width:.0f} x {height:.0f} mm; if that size is wrong, check {hint}"
