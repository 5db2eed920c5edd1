"""What the embedder is trained to do: tell people apart, under one threshold, whatever they share."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.bundles.lite import Arrays
from facedi_tf.models.compact.model import CompactModel
from facedi_tf.training.compact.augment import mirror_some, patches, smooth_fields, weighted_mean, with_heights
from facedi_tf.training.loop import Batch, Figures

_SCALE = 24.0  # of the cosines in a softmax
_MARGIN = 0.1
_IMPOSTOR_CENTRES, _MOST_CODES = 1024, 8192
_CENTRES_SPREAD = 0.02  # of their weights at the start
_RANKING_WEIGHT, _THRESHOLD_SCALE = 0.5, 16.0
_MOST_FIELD_MM, _MOST_PATCH_MM = 3.5, 14.0
_FADING_SHARES = (0.35, 0.7)  # covered; between them a scan stops counting as genuine, and stays an impostor
_COMPATIBILITY_WEIGHT = 0.4


class LossSettings(NamedTuple):
    fields: float  # the share of sites whose maps are given a smooth field
    patches: float  # and a local swelling
    centre_weight: float
    threshold: float
    false_match_cost: float  # over that of a miss


MAIN = LossSettings(fields=0.25, patches=0.2, centre_weight=1.5, threshold=0.5, false_match_cost=10.0)
# Centres train quickly, but decisions are made on pairs.
FINISHING = LossSettings(fields=0.1, patches=0.1, centre_weight=0.4, threshold=0.55, false_match_cost=20.0)


class Embedded(NamedTuple):
    embeddings: tf.Tensor  # (sites, scans, width)
    people: tf.Tensor | np.ndarray  # (sites, scans)
    weights: tf.Tensor | float = 1.0  # of each scan in a genuine pair


class Learner(keras.Model):
    """The embedder, and a linear map from a rendered person's identity code to where their embeddings should lie.

    With such centres every batch can hold new people, and each scan says how its person differs from all others.
    The map starts as a fit to the sites' templates, so the embedder has no reason to leave the space that it is in.
    """

    def __init__(self, compact: CompactModel, sites: Arrays) -> None:
        super().__init__()
        self.compact, self.embedder = compact, compact.networks["embedder"]
        codes, templates = (np.concatenate(sites[name], dtype=np.float32) for name in ("code", "template"))
        sample = np.random.default_rng(0).permutation(codes)[:_MOST_CODES]
        self._mean_code, self._codes = tf.constant(codes.mean(0)), tf.constant(sample)
        codes -= codes.mean(0)
        start = np.linalg.solve(codes.T @ codes + len(codes) / 100 * np.eye(codes.shape[1]), codes.T @ templates)
        self.centres = self.add_weight(start.shape, "zeros", name="output")
        self.centres.assign(start * _CENTRES_SPREAD / start.std())
        self.built = True

    def centres_of(self, codes: tf.Tensor) -> tf.Tensor:
        return tf.math.l2_normalize(tf.tensordot(codes - self._mean_code, self.centres, 1), -1)

    def impostor_centres(self) -> tf.Tensor:
        rows = tf.random.uniform((_IMPOSTOR_CENTRES,), 0, len(self._codes), tf.int32)
        return self.centres_of(tf.gather(self._codes, rows))


def site_loss(learner: Learner, batch: Batch, settings: LossSettings, compatible: bool) -> Figures:
    """If `compatible`, scans must also be judged rightly against the starting model's templates (Shen et al. 2020)."""
    sites, people, scans, *shape = batch["descriptor"].shape
    images, sizes = tf.reshape(batch["descriptor"], (sites, -1, *shape)), tf.reshape(batch["size"], (sites, -1))
    embeddings = embedded_with_shared_errors(learner.compact, images, sizes, settings)
    (most, gone), numbers = _FADING_SHARES, np.arange(sites * people).reshape(sites, people)
    weights = tf.clip_by_value((gone - batch["covered"]) / (gone - most), 0, 1)
    probes = Embedded(embeddings, numbers.repeat(scans, 1), tf.reshape(weights, (sites, -1)))
    figures = pair_loss(probes, probes, settings)

    centres = tf.repeat(learner.centres_of(tf.cast(batch["code"], tf.float32)), scans, 1)
    own = _SCALE * (tf.reduce_sum(embeddings * centres, -1) - _MARGIN)
    others = tf.reduce_logsumexp(_SCALE * tf.einsum("snd,rd->snr", embeddings, learner.impostor_centres()), -1)
    figures["loss"] += settings.centre_weight * weighted_mean(tf.nn.softplus(others - own), probes.weights)
    if compatible:
        across = pair_loss(probes, Embedded(tf.cast(batch["template"], tf.float32), numbers, weights[..., 0]), settings)
        figures["loss"] += _COMPATIBILITY_WEIGHT * across["loss"]
        figures["accepts_across_models"] = across["true_accepts"]
    return figures


def embedded_with_shared_errors(
    model: CompactModel, images: tf.Tensor, sizes: tf.Tensor, settings: LossSettings
) -> tf.Tensor:
    """(sites, scans, ...) maps -> unit embeddings, after some sites are given an arbitrary error of their own."""
    sites, scans, *shape = images.shape

    def some(share: float) -> tf.Tensor:
        return tf.cast(tf.random.uniform((sites, 1, 1, 1)) < share, tf.float32)

    shared = some(settings.fields) * smooth_fields(sites, _MOST_FIELD_MM)
    shared += some(settings.patches) * patches(sites, _MOST_PATCH_MM)
    images = with_heights(tf.cast(images, tf.float32), shared[:, None])
    # A mirrored face is the same person: real cameras add more asymmetry than real faces have.
    _, images = mirror_some(tf.reshape(images, (-1, *shape)))
    features = model.features(images, tf.reshape(sizes, (-1, 1)))
    return tf.reshape(tf.math.l2_normalize(features, 1), (sites, scans, -1))


def pair_loss(probes: Embedded, templates: Embedded, settings: LossSettings = MAIN) -> Figures:
    """A softmax over pairs, and one threshold for all of them. Impostors within a site weigh as much as the rest."""
    (sites, rows, width), columns = probes.embeddings.shape, templates.embeddings.shape[1]
    first, second = (tf.reshape(side.embeddings, (-1, width)) for side in (probes, templates))
    cosines = tf.matmul(first, second, transpose_b=True)
    same_person = tf.cast(tf.reshape(probes.people, (-1, 1)) == tf.reshape(templates.people, (-1,)), tf.float32)
    same_site = np.kron(np.eye(sites), np.ones((rows, columns))).astype(np.float32)
    genuine = same_person * same_site - (tf.eye(sites * rows) if templates is probes else 0)
    genuine *= tf.reshape(probes.weights, (-1, 1)) * tf.reshape(templates.weights, (-1,))
    neighbours, others = (1 - same_person) * same_site, (1 - same_person) * (1 - same_site)

    impostors = tf.reduce_logsumexp(_SCALE * (cosines - 2 * same_person), 1, keepdims=True)
    ranking = weighted_mean(tf.nn.softplus(impostors - _SCALE * cosines), genuine)
    excess = _THRESHOLD_SCALE * (cosines - settings.threshold)
    false_matches = sum(weighted_mean(tf.nn.softplus(excess), pairs) for pairs in (neighbours, others))
    deciding = weighted_mean(tf.nn.softplus(-excess), genuine) + settings.false_match_cost * false_matches
    accepted = tf.cast(excess > 0, tf.float32)
    return {
        "loss": _RANKING_WEIGHT * ranking + deciding,
        "true_accepts": weighted_mean(accepted, genuine),
        "false_matches": weighted_mean(accepted, neighbours),
    }
