"""The layers that the compact networks are built from."""

import keras
import tensorflow as tf
from keras import layers

from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.rasters import shifted, smooth

_HEIGHT_UNIT_MM = 3.0


class SurfaceFeatures(layers.Layer):
    """(occupancy, z) -> slopes and relief, which do not change when the scene moves toward the sensor."""

    def __init__(self, cell_mm: float, with_depth: bool = False) -> None:
        super().__init__()
        self.cell_mm, self.with_depth = cell_mm, with_depth

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return (shape[0], *shape[2:], 4 + self.with_depth)

    def call(self, raster: tf.Tensor) -> tf.Tensor:
        count, z_sum = tf.unstack(smooth(raster, 0.01), axis=1)
        # A gap with two or more neighbours is a pixel that the sensor skipped, and not an edge.
        solid = tf.clip_by_value(count * 200 - 2.2, 0, 1)
        z = z_sum / (count + 1e-9) / self.cell_mm
        relief = z - smooth(z * solid, 1, 2) / (smooth(solid, 1, 2) + 1e-6)
        slopes = [(shifted(z, axis, [1])[0] - z) * shifted(solid, axis, [1])[0] for axis in (-1, -2)]
        squashed = [2 * value * solid / (1 + tf.abs(value * solid)) for value in (*slopes, 2 * relief)]
        depth = [tf.unstack(raster, axis=1)[1] / 80] if self.with_depth else []
        return tf.transpose(tf.stack([solid, *squashed, *depth], 1), (0, 2, 3, 1))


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
    return image, layers.Rescaling([1 / _HEIGHT_UNIT_MM, 1.0, 1.0])(image)
