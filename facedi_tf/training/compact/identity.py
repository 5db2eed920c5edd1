"""What the embedder is trained to do: tell people apart, under one threshold, whatever they share."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.compact.model import CompactModel
from facedi_tf.training.compact.augment import mirror_some, patches, smooth_fields, with_heights
from facedi_tf.training.loop import Batch, Figures

_SCALE = 24.0  # of the cosines in a softmax
_MARGIN = 0.1
_RIVALS, _MOST_CODES = 1024, 8192
_RANKING_WEIGHT, _THRESHOLD_SCALE = 0.5, 16.0
_MOST_FIELD_MM, _MOST_PATCH_MM = 3.5, 14.0


class Lesson(NamedTuple):
    fields: float  # the share of sites whose maps are given a smooth field
    patches: float  # and a local swelling
    centre_weight: float
    threshold: float
    false_match_cost: float  # over that of a miss


MAIN = Lesson(fields=0.25, patches=0.2, centre_weight=1.5, threshold=0.5, false_match_cost=10.0)
# Centres teach quickly, but a door decides by pairs.
FINISHING = Lesson(fields=0.1, patches=0.1, centre_weight=0.4, threshold=0.55, false_match_cost=20.0)


class Learner(keras.Model):
    """The embedder, and a linear map from a rendered person's identity code to where their embeddings should lie.

    With such centres every batch can hold new people, and each scan says how its person differs from all others.
    """

    def __init__(self, compact: CompactModel, codes: np.ndarray) -> None:
        super().__init__()
        self.compact, self.embedder = compact, compact.networks["embedder"]
        codes = codes.reshape(-1, codes.shape[-1]).astype(np.float32)
        self._mean_code, self._codes = tf.constant(codes.mean(0)), tf.constant(codes[:_MOST_CODES])
        start = keras.initializers.RandomNormal(stddev=0.02)
        self.centres = self.add_weight((codes.shape[1], self.embedder.output_shape[-1]), start, name="output")
        self.built = True

    def centres_of(self, codes: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.tensordot(codes - self._mean_code, self.centres, 1), -1)

    def rivals(self) -> tf.Tensor:
        return self.centres_of(tf.gather(self._codes, tf.random.uniform((_RIVALS,), 0, len(self._codes), tf.int32)))


def site_loss(learner: Learner, batch: Batch, lesson: Lesson) -> Figures:
    sites, people, scans, *shape = batch["descriptor"].shape
    images, sizes = tf.reshape(batch["descriptor"], (sites, -1, *shape)), tf.reshape(batch["size"], (sites, -1))
    embeddings = oddly_embedded(learner.compact, images, sizes, lesson)
    centres = tf.repeat(learner.centres_of(tf.cast(batch["code"], tf.float32)), scans, 1)
    own = _SCALE * (tf.reduce_sum(embeddings * centres, -1) - _MARGIN)
    others = tf.reduce_logsumexp(_SCALE * tf.einsum("snd,rd->snr", embeddings, learner.rivals()), -1)
    figures = pair_loss(embeddings, np.arange(sites * people * scans).reshape(sites, -1) // scans, lesson)
    return figures | {"loss": figures["loss"] + lesson.centre_weight * tf.reduce_mean(tf.nn.softplus(others - own))}


def oddly_embedded(model: CompactModel, images: tf.Tensor, sizes: tf.Tensor, lesson: Lesson) -> tf.Tensor:
    """(sites, scans, ...) maps -> unit embeddings, after some sites are given an arbitrary error of their own."""
    sites, scans, *shape = images.shape

    def some(share: float) -> tf.Tensor:
        return tf.cast(tf.random.uniform((sites, 1, 1, 1)) < share, tf.float32)

    shared = some(lesson.fields) * smooth_fields(sites, _MOST_FIELD_MM) + some(lesson.patches) * patches(
        sites, _MOST_PATCH_MM
    )
    images = with_heights(tf.cast(images, tf.float32), shared[:, None])
    # A mirrored face is the same person: real cameras add more asymmetry than real faces have.
    _, images = mirror_some(tf.reshape(images, (-1, *shape)))
    features = model.features(images, tf.reshape(sizes, (-1, 1)))
    return tf.reshape(tf.math.l2_normalize(features, 1), (sites, scans, -1))


def pair_loss(embeddings: tf.Tensor, people: tf.Tensor | np.ndarray, lesson: Lesson = MAIN) -> Figures:
    """A softmax over pairs, and one threshold for all of them. Strangers within a site weigh as much as the rest."""
    sites, scans, width = embeddings.shape
    embeddings, people = tf.reshape(embeddings, (-1, width)), tf.reshape(people, (-1,))
    same_person = tf.cast(people[:, None] == people, tf.float32)
    same_site = np.kron(np.eye(sites), np.ones((scans, scans))).astype(np.float32)
    genuine = same_person * same_site - tf.eye(sites * scans)
    neighbours, others = (1 - same_person) * same_site, (1 - same_person) * (1 - same_site)
    cosines = tf.matmul(embeddings, embeddings, transpose_b=True)

    def mean(values: tf.Tensor, pairs: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values * pairs) / tf.maximum(tf.reduce_sum(pairs), 1)

    strangers = tf.reduce_logsumexp(_SCALE * (cosines - 2 * same_person), 1, keepdims=True)
    ranking = mean(tf.nn.softplus(strangers - _SCALE * cosines), genuine)
    excess = _THRESHOLD_SCALE * (cosines - lesson.threshold)
    false_matches = mean(tf.nn.softplus(excess), neighbours) + mean(tf.nn.softplus(excess), others)
    deciding = mean(tf.nn.softplus(-excess), genuine) + lesson.false_match_cost * false_matches
    accepted = tf.cast(excess > 0, tf.float32)
    return {
        "loss": _RANKING_WEIGHT * ranking + deciding,
        "true_accepts": mean(accepted, genuine),
        "false_matches": mean(accepted, neighbours),
    }
