"""The layers that the compact networks are built from."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.tensors import following, part, smooth

_HEIGHT_UNIT_MM = 3.0


class SurfaceFeatures(layers.Layer):
    """(occupancy, z) -> slopes and relief, which do not change when the scene moves toward the sensor."""

    def __init__(self, cell_mm: float, with_depth: bool = False) -> None:
        super().__init__()
        self.cell_mm, self.with_depth = cell_mm, with_depth

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (shape[0], *shape[2:], 4 + self.with_depth)

    def call(self, raster: tf.Tensor) -> tf.Tensor:
        count, z_sum = tf.split(smooth(raster, 0.01), 2, 1)
        # A gap with two or more neighbours is a pixel that the sensor skipped, and not an edge.
        solid = tf.clip_by_value(count * 200 - 2.2, 0, 1)
        z = z_sum / (count + 1e-9) / self.cell_mm
        relief = z - smooth(z * solid, 1, 2) / (smooth(solid, 1, 2) + 1e-6)
        slopes = [(following(z, axis) - z) * following(solid, axis) for axis in (-1, -2)]
        shape = tf.concat([*slopes, 2 * relief], 1) * solid
        squashed = 2 * shape / (1 + tf.abs(shape))
        depth = [part(raster, 1, axis=1) / 80] if self.with_depth else []
        return tf.transpose(tf.concat([solid, squashed, *depth], 1), (0, 2, 3, 1))


def conv(x: keras.KerasTensor, filters: int, size: int = 3, stride: int = 1) -> keras.KerasTensor:
    return layers.Conv2D(filters, size, stride, "same", activation="relu", kernel_initializer="he_normal")(x)


def residual(x: keras.KerasTensor) -> keras.KerasTensor:
    start_small = keras.initializers.VarianceScaling(0.2)
    return layers.ReLU()(x + layers.Conv2D(x.shape[-1], 3, padding="same", kernel_initializer=start_small)(x))


def enlarge(x: keras.KerasTensor, filters: int, name: str | None = None) -> keras.KerasTensor:
    """Double the resolution."""
    return layers.Lambda(lambda y: tf.nn.depth_to_space(y, 2))(layers.Conv2D(4 * filters, 1, name=name)(x))


def map_input() -> tuple[keras.KerasTensor, keras.KerasTensor]:
    """A face map input, and its channels brought to one scale."""
    image = keras.Input((face_map.ROWS, face_map.COLUMNS, face_map.CHANNELS))
    scales = np.tile([1 / _HEIGHT_UNIT_MM, 1.0, 1.0], (face_map.COLUMNS, 1))  # TFLite is slow to broadcast three
    return image, layers.Rescaling(scales.tolist())(image)
