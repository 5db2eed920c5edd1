"""The embedder's margin loss.

A class centre is a learned linear function of the person's code. For rendered people the code is
their face-model weights, so every batch can hold new people and each scan says how its person
differs from all others. For a user's dataset the code is one-hot, and this is the usual cosine margin.
"""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.training.loop import Batch, Figures

_SCALE, _MARGIN = 20.0, 0.15
_RIVALS = 2048
_MOST_SAMPLES = 8192  # for the first centres


class MarginModel(keras.Model):
    def __init__(self, embedder: keras.Model, descriptors: np.ndarray, codes: np.ndarray, rivals: np.ndarray) -> None:
        """`rivals` holds the codes of the people that each scan must be told apart from."""
        super().__init__()
        self.embedder, self.rivals = embedder, tf.constant(rivals, tf.float32)
        sample = slice(None, None, len(codes) // _MOST_SAMPLES + 1)
        # A mirrored face is another person, so it has centres of its own. Both start where the embedder is.
        views = (descriptors[sample], descriptors[sample, :, ::-1])
        embeddings = [np.concatenate([embedder(part) for part in np.array_split(view, 16)]) for view in views]
        centres = np.concatenate([codes[sample].T.astype(np.float32) @ side for side in embeddings])
        self.centres = self.add_weight(centres.shape, lambda *_, **__: centres * 0.1 / centres.std(), name="output")
        self.built = True

    def centre_of(self, codes: tf.Tensor, mirrored: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.concat([codes * (1 - mirrored), codes * mirrored], 1) @ self.centres, 1)


def margin_loss(model: MarginModel, batch: Batch) -> Figures:
    images, codes = tf.cast(batch["descriptor"], tf.float32), tf.cast(batch["code"], tf.float32)
    mirrored = tf.cast(tf.random.uniform((len(images), 1)) < 0.5, tf.float32)
    images = tf.where(mirrored[..., None, None] > 0, images[:, :, ::-1], images)
    embeddings = tf.math.l2_normalize(model.embedder(images), 1)

    count = len(model.rivals)
    rivals = tf.gather(model.rivals, tf.random.shuffle(tf.range(count))[:_RIVALS])
    rival_centres = model.centre_of(rivals, tf.cast(tf.random.uniform((len(rivals), 1)) < 0.5, tf.float32))
    own = tf.reduce_sum(embeddings * model.centre_of(codes, mirrored), 1, keepdims=True)
    is_self = tf.matmul(tf.math.l2_normalize(codes, 1), tf.math.l2_normalize(rivals, 1), transpose_b=True) > 0.99
    others = tf.where(is_self, -1.0, tf.matmul(embeddings, rival_centres, transpose_b=True))
    logits = _SCALE * tf.concat([own - _MARGIN, others], 1)
    return {
        "loss": tf.reduce_mean(tf.reduce_logsumexp(logits, 1) - logits[:, 0]),
        "accuracy": tf.reduce_mean(tf.cast(own[:, 0] > tf.reduce_max(others, 1), tf.float32)),
        "cosine": tf.reduce_mean(own),
    }
