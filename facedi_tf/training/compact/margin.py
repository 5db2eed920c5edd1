"""The embedder's margin loss.

A class centre is a learned linear function of the person's code. For rendered people the code is
their face-model weights, so every batch can hold new people and each scan says how its person
differs from all others. For a user's dataset the code is one-hot, and this is the usual cosine margin.
"""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.training.loop import Batch, Figures

_SCALE, _MARGIN = 32.0, 0.12
_RIVALS = 4096
_MOST_SAMPLES = 8192  # for the first centres


class MarginModel(keras.Model):
    def __init__(self, embedder: keras.Model, descriptors: np.ndarray, codes: np.ndarray, one_hot: bool) -> None:
        super().__init__()
        self.embedder, self.one_hot = embedder, one_hot
        sample = np.arange(0, len(codes), len(codes) // _MOST_SAMPLES + 1)
        parts = np.array_split(sample, len(sample) // 256 + 1)
        # The centres start where the embedder already puts each person.
        centres = sum(codes[part].T.astype(np.float32) @ np.asarray(embedder(descriptors[part])) for part in parts)
        start = centres * 0.1 / np.std(centres)
        self.centres = self.add_weight(start.shape, lambda *_, **__: start, name="output")
        self.built = True

    def rival_cosines(self, embeddings: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        """Against all the other people of a dataset, or against newly drawn ones."""
        if self.one_hot:
            return tf.matmul(embeddings, tf.math.l2_normalize(self.centres, 1), transpose_b=True) - 2 * codes
        rivals = tf.matmul(tf.random.normal((_RIVALS, codes.shape[1])), self.centres)
        return tf.matmul(embeddings, tf.math.l2_normalize(rivals, 1), transpose_b=True)


def margin_loss(model: MarginModel, batch: Batch) -> Figures:
    images, codes = tf.cast(batch["descriptor"], tf.float32), tf.cast(batch["code"], tf.float32)
    # A mirrored face is the same person: real cameras add more asymmetry than real faces have.
    images = tf.where(tf.random.uniform((images.shape[0], 1, 1, 1)) < 0.5, images[:, :, ::-1], images)
    embeddings = tf.math.l2_normalize(model.embedder(images), 1)
    own = tf.reduce_sum(embeddings * tf.math.l2_normalize(tf.matmul(codes, model.centres), 1), 1, keepdims=True)
    others = model.rival_cosines(embeddings, codes)
    logits = _SCALE * tf.concat([own - _MARGIN, others], 1)
    return {
        "loss": tf.reduce_mean(tf.reduce_logsumexp(logits, 1) - logits[:, 0]),
        "accuracy": tf.reduce_mean(tf.cast(own[:, 0] > tf.reduce_max(others, 1), tf.float32)),
    }
