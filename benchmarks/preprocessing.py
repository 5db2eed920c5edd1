from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, timed, versus
from facedi_tf.descriptors import CHANNELS, descriptor_image
from facedi_tf.descriptors.second_paper import second_paper_features
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud, gridfit, symmetric_fill
from facedi_tf.preprocessing.depth_image import to_image
from tests import plain_scipy
from tests.faces import shot


def _descriptors(points: np.ndarray, nose_tip: np.ndarray, fill: Callable, fit: Callable) -> list[np.ndarray]:
    """Both sides share the crop and the encoders, which favours the rival."""
    image = to_image(fit(fill(face_cloud(points, nose_tip, Preprocessing(fill=False))))[::-1])
    return [descriptor_image(name, image) for name in CHANNELS]


def rows(folder: Path) -> Iterator[Row]:
    with threadpool_limits(1):
        for sensor, distance in (("structured_light", 970), ("laser", 705)):
            taken = shot(sensor=sensor, distance=distance, yaw=5, finest_pixel=0.1, field=200)
            face = face_cloud(taken.points, taken.nose_tip, Preprocessing(fill=False))
            path = partial(_descriptors, taken.points, taken.nose_tip)
            rival = {"plain SciPy": partial(path, plain_scipy.symmetric_fill, plain_scipy.gridfit)}
            yield versus(
                f"Cloud to three descriptor images, {len(face):,} points", partial(path, symmetric_fill, gridfit), rival
            )
            yield timed("of which filling", partial(symmetric_fill, face))
            yield timed("of which gridfit", partial(gridfit, face))
        for name in ("3dlbp", "sigmoid"):
            yield timed(f"{name} image", partial(descriptor_image, name, depth_images(face)[0]))
        yield timed("All of the second paper's features", partial(second_paper_features, face, face))
