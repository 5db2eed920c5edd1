"""Synthetic inputs of the sizes that users bring."""

from dataclasses import replace

import numpy as np

from facedi_tf.synthesis.capture import Capture
from tests.faces import shot


def kinect_frame(person: int = 0) -> Capture:
    """640 x 480, with a person 0.9 m away in a room."""
    square = shot(person, sensor="structured_light", distance=900, field=640 * 900 / 575.8, finest_pixel=0.1, room=True)
    camera = replace(square.camera, height=480, ppy=square.camera.ppy - 80)
    return replace(square, depth=square.depth[80:560].copy(), materials=square.materials[80:560], camera=camera)


def cloud(count: int) -> np.ndarray:
    """A head and shoulders."""
    rng = np.random.default_rng(0)
    return rng.choice(shot(finest_pixel=1.0).points, count) + rng.normal(0, 0.3, (count, 3))
