"""The built-in head model: an egg with Gaussian features, which needs no download."""

from functools import cache

import numpy as np

from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.meshes import grid_triangles

# One row for each feature, mirrored in x: centre x and y, width in x and y, height (all mm).
_FEATURES = np.array(
    [
        [0, 0, 10, 11, 19],  # nose tip
        [0, 21, 9, 16, 17],  # nose bridge
        [13, 1, 5, 5, 5],  # nostril wings
        [22, 33, 19, 14, -13],  # eye sockets
        [32, 30, 8, 8, 5],  # eyeballs
        [31, 53, 22, 11, 8],  # brows
        [49, 1, 15, 15, 5],  # cheekbones
        [0, -26, 19, 7, 15],  # upper lip
        [0, -43, 15, 4, 12],  # lower lip
        [0, -73, 23, 18, 26],  # chin
        [42, -48, 23, 23, 8],  # jaw
        [0, 80, 41, 22, 6],  # forehead
    ],
    float,
)
_SKULL = np.array([74.0, 112.0, 64.0, 0.11])  # radii in x, y and z (at the front); narrowing toward the chin

# Mirrored patches that an expression moves: centre x and y, width, then the motion in x, y and z.
_EXPRESSIONS = {
    "mouthSmile": (27, -34, 14, 6, 7, -4),
    "cheekRaiser": (40, -2, 17, 1, 4, 4),
    "jawOpen": (0, -72, 27, 0, -24, -10),
    "browInnerUp": (16, 52, 15, 0, 6, 1),
    "browDown": (24, 49, 16, -2, -5, 2),
    "mouthFrown": (25, -40, 12, 1, -5, -1),
    "mouthPucker": (0, -36, 15, 0, 0, 8),
    "cheekPuff": (42, -28, 17, 6, 0, 5),
}
_ROWS, _COLUMNS = 110, 121


def _head(features: np.ndarray, skull: np.ndarray) -> np.ndarray:
    across = np.linspace(-1, 1, _COLUMNS)
    longitude = np.pi * (0.35 * across + 0.65 * across**3)  # dense at the front
    latitude = np.linspace(-np.pi / 2, np.pi / 2, _ROWS)[:, None]
    ring = np.abs(np.cos(latitude)) ** 0.75
    x = skull[0] * ring * np.sin(longitude) * (1 + skull[3] * np.minimum(np.sin(latitude), 0))
    y = np.broadcast_to(22 + skull[1] * np.sin(latitude), x.shape)
    z = skull[2] * ring * np.minimum(np.cos(longitude), 1.8 * np.cos(longitude))  # the back is longer
    for centre_x, centre_y, width_x, width_y, height in features:
        bump = _mirrored_bump(x, y, centre_x, centre_y, width_x, width_y)
        z = z + height * bump * np.clip(2 * np.cos(longitude), 0, 1)
    return np.stack([x, y, z - skull[2]], -1).reshape(-1, 3)


def _mirrored_bump(
    x: np.ndarray, y: np.ndarray, centre_x: float, centre_y: float, width_x: float, width_y: float
) -> np.ndarray:
    return np.exp(-0.5 * (((np.abs(x) - centre_x) / width_x) ** 2 + ((y - centre_y) / width_y) ** 2))


def _identity_modes() -> list[np.ndarray]:
    """How the head changes when each parameter moves by its spread between people."""
    spreads = np.column_stack(
        [
            3.0 * (_FEATURES[:, 0] > 0),
            np.full(len(_FEATURES), 2.8),
            0.17 * _FEATURES[:, 2:4],
            2.0 + 0.1 * np.abs(_FEATURES[:, 4]),
        ]
    )
    steps = np.diag(np.concatenate([spreads.ravel(), [4.5, 5, 6, 0.06]])) / 2
    changes = [(step[:-4].reshape(_FEATURES.shape), step[-4:]) for step in steps if step.any()]
    return [
        _head(_FEATURES + features, _SKULL + skull) - _head(_FEATURES - features, _SKULL - skull)
        for features, skull in changes
    ]


@cache
def procedural_model() -> FaceModel:
    mean = _head(_FEATURES, _SKULL)
    nose_tip = int(mean[:, 2].argmax())
    x, y, z = mean.T
    expressions = []
    for centre_x, centre_y, width, *motion in _EXPRESSIONS.values():
        patch = _mirrored_bump(x, y, centre_x, centre_y, width, width) * np.clip(2 + z / 45, 0, 1)
        sideways = np.column_stack([np.tanh(x / 10), np.ones((len(x), 2))])
        expressions.append(patch[:, None] * sideways * motion)
    return FaceModel(
        mean=(mean - mean[nose_tip]).astype(np.float32),
        triangles=grid_triangles(_ROWS, _COLUMNS),
        identity=np.array(_identity_modes(), np.float32),
        expression=np.array(expressions, np.float32),
        expression_names=tuple(_EXPRESSIONS),
        nose_tip=nose_tip,
    ).with_more_variety(40)
