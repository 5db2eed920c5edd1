"""Covers of no particular kind: a random region of a random surface in front of the face.

A model that trains on a list of covers learns the list. These leave it only the general case.
"""

import numpy as np
from scipy import ndimage

from facedi_tf.synthesis.meshes import Material, Mesh, sheet
from facedi_tf.synthesis.sensors import waves

Rng = np.random.Generator
_CELL_MM = 3
_X, _Y = np.meshgrid(np.arange(-96.0, 97, _CELL_MM), np.arange(126.0, -127, -_CELL_MM))  # from the nose tip
_OVER_THE_FACE = (_X / 68) ** 2 + ((_Y - 5) / 88) ** 2 < 1
_BEHIND_THE_FACE_MM = -130.0
_SHARES = (0.05, 0.85, 0.99)  # of the face before holes and patches: the least, the likeliest and the most
_MOST_SPOTS = 3
_FITTED, _HAIRY, _MIRRORED = 0.5, 0.35, 0.65  # the shares of covers; only fitted ones are hairy


def random_cover(face: np.ndarray, rng: Rng) -> list[Mesh]:
    """`face` is the wearer's (N, 3) face vertices. Generators with one seed give all wearers the same cover."""
    region, is_fitted = _region(rng), rng.random() < _FITTED
    z = _fitted(face, rng) if is_fitted else _rigid(face, rng)
    region &= z > _BEHIND_THE_FACE_MM + 25
    z += rng.uniform(0, 1.8) ** 2 * np.abs(_field(rng.uniform(8, 45), rng))
    whole = sheet(np.stack([_X, _Y, z], -1), Material.HAIR if is_fitted and rng.random() < _HAIRY else Material.OTHER)
    return [Mesh(whole.vertices, whole.triangles[region.ravel()[whole.triangles].all(1)], whole.materials)]


def _field(length_mm: float, rng: Rng) -> np.ndarray:
    return waves(_X.shape, length_mm / _CELL_MM, rng)


def _region(rng: Rng) -> np.ndarray:
    """Where a smooth field, a slope and a ridge add up to most, with a few holes and patches."""
    x = np.abs(_X) if rng.random() < _MIRRORED else _X
    field = _field(rng.uniform(25, 110), rng)
    field = field if x is _X else (field + field[:, ::-1]) / np.sqrt(2)
    slope = rng.normal(0, 0.7) * x + rng.normal() * _Y
    ridge = np.abs(_Y - rng.uniform(-50, 60) + rng.normal(0, 0.4) * x) * rng.normal(-0.5, 1.5)
    height = rng.random() ** 2 * 60 * field + slope + ridge * rng.integers(2)
    region = height > np.quantile(height[_OVER_THE_FACE], 1 - rng.triangular(*_SHARES))
    is_mostly_covered = region[_OVER_THE_FACE].mean() > 0.5
    for _ in range(rng.integers(_MOST_SPOTS + 1)):
        across, up = rng.uniform(-55, 55) * rng.integers(2), rng.uniform(-55, 55)
        radii, power = rng.uniform(8, 36, 2), rng.uniform(1, 4)
        spot = np.abs((x - (across if x is _X else abs(across))) / radii[0]) ** power
        region[spot + np.abs((_Y - up) / radii[1]) ** power < 1] = is_mostly_covered == (rng.random() < 0.15)
    outline = np.abs(_X / rng.uniform(62, 100)) ** 3 + np.abs((_Y - 5) / rng.uniform(90, 135)) ** 3
    return region & (outline < 1)


def _rigid(face: np.ndarray, rng: Rng) -> np.ndarray:
    """A shell, from flat to tightly curved. The nose pokes through one that lies behind its tip."""
    across = rng.uniform(0, 65) * np.abs(_X / 70) ** rng.uniform(1.3, 2.6)
    up = rng.uniform(0, 40) * rng.integers(2) * ((_Y - rng.uniform(-45, 40)) / 90) ** 2
    return face[:, 2].max() + rng.uniform(-30, 10) - across - up + rng.normal(0, 0.08) * _Y


def _fitted(face: np.ndarray, rng: Rng) -> np.ndarray:
    """Something soft that lies on the face, and bridges its hollows."""
    rows, columns = np.rint(np.array([_Y[0, 0] - face[:, 1], face[:, 0] - _X[0, 0]]) / _CELL_MM).astype(int)
    z = np.full(_X.shape, _BEHIND_THE_FACE_MM)
    np.maximum.at(z, (rows.clip(0, len(z) - 1), columns.clip(0, z.shape[1] - 1)), face[:, 2])
    z = ndimage.grey_closing(z, 3)  # the cells between vertices
    sag = -np.square(_CELL_MM * np.arange(-10, 11)) / np.exp(rng.uniform(2.5, 5.5))
    for operation in (ndimage.grey_dilation, ndimage.grey_erosion):
        z = operation(operation(z, structure=sag[:, None]), structure=sag[None])
    z = ndimage.maximum_filter(z, rng.choice([1, 1, 3, 5, 7]))
    return ndimage.gaussian_filter(z, rng.uniform(0.6, 2)) + 3 + rng.exponential(4)
