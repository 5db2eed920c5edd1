"""The first release's compact model, so that its bundles still export and fine-tune.

It takes every face at its own size, looks at two places, and knows nothing of lenses, masks or hidden faces.
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

from facedi_tf.models.compact import graph
from facedi_tf.models.compact.blocks import SurfaceFeatures, conv, enlarge, map_input, residual
from facedi_tf.models.compact.model import FRAME, POINTS, CompactModel
from facedi_tf.models.compact.rasters import HEAD, ROOM
from facedi_tf.models.compact.sampling import DepthSource, Grid, PointSource, Source
from facedi_tf.models.signatures import Signature

_GRID = Grid(side=144, reach_mm=135.0)
_ICP_TOLERANCES_MM = (7.0, 5.0, 5.0, 4.0)


class FirstCompactModel(CompactModel):
    @staticmethod
    def _new_networks() -> list[keras.Model]:
        return [_finder(), _locator(), _embedder(), _verifier()]

    @property
    def settings(self) -> dict[str, Any]:
        return {}

    def signatures(self) -> dict[str, Signature]:
        return {
            "embed_points": (lambda points: self.embed(PointSource(points, _GRID)), POINTS),
            "embed_depth": (lambda depth, intrinsics: self.embed(DepthSource(depth, intrinsics, grid=_GRID)), FRAME),
        }

    def embed(self, source: Source) -> graph.Outputs:
        looks = (graph.examine(self.networks["locator"], source, place) for place in self._two_places(source))
        outputs = graph.unwrap(_nearest_face(*looks), self.template, 1.0, _ICP_TOLERANCES_MM)
        del outputs["place"]
        image = outputs["descriptor"][None]
        confidence = outputs["confidence"] * tf.sigmoid(self.networks["verifier"](image)[0, 0])
        return outputs | {"embedding": self.embedding(image, 1.0), "confidence": confidence}

    def features(self, images: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        return self.networks["embedder"](images)

    def _two_places(self, source: Source) -> tuple[tf.Tensor, tf.Tensor]:
        """The likeliest, and the nearest other that is likely too."""
        centre, places, beliefs = graph.survey(self.networks["finder"], source)
        belief = beliefs[0]

        def distance_from(place: tf.Tensor) -> tf.Tensor:
            offsets = tf.square(places - place[:, None])
            return tf.sqrt(offsets[0] + offsets[1] + offsets[2])

        def peak(score: tf.Tensor) -> tf.Tensor:
            place = tf.gather(places, tf.argmax(score, output_type=tf.int32), axis=1)
            for _ in range(2):
                weight = (tf.square(belief) + 1e-12) * tf.clip_by_value((90 - distance_from(place)) / 20, 0, 1)
                place = tf.reduce_sum(places * weight, 1) / tf.reduce_sum(weight)
            return place

        first = peak(belief)
        others = belief * tf.clip_by_value(distance_from(first) - graph.APART_MM, 0, 1)
        likely = tf.clip_by_value((others - 0.25) * 1e3, 0, 1)
        return first + centre, peak(others + likely * (places[2] + 2 * ROOM.depth_mm)) + centre


def _nearest_face(first: graph.Candidate, second: graph.Candidate) -> graph.Candidate:
    confidences = tf.sigmoid(first.whole[0]), tf.sigmoid(second.whole[0])
    nearer = second.place[2] > first.place[2]
    # Two looks at one head are not two faces, and the finder's first choice is better centred.
    apart = tf.reduce_sum(tf.square(second.place - first.place)) > graph.APART_MM**2
    switch = tf.cast(
        tf.where(tf.minimum(*confidences) > 0.9, nearer & apart, confidences[1] > confidences[0]), tf.float32
    )
    return tf.nest.map_structure(lambda a, b: a * (1 - switch) + b * switch, first, second)


def _finder() -> keras.Model:
    raster = keras.Input((2, None, None))
    x = conv(SurfaceFeatures(ROOM.cell_mm)(raster), 16, 4, 2)
    x = residual(residual(conv(x, 32, 3, 2)))
    return keras.Model(raster, enlarge(x, 1), name="finder")


def _locator() -> keras.Model:
    raster = keras.Input((2, HEAD.rows, HEAD.columns))
    fine = conv(SurfaceFeatures(HEAD.cell_mm, with_depth=True)(raster), 24, 4, 2)
    middle = residual(conv(fine, 40, 3, 2))
    coarse = residual(conv(middle, 64, 3, 2))
    whole = layers.Flatten()(conv(coarse, 80, 3, 2))
    whole = layers.Dense(160, "relu")(layers.Dense(160, "relu")(whole))
    coarse = conv(coarse + layers.Reshape((6, 6, 64))(layers.Dense(6 * 6 * 64)(whole)) * 0.5, 64, 1)
    middle = conv(middle + enlarge(coarse, 40), 40)
    fine = conv(fine + enlarge(middle, 24), 24, 1)
    dense = layers.Conv2D(5, 1, name="output_map")(fine)
    return keras.Model(raster, [dense, layers.Dense(1, name="output_face")(whole)], name="locator")


def _embedder() -> keras.Model:
    image, x = map_input()
    x = residual(conv(residual(conv(conv(x, 32, 4, 2), 64, 3, 2)), 64, 3, 2))
    return keras.Model(image, layers.Dense(128)(layers.Dense(256, "relu")(layers.Flatten()(x))), name="embedder")


def _verifier() -> keras.Model:
    image, x = map_input()
    x = layers.Dense(24, "relu")(layers.Flatten()(conv(conv(conv(x, 12, 4, 2), 24, 3, 2), 16, 3, 2)))
    return keras.Model(image, layers.Dense(1, name="output")(x), name="verifier")
