"""Rigid poses in closed form, from operations that TFLite has built in (so no SVD or solver).

A pose takes scan points to the head frame: rotation @ point + offset.
"""

from typing import NamedTuple

import numpy as np
import tensorflow as tf
from scipy.spatial.transform import Rotation

from facedi_tf.models.compact.face_map import Template, cells_of, heights
from facedi_tf.models.compact.tensors import part, product
from facedi_tf.synthesis.face_model import HEAD_CENTRE

_LEVER_MM = 60.0  # brings turns and shifts to one scale


class Pose(NamedTuple):
    rotation: tf.Tensor  # (3, 3)
    offset: tf.Tensor  # (3, 1)

    def apply(self, points: tf.Tensor) -> tf.Tensor:
        return product(self.rotation, points) + self.offset


def _rotation_from_products() -> np.ndarray:
    """The (16, 9) matrix that takes a unit quaternion's outer product to its rotation; it is linear."""
    rotations = Rotation.random(64, random_state=0)
    products = np.einsum("ni,nj->nij", rotations.as_quat(), rotations.as_quat()).reshape(-1, 16)
    return np.linalg.lstsq(products, rotations.as_matrix().reshape(-1, 9))[0].round(6).astype(np.float32)


_TO_ROTATION = _rotation_from_products()


def _unit_trace(matrix: tf.Tensor) -> tf.Tensor:
    return matrix / tf.reduce_sum(matrix * np.eye(4, dtype=np.float32))


def _rotation(products: tf.Tensor) -> tf.Tensor:
    return tf.reshape(tf.matmul(tf.reshape(_unit_trace(products), (1, 16)), _TO_ROTATION), (3, 3))


def fit_pose(points: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor) -> Pose:
    """The weighted least-squares pose between two (3, N) sets, by Horn's quaternion method (1987)."""
    weights = (weights + 1e-12) / tf.reduce_sum(weights + 1e-12)
    middle, target_middle = (tf.reduce_sum(side * weights, 1, keepdims=True) for side in (points, targets))
    covariance = product((targets - target_middle) * weights, points - middle, transpose_right=True)
    horn = tf.reshape(tf.matmul(tf.reshape(covariance, (1, 9)), _TO_ROTATION.T), (1, 4, 4))
    # Squaring a positive matrix over and over leaves the outer product of its top eigenvector.
    power = horn + (tf.sqrt(tf.reduce_sum(horn * horn)) + 1e-6) * np.eye(4, dtype=np.float32)
    for squarings in range(9):
        power = power if squarings % 3 else _unit_trace(power)
        power = tf.matmul(power, power)
    rotation = _rotation(power)
    return Pose(rotation, target_middle - product(rotation, middle))


def refine_pose(
    pose: Pose, points: tf.Tensor, weights: tf.Tensor, template: Template, tolerances: tuple[float, ...]
) -> Pose:
    """Robust point-to-plane ICP of (3, N) points onto the mean face, with one step for each tolerance in mm."""
    pivot = HEAD_CENTRE[:, None] / 2
    for tolerance in tolerances:
        moved = pose.apply(points)
        cells, on_map = cells_of(moved)
        height, normals = heights(moved, cells, template)
        (x, y, z), (nx, ny, nz) = tf.split((moved - pivot) / _LEVER_MM, 3), tf.split(normals, 3)
        # The mouth and jaw move with expressions, so they count for less.
        rigidity = tf.clip_by_value(1.44 + 1.7 * y, 0.35, 1)
        trust = weights * on_map * rigidity / tf.square(1 + tf.square(height / (2 * tolerance)))
        rows = tf.concat([y * nz - z * ny, z * nx - x * nz, x * ny - y * nx, normals, -height], 0)
        step = _solve(product(part(rows, 0, 6) * trust, rows, transpose_right=True) + np.eye(6, 7, dtype=np.float32))
        quaternion = tf.concat([part(step, 0, 3) / (2 * _LEVER_MM), tf.ones((1, 1))], 0)
        turn = _rotation(quaternion * tf.reshape(quaternion, (1, 4)))
        offset = product(turn, pose.offset - pivot) + pivot + part(step, 3, 3)
        pose = Pose(product(turn, pose.rotation), offset)
    return pose


def _solve(system: tf.Tensor) -> tf.Tensor:
    """Gauss-Jordan elimination of a positive definite [A | b], which needs no pivoting."""
    unknowns = system.shape[0]
    for index, unit in enumerate(np.eye(unknowns, dtype=np.float32)):
        row = part(system, index)
        system -= (part(system, index, axis=1) - unit[:, None]) * (row / part(row, index, axis=1))
    return part(system, unknowns, axis=1)
