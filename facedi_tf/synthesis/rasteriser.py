"""A z-buffer renderer: meshes in front of a pinhole camera -> depth and material images."""

from collections.abc import Iterable

import numba
import numpy as np

from facedi_tf.scans.camera import Camera
from facedi_tf.synthesis.meshes import Mesh

_NEAR_PLANE_MM = 60.0


def rasterise(meshes: Iterable[Mesh], camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The camera sits at the origin and looks along -z. Depth is in mm, and 0 where nothing is."""
    nearness = np.zeros((camera.height, camera.width), np.float32)
    materials = np.zeros(nearness.shape, np.uint8)
    for mesh in meshes:
        _draw(mesh.vertices, mesh.triangles, mesh.materials, camera.intrinsics, nearness, materials)
    return np.divide(1, nearness, out=nearness, where=nearness > 0), materials


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def _draw(
    vertices: np.ndarray,
    triangles: np.ndarray,
    vertex_materials: np.ndarray,
    intrinsics: np.ndarray,
    nearness: np.ndarray,
    materials: np.ndarray,
) -> None:
    """Nearness is 1 / depth, which is linear across a triangle on the screen."""
    fx, fy, ppx, ppy = intrinsics
    height, width = nearness.shape
    w = 1 / np.maximum(-vertices[:, 2], _NEAR_PLANE_MM)
    u = ppx + fx * vertices[:, 0] * w
    v = ppy - fy * vertices[:, 1] * w
    for index in range(len(triangles)):
        a, b, c = triangles[index, 0], triangles[index, 1], triangles[index, 2]
        left, right = max(int(np.ceil(min(u[a], u[b], u[c]))), 0), min(int(max(u[a], u[b], u[c])), width - 1)
        top, bottom = max(int(np.ceil(min(v[a], v[b], v[c]))), 0), min(int(max(v[a], v[b], v[c])), height - 1)
        if left > right or top > bottom or max(w[a], w[b], w[c]) >= 0.999 / _NEAR_PLANE_MM:
            continue
        area = (u[b] - u[a]) * (v[c] - v[a]) - (u[c] - u[a]) * (v[b] - v[a])
        if abs(area) < 1e-9:
            continue
        per_area = 1 / area
        for row in range(top, bottom + 1):
            for column in range(left, right + 1):
                share_b = ((column - u[a]) * (v[c] - v[a]) - (u[c] - u[a]) * (row - v[a])) * per_area
                share_c = ((u[b] - u[a]) * (row - v[a]) - (column - u[a]) * (v[b] - v[a])) * per_area
                if share_b < -1e-6 or share_c < -1e-6 or share_b + share_c > 1 + 1e-6:
                    continue
                here = w[a] + share_b * (w[b] - w[a]) + share_c * (w[c] - w[a])
                if here > nearness[row, column]:
                    nearness[row, column] = here
                    materials[row, column] = vertex_materials[a]
