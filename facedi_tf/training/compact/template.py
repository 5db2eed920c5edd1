"""The registration template, fitted to rendered scans of the mean face."""

import itertools

import numpy as np
import tensorflow as tf
from scipy import ndimage

from facedi_tf.models.compact.face_map import COLUMNS, ROWS, Template, cells_of
from facedi_tf.scans.camera import Camera
from facedi_tf.synthesis.face_model import HEAD_CENTRE, FaceModel
from facedi_tf.synthesis.meshes import Material, Mesh, turn
from facedi_tf.synthesis.rasteriser import rasterise


def fit_template(model: FaceModel) -> Template:
    head = Mesh(model.mean, model.triangles, np.where(model.is_face, Material.FACE, Material.OTHER).astype(np.uint8))
    camera, place = Camera(400, 400, 1200, 1200, 200, 200), np.array([0, 0, -900], np.float32)
    sums = np.zeros((ROWS * COLUMNS, 5))
    for yaw, pitch in itertools.product((-70, -35, 0, 35, 70), (-40, 0, 30)):
        rotation = turn(yaw, pitch)
        offset = place - rotation @ HEAD_CENTRE
        depth, materials = rasterise([head.moved(rotation, offset)], camera)
        points = (camera.unproject(depth) - offset) @ rotation
        cells, on_map = (tensor.numpy() for tensor in cells_of(tf.constant(points.T)))
        values = np.column_stack([points, materials[depth > 0] == Material.FACE, np.ones(len(points))])
        np.add.at(sums, cells.astype(int), values * on_map[:, None])

    grid = sums.reshape(ROWS, COLUMNS, 5)
    nearest_seen = ndimage.distance_transform_edt(grid[..., 4] < 1, return_distances=False, return_indices=True)
    grid = grid[tuple(nearest_seen)]
    points, on_face = grid[..., :3] / grid[..., 4:], grid[..., 3] / grid[..., 4]
    # Normals of a smoothed face also suit faces whose features sit a few millimetres away.
    normals = np.cross(*np.gradient(ndimage.gaussian_filter(points, (0.8, 0.8, 0), mode="nearest"), axis=(0, 1)))
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-9
    planes = np.concatenate([normals, (normals * points).sum(-1, keepdims=True)], -1)
    return Template(planes.reshape(-1, 4).astype(np.float32), (on_face > 0.4).ravel().astype(np.float32))
