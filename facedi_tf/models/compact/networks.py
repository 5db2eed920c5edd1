"""The compact model's four networks: finder, locator, embedder and verifier."""

from enum import IntEnum

import keras
from keras import layers

from facedi_tf.models.compact.blocks import SurfaceFeatures, conv, enlarge, map_input, residual
from facedi_tf.models.compact.rasters import HEAD, ROOM

EMBEDDING_SIZE = 128
COORDINATE_UNIT_MM = 50.0
LOG_SIZE_UNIT = 0.1


class Heat(IntEnum):
    """The finder's channels, as logits."""

    PERSON = 0  # someone's head, even if it is covered or turned away
    FACE = 1  # an upright face


class Cell(IntEnum):
    """The locator's channels for each cell, after x, y and z on a head of the mean size."""

    LOG_ERROR = 3
    BARE_FACE = 4  # a logit


class Whole(IntEnum):
    """What the locator says of the whole view."""

    FACE = 0  # the logit that it shows an upright face
    PERSON = 1
    LOG_SIZE = 2


class Verdict(IntEnum):
    """The verifier's logits."""

    FACE = 0
    COVERED = 1  # its sigmoid is the share of the face that is covered


def finder() -> keras.Model:
    """A room view of any size -> `Heat` at half its resolution."""
    raster = keras.Input((2, None, None))
    fine = conv(conv(SurfaceFeatures(ROOM.cell_mm)(raster), 12, 4, 2), 24, 3, 2)
    coarse = residual(residual(conv(fine, 40, 3, 2)))
    fine = conv(fine + enlarge(coarse, 24), 24)
    return keras.Model(raster, enlarge(fine, len(Heat), "output"), name="finder")


def locator() -> keras.Model:
    """A head view -> a `Cell` map at half its resolution, and `Whole`."""
    raster = keras.Input((2, HEAD.rows, HEAD.columns))
    fine = conv(SurfaceFeatures(HEAD.cell_mm, with_depth=True)(raster), 24, 4, 2)
    middle = residual(conv(fine, 40, 3, 2))
    coarse = residual(conv(middle, 64, 3, 2))
    whole = layers.Flatten()(conv(coarse, 64, 3, 2))
    whole = layers.Dense(128, "relu")(layers.Dense(128, "relu")(whole))
    context = layers.Reshape((6, 6, 16))(layers.Dense(6 * 6 * 16)(whole))
    coarse = residual(conv(layers.Concatenate()([coarse, context]), 48, 1))
    middle = conv(middle + enlarge(coarse, 40), 40)
    fine = conv(fine + enlarge(middle, 24), 24, 1)
    cells = layers.Conv2D(max(Cell) + 1, 1, name="output_map")(fine)
    return keras.Model(raster, [cells, layers.Dense(len(Whole), name="output_whole")(whole)], name="locator")


def embedder() -> keras.Model:
    """A face map and the face's size -> an embedding, not yet of unit length."""
    (image, x), size = map_input(), keras.Input((1,))
    x = residual(conv(conv(x, 32, 4, 2), 64, 3, 2))
    x = conv(residual(conv(x, 64, 3, 2)), 32, 1)
    x = layers.Concatenate()([layers.Flatten()(x), keras.ops.log(size) / LOG_SIZE_UNIT])
    return keras.Model([image, size], layers.Dense(EMBEDDING_SIZE)(layers.Dense(256, "relu")(x)), name="embedder")


def verifier() -> keras.Model:
    """A face map -> `Verdict`. A shoulder or a hand can fool the locator, but unwraps differently."""
    image, x = map_input()
    x = conv(residual(conv(conv(conv(x, 16, 4, 2), 24, 3, 2), 32, 3, 2)), 24, 3, 2)
    x = layers.Dense(48, "relu")(layers.Flatten()(x))
    return keras.Model(image, layers.Dense(len(Verdict), name="output")(x), name="verifier")
