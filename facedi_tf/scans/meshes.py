"""What the mesh formats share: polygons to triangles, and triangles to points."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits
from facedi_tf.scans.scan import Scan

NO_TRIANGLES = np.empty((0, 3), np.intp)
_DENSE_VERTICES, _DENSE_POLYGONS = 300_000, 1_000_000
_SPARSE_SPACING_MM, _SAMPLED_SPACING_MM = 3.0, 1.2
_MOST_SAMPLES = 1_000_000
_MEASURED_TRIANGLES = 2000


class Surface(NamedTuple):
    points: np.ndarray  # (N, 3), all of the file's, whether or not a triangle uses them
    triangles: np.ndarray = NO_TRIANGLES  # (T, 3) indices


def is_surely_dense(vertices: int, polygons: int) -> bool:
    """Whether a reader may skip the polygons."""
    return vertices > _DENSE_VERTICES or polygons > _DENSE_POLYGONS


def fans(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(T, 3) triangles from polygons whose corners are listed end to end."""
    if (sizes == 3).all():
        return corners.reshape(-1, 3)
    counts = np.maximum(sizes.astype(np.intp) - 2, 0)
    first = np.repeat(np.cumsum(sizes, dtype=np.intp) - sizes, counts)
    second = first + 1 + np.arange(len(first)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.column_stack([corners[first], corners[second], corners[second + 1]])


def placement(translation: ArrayLike = 0, rotation: Sequence[float] = (0, 0, 0, 1), scale: ArrayLike = 1) -> np.ndarray:
    """The 4 x 4 matrix that scales, turns by an (x, y, z, w) quaternion, and then moves."""
    x, y, z, w = rotation
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]], float)
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * scale
    matrix[:3, 3] = translation
    return matrix


def joined(parts: Iterable[Surface]) -> Surface:
    """The parts of a scene, as one."""
    points, triangles, count = [], [], 0
    for part in parts:
        _check_corners(part)
        points.append(part.points)
        triangles.append(part.triangles + np.intp(count))
        limits.check_count(count := count + len(part.points))
    if count == 0:
        raise ScanError("holds no points: its scene has no meshes")
    is_dense = is_surely_dense(count, sum(map(len, triangles)))
    return Surface(np.concatenate(points), NO_TRIANGLES if is_dense else np.concatenate(triangles))


def _check_corners(surface: Surface) -> None:
    if len(surface.triangles) and not 0 <= surface.triangles.min() <= surface.triangles.max() < len(surface.points):
        raise ScanError("is damaged: a polygon uses a vertex that is not in the file")


def surface_scan(surface: Surface, units: str | None) -> Scan:
    """A sparse mesh gains points on its triangles, or it would look like a face full of holes."""
    points, triangles = surface
    scan = Scan.from_points(points, units)
    if len(triangles) == 0:
        return scan
    _check_corners(surface)
    some = points[triangles[:: len(triangles) // _MEASURED_TRIANGLES + 1]] * scan.unit_mm
    if 2 * np.median(_areas(some)) <= _SPARSE_SPACING_MM**2:
        return scan
    return Scan.from_points(np.concatenate([points, samples(points[triangles], scan.unit_mm)]), units)


def samples(corners: np.ndarray, unit_mm: float = 1.0) -> np.ndarray:
    """Points spread over (T, 3, 3) triangles, as closely as a good scanner's."""
    reached = np.cumsum(_areas(corners.astype(np.float64) * unit_mm))
    rng = np.random.default_rng(0)
    count = int(min(reached[-1] / _SAMPLED_SPACING_MM**2, _MOST_SAMPLES))
    a, b, c = corners.transpose(1, 0, 2)[:, np.searchsorted(reached, (np.arange(count) + 0.5) / count * reached[-1])]
    along, across = np.sqrt(rng.random((count, 1))), rng.random((count, 1))
    return a + along * (b - a + across * (c - b))


def _areas(corners: np.ndarray) -> np.ndarray:
    """0 for a triangle with a corner that is no reading: NaN, infinite or all zero."""
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    return np.where(np.isfinite(areas) & np.all(np.any(corners, axis=2), axis=1), areas, 0)
