"""The compact model's four networks: finder, locator, embedder and verifier."""

import keras
import tensorflow as tf
from keras import layers

from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.rasters import HEAD, ROOM, shifted, smooth

EMBEDDING_SIZE = 128
COORDINATE_UNIT_MM = 50.0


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


def _conv(x: keras.KerasTensor, filters: int, size: int = 3, stride: int = 1) -> keras.KerasTensor:
    return layers.Conv2D(filters, size, stride, "same", activation="relu", kernel_initializer="he_normal")(x)


def _residual(x: keras.KerasTensor) -> keras.KerasTensor:
    start_small = keras.initializers.VarianceScaling(0.2)
    return layers.ReLU()(x + layers.Conv2D(x.shape[-1], 3, padding="same", kernel_initializer=start_small)(x))


def _enlarge(x: keras.KerasTensor, filters: int) -> keras.KerasTensor:
    """Double the resolution."""
    return layers.Lambda(lambda y: tf.nn.depth_to_space(y, 2))(layers.Conv2D(4 * filters, 1)(x))


def finder() -> keras.Model:
    """A room view of any size -> at half its resolution, the logit that a face's middle is there."""
    raster = keras.Input((2, None, None))
    x = _conv(SurfaceFeatures(ROOM.cell_mm)(raster), 16, 4, 2)
    x = _residual(_residual(_conv(x, 32, 3, 2)))
    return keras.Model(raster, _enlarge(x, 1), name="finder")


def locator() -> keras.Model:
    """A head view -> a dense map at half its resolution, and the logit that it shows an upright face.

    The map's channels: x, y and z in the head frame, the log of their expected error, and a bare-face logit.
    """
    raster = keras.Input((2, HEAD.rows, HEAD.columns))
    fine = _conv(SurfaceFeatures(HEAD.cell_mm, with_depth=True)(raster), 24, 4, 2)
    middle = _residual(_conv(fine, 40, 3, 2))
    coarse = _residual(_conv(middle, 64, 3, 2))
    whole = layers.Flatten()(_conv(coarse, 80, 3, 2))
    whole = layers.Dense(160, "relu")(layers.Dense(160, "relu")(whole))
    coarse = _conv(coarse + layers.Reshape((6, 6, 64))(layers.Dense(6 * 6 * 64)(whole)) * 0.5, 64, 1)
    middle = _conv(middle + _enlarge(coarse, 40), 40)
    fine = _conv(fine + _enlarge(middle, 24), 24, 1)
    dense = layers.Conv2D(5, 1, name="output_map")(fine)
    return keras.Model(raster, [dense, layers.Dense(1, name="output_face")(whole)], name="locator")


def embedder(channels: int = face_map.CHANNELS) -> keras.Model:
    """A face map -> an embedding, not yet of unit length."""
    image = keras.Input((face_map.ROWS, face_map.COLUMNS, channels))
    x = _conv(layers.Rescaling([1 / 3] + [1.0] * (channels - 1))(image), 32, 4, 2)
    x = _residual(_conv(x, 64, 3, 2))
    x = _residual(_conv(x, 64, 3, 2))
    x = layers.Dense(256, "relu")(layers.Flatten()(x))
    return keras.Model(image, layers.Dense(EMBEDDING_SIZE)(x), name="embedder")


def verifier() -> keras.Model:
    """A face map -> the logit that it is a face. A shoulder or a hand can fool the locator, but unwraps differently."""
    image = keras.Input((face_map.ROWS, face_map.COLUMNS, face_map.CHANNELS))
    x = _conv(_conv(_conv(layers.Rescaling([1 / 3, 1.0, 1.0])(image), 12, 4, 2), 24, 3, 2), 16, 3, 2)
    x = layers.Dense(24, "relu")(layers.Flatten()(x))
    return keras.Model(image, layers.Dense(1, name="output")(x), name="verifier")
