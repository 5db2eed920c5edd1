"""The built-in head model: an egg with Gaussian features, which needs no download."""

from functools import cache

import numpy as np

from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.meshes import grid_triangles

# One row for each feature, mirrored in x: centre x and y, width in x and y, height (all mm).
_FEATURES = np.array(
    [
        [0, 0, 9, 10, 15],  # nose tip
        [0, 21, 7, 16, 11],  # nose bridge
        [14, -6, 6, 6, 6],  # nostril wings
        [31, 31, 14, 9, -9],  # eye sockets
        [31, 29, 8, 5, 3],  # eyeballs
        [27, 50, 22, 8, 3],  # brows
        [46, 4, 16, 15, 6],  # cheekbones
        [0, -28, 19, 6, 8],  # upper lip
        [0, -43, 17, 6, 9],  # lower lip
        [0, -69, 21, 13, 19],  # chin
        [40, -50, 18, 18, 5],  # jaw
        [0, 76, 35, 20, 6],  # forehead
    ],
    float,
)
_SKULL = np.array([76.0, 116.0, 92.0, 0.16])  # radii in x, y and z; narrowing toward the chin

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
    z = skull[2] * ring * np.cos(longitude)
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
            2.0 * (_FEATURES[:, 0] > 0),
            np.full(len(_FEATURES), 2.0),
            0.13 * _FEATURES[:, 2:4],
            1.2 + 0.1 * np.abs(_FEATURES[:, 4]),
        ]
    )
    steps = np.diag(np.concatenate([spreads.ravel(), [4, 5, 5, 0.05]])) / 2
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
