"""Masks, scarves and veils. They hide the mouth and most often the nose, and everyone who wears one looks alike."""

import numpy as np
from scipy import ndimage

from facedi_tf.synthesis.face_model import HEAD_CENTRE
from facedi_tf.synthesis.meshes import Mesh, sheet

Rng = np.random.Generator
_ROWS, _COLUMNS = 30, 35
_WRAP_RADIANS = 1.5  # to each side


def moulded_mask(face: np.ndarray, rng: Rng) -> list[Mesh]:
    """A cup, cone or beak that keeps its own shape. `face` is the wearer's (N, 3) face vertices."""
    across, down = np.meshgrid(np.linspace(-1, 1, _COLUMNS), np.linspace(0, 1, _ROWS))
    half_width, top, bottom = rng.uniform(58, 74), rng.uniform(10, 28), -rng.uniform(78, 105)
    x = across * half_width
    upper_edge = top - rng.uniform(0.05, 0.35) * np.abs(x)
    y = upper_edge + down * (bottom + rng.uniform(0, 30) * across**2 - upper_edge)
    apex = 0 if rng.random() < 0.5 else -rng.uniform(0, 35)
    sideways = rng.uniform(48, 75) * np.abs(across) ** rng.uniform(1.2, 2.6)
    downward = rng.uniform(18, 48) * np.abs((apex - y) / (apex - bottom)) ** rng.uniform(1.2, 2.4)
    z = face[:, 2].max() + rng.uniform(2, 9) - 0.6 * apex - sideways
    z -= np.where(y > apex, rng.uniform(0.35, 0.8) * (y - apex), downward)
    return [sheet(np.stack([x, y, z], -1))]


def cloth_mask(face: np.ndarray, rng: Rng) -> list[Mesh]:
    return _wrapped(face, rng, rng.uniform(8, 26), -rng.uniform(80, 105), rng.uniform(1, 5), rng.uniform(0, 1.5))


def scarf(face: np.ndarray, rng: Rng) -> list[Mesh]:
    return _wrapped(face, rng, rng.uniform(-15, 20), -150, rng.uniform(4, 14), rng.uniform(1, 5), hangs=True)


def veil(face: np.ndarray, rng: Rng) -> list[Mesh]:
    return _wrapped(face, rng, rng.uniform(14, 26), -190, rng.uniform(1, 5), rng.uniform(0, 3), hangs=True)


def _wrapped(
    face: np.ndarray, rng: Rng, top: float, bottom: float, thickness: float, folds: float, hangs: bool = False
) -> list[Mesh]:
    """Cloth around the head's upright axis, stretched over the wearer's own nose and chin. Lengths are in mm."""
    x, y, z = (face - HEAD_CENTRE * [1, 0, 1]).T
    dip = rng.uniform(0, 14)  # of the upper edge, from the nose to the cheeks
    longitude, down = np.meshgrid(np.linspace(-1, 1, _COLUMNS) * _WRAP_RADIANS, np.linspace(0, 1, _ROWS))
    turn = np.arctan2(x, z)
    row = np.rint((top - dip * np.abs(np.sin(turn)) - y) / (top - bottom) * (_ROWS - 1)).astype(int)
    column = np.rint((turn / _WRAP_RADIANS + 1) / 2 * (_COLUMNS - 1)).astype(int)
    under = (row >= 0) & (row < _ROWS) & (column >= 0) & (column < _COLUMNS)
    radius = np.full((_ROWS, _COLUMNS), 45.0)
    np.maximum.at(radius, (row[under], column[under]), np.hypot(x, z)[under])

    rows, columns = np.mgrid[-5:6, -5:6]
    slack = np.exp(rng.uniform(-2.3, 0))
    radius = ndimage.grey_closing(radius, structure=-slack * (rows**2 + 2 * columns**2), mode="nearest")
    if hangs:
        fall = rng.uniform(0, 35) * down
        radius = np.maximum.accumulate(radius + fall, 0) - fall
    pleats = np.sin(rng.uniform(10, 40) * down + rng.normal(0, 4) * longitude + rng.uniform(0, 7))
    radius = ndimage.gaussian_filter(radius, 0.8, mode="nearest") + thickness + folds * (1 + pleats)
    height = top - dip * np.abs(np.sin(longitude)) + down * (bottom - top)
    return [sheet(np.stack([radius * np.sin(longitude), height, radius * np.cos(longitude) + HEAD_CENTRE[2]], -1))]


def with_clinging_cloth(depth: np.ndarray, x: np.ndarray, y: np.ndarray, pixel_mm: float, rng: Rng) -> np.ndarray:
    """Thin cloth keeps the face's shape, and shows as a small step and a smooth surface in the sensed frame.

    `x` and `y` are each pixel's place in mm from the nose tip.
    """
    seen, reach = depth > 0, max(2, round(rng.uniform(12, 30) / pixel_mm))
    tension = -np.square(np.arange(-reach, reach + 1) * pixel_mm) / rng.uniform(30, 200)
    cloth = np.where(seen, depth, depth.max())
    for operation in (ndimage.grey_erosion, ndimage.grey_dilation):
        cloth = operation(operation(cloth, structure=tension[:, None]), structure=tension[None])
    cloth = ndimage.gaussian_filter(cloth, rng.uniform(1, 4.5) / pixel_mm) - rng.uniform(2, 5)
    top = rng.uniform(10, 26) - rng.uniform(0, 0.3) * np.abs(x)
    covered = seen & (y < top) & (y > -rng.uniform(75, 110)) & (np.abs(x) < rng.uniform(62, 80))
    return np.where(covered, np.minimum(depth, cloth), depth).astype(np.float32)


COVERS = {"moulded_mask": moulded_mask, "cloth_mask": cloth_mask, "scarf": scarf, "veil": veil}
