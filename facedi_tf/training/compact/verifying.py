"""What the verifier is trained to do: tell faces from other things, and say how much of a face is covered."""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.bundles.lite import Arrays
from facedi_tf.models.compact.networks import Verdict
from facedi_tf.training.compact import maps
from facedi_tf.training.compact.augment import mirror_some, smooth_fields, weighted_mean, with_heights
from facedi_tf.training.loop import Batch, Figures

# How many maps of each kind are rendered, as shares of the stage's examples.
SOURCES = {
    maps.non_face_examples: 1,
    maps.covered_examples: 1 / 2,
    maps.clinging_examples: 1 / 6,
    maps.plain_examples: 2 / 3,
}
_SITE_SCANS_A_NON_FACE = 4
_MOST_WARP_MM = 2.5
_COVERED_WEIGHT = 3.0
_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


def labelled(non_faces: Arrays, faces: list[Arrays], sites: Arrays) -> Arrays:
    """The rendered maps, and an even sample of the embedder's."""
    others = non_faces["descriptor"]
    every = max(1, sites["covered"].size // (_SITE_SCANS_A_NON_FACE * len(others)))
    images = [sites["descriptor"].reshape(-1, *others.shape[1:])[::every], *(part["descriptor"] for part in faces)]
    shares = np.concatenate([sites["covered"].ravel()[::every], *(part["covered"] for part in faces)])
    return {
        "descriptor": np.concatenate([others, *images]),
        "is_face": np.pad(np.ones_like(shares), (len(others), 0)),
        "covered": np.pad(shares, (len(others), 0)),
    }


def verifier_loss(verifier: keras.Model, batch: Batch) -> Figures:
    """Maps are warped at random, so that real sensors' errors do not count."""
    (_, images), is_face, share = (
        mirror_some(tf.cast(batch["descriptor"], tf.float32)),
        batch["is_face"],
        batch["covered"],
    )
    logits = verifier(with_heights(images, smooth_fields(images.shape[0], _MOST_WARP_MM)))
    face, covered = logits[:, Verdict.FACE], logits[:, Verdict.COVERED]
    return {
        "loss": tf.reduce_mean(_cross_entropy(is_face, face))
        + _COVERED_WEIGHT * weighted_mean(_cross_entropy(share, covered), is_face),
        "accuracy": tf.reduce_mean(tf.cast((face > 0) == (is_face > 0), tf.float32)),
        "covered_error": weighted_mean(tf.abs(tf.sigmoid(covered) - share), is_face),
    }
