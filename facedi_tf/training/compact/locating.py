"""What the finder and the locator are trained to do, with their augmentation."""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.networks import COORDINATE_UNIT_MM, LOG_SIZE_UNIT, Cell, Whole
from facedi_tf.models.compact.rasters import HEAD, cell_centres
from facedi_tf.training.compact.augment import mirror_some, weighted_mean
from facedi_tf.training.compact.pieces import OCCUPANCY, ON_FACE, ROOM_PATCH, Z
from facedi_tf.training.loop import Batch, Figures

_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits
_HEAT_WIDTH_MM = 32.0
_MISS_COST = 3.0
_UPRIGHT = 0.85  # the cosine of a head's tilt; one that leans more may be upright once it is turned over
# The first rows of each batch are shown the wrong way, and must be refused: that is how a scan's axes are worked out.
_LEFT, _RIGHT, _UPSIDE_DOWN, _INSIDE_OUT = slice(0, 2), slice(2, 3), slice(3, 5), slice(5, 8)
_WRONG_ROWS = 8


def _turned_wrong(raster: tf.Tensor, batch: Batch) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The rasters with the first ones turned; 1 for those left as they were; and 1 for those with a sure answer."""
    left, right = (tf.transpose(raster[rows], [0, 2, 1, 3]) for rows in (_LEFT, _RIGHT))
    wrong = [left, right[:, :, ::-1], raster[_UPSIDE_DOWN, ::-1], raster[_INSIDE_OUT] * [1, -1, 1]]
    untouched = (np.arange(raster.shape[0]) >= _WRONG_ROWS).astype(np.float32)
    judged = tf.maximum(untouched, tf.cast(tf.abs(batch["uprightness"]) >= _UPRIGHT, tf.float32))
    return tf.concat([*wrong, raster[_WRONG_ROWS:]], 0), tf.constant(untouched), judged


def _cell_points(raster: tf.Tensor, x: np.ndarray, y: np.ndarray) -> tf.Tensor:
    z = raster[..., Z]
    return tf.stack([x + tf.zeros_like(z), y + tf.zeros_like(z), z], -1)


def _network_input(raster: tf.Tensor) -> tf.Tensor:
    return tf.stack([raster[..., OCCUPANCY], raster[..., Z]], 1)


def _mosaics(patches: tf.Tensor) -> tf.Tensor:
    """Four patches to an image, so that the finder meets neighbours, and not only the image's edge."""
    return tf.concat(tf.split(tf.concat(tf.split(patches, 2), 1), 2), 2)


def finder_loss(finder: keras.Model, batch: Batch) -> Figures:
    """Heat maps that peak at the middle of the visible face, or on whatever hides it."""
    raster = tf.cast(batch["raster"], tf.float32)
    offsets = _cell_points(raster, *cell_centres(ROOM_PATCH)) - batch["middle"][:, None, None]
    peak = tf.exp(-tf.reduce_sum(tf.square(offsets), -1) / (2 * _HEAT_WIDTH_MM**2)) * raster[..., OCCUPANCY]
    heat = peak[..., None] * tf.stack([batch["is_person"], batch["has_face"]], -1)[:, None, None]
    _, raster, heat = mirror_some(raster, heat)
    raster, untouched, judged = _turned_wrong(raster, batch)
    target = tf.minimum(1.3 * tf.nn.max_pool2d(heat, 2, 2, "VALID"), 1.0) * untouched[:, None, None, None]
    logits = finder(_network_input(_mosaics(raster)))
    # Missing someone is worse than a wasted pass of the locator.
    errors = tf.nn.weighted_cross_entropy_with_logits(_mosaics(target), logits, pos_weight=_MISS_COST)
    return {"loss": tf.reduce_sum(errors * _mosaics(judged[:, None, None, None] + 0 * target)) / raster.shape[0]}


def locator_loss(locator: keras.Model, batch: Batch) -> Figures:
    """Head-frame coordinates under a Laplace likelihood, a bare-face mask, the face's size, and who is there."""
    raster = tf.cast(batch["raster"], tf.float32)
    points = _cell_points(raster, *cell_centres(HEAD)) - batch["origin"][:, None, None]
    side, raster, coordinates = mirror_some(raster, tf.einsum("bhwi,bij->bhwj", points, batch["to_head"]))
    coordinates = tf.concat([coordinates[..., :1] * side, coordinates[..., 1:]], -1)[:, ::2, ::2]
    raster, untouched, judged = _turned_wrong(raster, batch)
    has_face, is_person = batch["has_face"] * untouched, batch["is_person"] * untouched

    cells, whole = locator(_network_input(raster))
    seen = raster[:, ::2, ::2, OCCUPANCY] * is_person[:, None, None]
    on_face = raster[:, ::2, ::2, ON_FACE] * seen
    error = tf.reduce_mean(tf.abs(cells[..., :3] - coordinates / COORDINATE_UNIT_MM), -1)
    log_error = tf.clip_by_value(cells[..., Cell.LOG_ERROR], -5, 5)
    likelihood = weighted_mean(0.1 * (error * tf.exp(-log_error) + log_error) + 3 * error, on_face)
    mask = weighted_mean(_cross_entropy(on_face, cells[..., Cell.BARE_FACE]), seen)
    face = weighted_mean(_cross_entropy(has_face, whole[:, Whole.FACE]), judged)
    person = weighted_mean(_cross_entropy(is_person, whole[:, Whole.PERSON]), judged)
    size = weighted_mean(tf.abs(LOG_SIZE_UNIT * whole[:, Whole.LOG_SIZE] - batch["log_size"]), has_face)
    loss = likelihood + 0.7 * mask + 0.3 * face + 0.1 * person + 3 * size
    return {
        "loss": loss,
        "error_mm": weighted_mean(error, on_face) * COORDINATE_UNIT_MM,
        "mask": mask,
        "face": face,
        "size": size,
    }
