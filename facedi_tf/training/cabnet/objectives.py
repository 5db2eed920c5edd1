"""The three losses: the thesis's, pretraining on rendered people, and gentle fine-tuning."""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.thesis import backbone
from facedi_tf.preprocessing.depth_image import SIZE
from facedi_tf.training.loop import Batch, Figures

COSINE_SCALE = 24.0
_MARGIN = 0.05
_RIVALS = 1024
_NEVER = -1e4  # as a logit


def cross_entropy(network: keras.Model, batch: Batch, jitter: int) -> Figures:
    images = batch["image"]
    for axis in (1, 2) if jitter else ():
        shifts = tf.random.uniform((images.shape[0], 1), -jitter, jitter + 1, tf.int32)
        images = tf.gather(images, tf.clip_by_value(tf.range(SIZE) + shifts, 0, SIZE - 1), axis=axis, batch_dims=1)
    logits = network.get_layer("output")(backbone(network)(tf.cast(images, tf.float32), training=True))
    return _figures(logits, batch["label"])


class CodeCentres(keras.Model):
    """A rendered person's class centre is a learned linear function of their face-model weights, or code.

    So one scan of each of very many people trains the features, and there is no head to grow with them.
    """

    def __init__(self, features: keras.Model, first_features: np.ndarray, codes: np.ndarray) -> None:
        super().__init__()
        self.features, self.codes = features, tf.constant(codes, tf.float32)
        start = codes[: len(first_features)].T @ (first_features - first_features.mean(0))
        self.centres = self.add_weight(start.shape, lambda *_, **__: start * 0.1 / start.std(), name="output")
        self.built = True

    def centres_of(self, people: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.matmul(tf.gather(self.codes, people), self.centres), 1)


def margin_over_rivals(model: CodeCentres, batch: Batch) -> Figures:
    images = tf.roll(batch["image"], tf.random.uniform((2,), -1, 2, tf.int32), (1, 2))
    features = tf.math.l2_normalize(model.features(tf.cast(images, tf.float32), training=True), 1)
    rivals = tf.random.uniform((_RIVALS,), 0, len(model.codes), tf.int32)
    own = tf.reduce_sum(features * model.centres_of(batch["label"]), 1, keepdims=True)
    others = tf.matmul(features, model.centres_of(rivals), transpose_b=True)
    others = tf.where(batch["label"][:, None] == rivals, -1.0, others)
    return _figures(COSINE_SCALE * tf.concat([own - _MARGIN, others], 1), tf.zeros_like(batch["label"]))


def cosine_entropy(network: keras.Model, batch: Batch, only_mistakes: bool) -> Figures:
    """Batch normalisation keeps its pretrained statistics, which a few people would only skew."""
    features = tf.math.l2_normalize(backbone(network)(tf.cast(batch["image"], tf.float32), training=False), 1)
    cosines = tf.matmul(features, tf.math.l2_normalize(network.get_layer("output").kernel, 0))
    own = tf.one_hot(batch["label"], cosines.shape[1])
    logits = COSINE_SCALE * (cosines - _MARGIN * own)
    if only_mistakes:  # an image that already wins by the margin has no rivals
        wins = tf.argmax(logits, 1, tf.int32) == batch["label"]
        logits = tf.where(wins[:, None] & (own == 0), _NEVER, logits)
    return _figures(logits, batch["label"])


def _figures(logits: tf.Tensor, labels: tf.Tensor) -> Figures:
    return {
        "loss": tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)),
        "accuracy": tf.reduce_mean(tf.cast(tf.argmax(logits, 1, tf.int32) == labels, tf.float32)),
    }
