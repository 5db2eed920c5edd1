"""What each of the compact model's networks is trained to do, with its augmentation."""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.networks import COORDINATE_UNIT_MM
from facedi_tf.models.compact.rasters import HEAD, cell_centres
from facedi_tf.training.compact.pieces import ROOM_PATCH
from facedi_tf.training.loop import Batch, Figures

_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


def _mirror_some(*images: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Mirror half of a batch. Returns -1 for those and 1 for the rest, then the images."""
    mirrored = tf.random.uniform((tf.shape(images[0])[0], 1, 1, 1)) < 0.5
    return tf.where(mirrored, -1.0, 1.0), *(tf.where(mirrored, image[:, :, ::-1], image) for image in images)


def _cell_points(raster: tf.Tensor, x: np.ndarray, y: np.ndarray) -> tf.Tensor:
    z = raster[..., 1]
    return tf.stack([x + tf.zeros_like(z), y + tf.zeros_like(z), z], -1)


def _network_input(raster: tf.Tensor) -> tf.Tensor:
    return tf.transpose(raster[..., :2], (0, 3, 1, 2))


def finder_loss(finder: keras.Model, batch: Batch) -> Figures:
    """A heat map that peaks at the middle of the visible face."""
    raster = tf.cast(batch["raster"], tf.float32)
    offsets = _cell_points(raster, *cell_centres(ROOM_PATCH)) - batch["middle"][:, None, None]
    heat = tf.exp(-tf.reduce_sum(tf.square(offsets), -1, keepdims=True) / (2 * 32.0**2)) * raster[..., :1]
    _, raster, heat = _mirror_some(raster, heat * batch["has_face"][:, None, None, None])
    target = tf.minimum(1.3 * tf.nn.max_pool2d(heat, 2, 2, "VALID"), 1.0)
    return {"loss": tf.reduce_mean(tf.reduce_sum(_cross_entropy(target, finder(_network_input(raster))), [1, 2]))}


def locator_loss(locator: keras.Model, batch: Batch) -> Figures:
    """Head-frame coordinates under a Laplace likelihood, a bare-face mask, and face or no face."""
    raster = tf.cast(batch["raster"], tf.float32)
    points = _cell_points(raster, *cell_centres(HEAD)) - batch["origin"][:, None, None]
    side, raster, coordinates = _mirror_some(raster, tf.einsum("bhwi,bij->bhwj", points, batch["rotation"]))
    coordinates = tf.concat([coordinates[..., :1] * side, coordinates[..., 1:]], -1)[:, ::2, ::2]

    # Turned-over and inside-out faces are refused, which is how a scan's axes are worked out.
    sideways = tf.transpose(raster[:3], [0, 2, 1, 3])
    wrong = tf.concat([sideways[:2], sideways[2:, :, ::-1], raster[3:5, ::-1], raster[5:8] * [1, -1, 1]], 0)
    tilted = tf.abs(batch["rotation"][:8, 1, 1]) < 0.85  # turning these may leave them upright
    has_face = tf.concat([tf.zeros(8), batch["has_face"][8:]], 0)
    judged = tf.concat([1 - tf.cast(tilted, tf.float32), tf.ones_like(has_face[8:])], 0)
    raster = tf.concat([wrong, raster[8:]], 0)

    dense, logit = locator(_network_input(raster))
    seen = raster[:, ::2, ::2, 0] * has_face[:, None, None]
    on_face = raster[:, ::2, ::2, 2] * seen
    error = tf.reduce_mean(tf.abs(dense[..., :3] - coordinates / COORDINATE_UNIT_MM), -1)
    log_spread = tf.clip_by_value(dense[..., 3], -5, 5)
    likelihood = (0.1 * error * tf.exp(-log_spread) + 0.1 * log_spread) + 3 * error

    def mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values * weights) / (tf.reduce_sum(weights) + 1e-6)

    mask = mean(_cross_entropy(on_face, dense[..., 4]), seen)
    face = mean(_cross_entropy(has_face, logit[:, 0]), judged)
    loss = mean(likelihood, on_face) + 0.7 * mask + 0.3 * face
    return {"loss": loss, "error_mm": mean(error, on_face) * COORDINATE_UNIT_MM, "mask": mask, "face": face}


def verifier_loss(verifier: keras.Model, batch: Batch) -> Figures:
    """Face or not. Both kinds are warped at random, so that real sensors' errors do not count against a face."""
    (_, images), is_face = _mirror_some(tf.cast(batch["descriptor"], tf.float32)), batch["is_face"]
    count = images.shape[0]
    warp = tf.image.resize(tf.random.normal((count, 6, 7, 1)), images.shape[1:3]) * tf.random.uniform(
        (count, 1, 1, 1), 0, 3
    )
    logits = verifier(images + warp * images[..., 1:2] * [1, 0, 0])[:, 0]
    return {
        "loss": tf.reduce_mean(_cross_entropy(is_face, logits)),
        "accuracy": tf.reduce_mean(tf.cast((logits > 0) == (is_face > 0), tf.float32)),
    }
