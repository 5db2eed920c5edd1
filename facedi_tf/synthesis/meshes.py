"""Labelled triangle meshes, and the few solids that scenes are built from."""

from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache

import numpy as np
from numpy.typing import ArrayLike
from trimesh.transformations import euler_matrix


class Material(IntEnum):
    NOTHING = 0
    FACE = 1
    HAIR = 2
    OTHER = 3


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # (V, 3) float32
    triangles: np.ndarray  # (T, 3) int32
    materials: np.ndarray  # (V,) uint8

    def moved(self, rotation: np.ndarray, offset: ArrayLike = 0) -> Mesh:
        vertices = self.vertices @ np.ascontiguousarray(rotation.T, np.float32)
        return replace(self, vertices=vertices + np.asarray(offset, np.float32))


def turn(yaw: float = 0, pitch: float = 0, roll: float = 0) -> np.ndarray:
    """A rotation matrix from degrees about y, x and z."""
    return euler_matrix(*np.radians([yaw, pitch, roll]), "ryxz")[:3, :3].astype(np.float32)


@cache
def grid_triangles(rows: int, columns: int) -> np.ndarray:
    corner = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    halves = np.array([[0, 1, columns + 1], [0, columns + 1, columns]], np.int32)
    return np.concatenate([corner + half for half in halves])


def sheet(grid: np.ndarray, material: Material = Material.OTHER) -> Mesh:
    """The surface through a (rows, columns, 3) grid of points."""
    vertices = grid.reshape(-1, 3).astype(np.float32)
    return Mesh(vertices, grid_triangles(*grid.shape[:2]), np.full(len(vertices), material, np.uint8))


@cache
def _rounded_solid(roundness: float, steps: int) -> np.ndarray:
    latitude, longitude = np.meshgrid(
        np.linspace(-np.pi / 2, np.pi / 2, steps), np.linspace(-np.pi, np.pi, 2 * steps), indexing="ij"
    )
    ring = np.cos(latitude)
    sphere = np.stack([ring * np.sin(longitude), np.sin(latitude), ring * np.cos(longitude)], -1)
    return (np.sign(sphere) * np.abs(sphere) ** roundness).astype(np.float32)


def blob(
    centre: ArrayLike,
    radii: ArrayLike,
    roundness: float = 1.0,
    material: Material = Material.OTHER,
    steps: int = 13,
) -> Mesh:
    """An ellipsoid, which turns into a box as `roundness` falls toward 0."""
    return sheet(_rounded_solid(roundness, steps) * np.asarray(radii) + np.asarray(centre), material)


def rod(start: ArrayLike, end: ArrayLike, radius: float) -> Mesh:
    """A limb or finger between two points."""
    axis = np.subtract(end, start)
    x, y, z = axis
    direction = turn(np.degrees(np.arctan2(x, z)), -np.degrees(np.arctan2(y, np.hypot(x, z))))
    solid = blob(0, [radius, radius, np.linalg.norm(axis) / 2 + radius / 2], 0.7, steps=7)
    return solid.moved(direction, np.add(start, end) / 2)


def panel(width: float, height: float) -> Mesh:
    """A flat rectangle in the xy plane."""
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, 5) * width, np.linspace(-0.5, 0.5, 5) * height)
    return sheet(np.stack([x, y, np.zeros_like(x)], -1))
