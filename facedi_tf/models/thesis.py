"""The thesis's model as a whole: a network for each descriptor, with encoding and fusion around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

from facedi_tf.descriptors import CHANNELS, descriptor_image
from facedi_tf.models import weights
from facedi_tf.models.cabnet import cabnet_c, cabnet_fe
from facedi_tf.preprocessing.depth_image import SIZE

# Section 6.2 gives these. Any other set of descriptors is weighted equally.
SCORE_WEIGHTS = {("3dlbp", "sigmoid"): (0.6, 0.4), ("depth", "3dlbp", "sigmoid"): (0.3, 0.4, 0.3)}
_DEPTH_WEIGHT = 2


def score_weights(descriptors: Sequence[str]) -> tuple[float, ...]:
    return SCORE_WEIGHTS.get(tuple(descriptors), (1 / len(descriptors),) * len(descriptors))


def blend_weights(descriptors: Sequence[str]) -> list[float]:
    """In a fixed frame the depth image keeps true heights, which the others lose, so it counts for more."""
    weights = [_DEPTH_WEIGHT if name == "depth" else 1 for name in descriptors]
    return [weight / sum(weights) for weight in weights]


@dataclass(frozen=True)
class Architecture:
    model: str
    width: float
    dropout: float = 0.5
    conv_layers: int = 3

    def build(self, descriptor: str, classes: int, channels: int | None = None) -> keras.Model:
        channels = channels or CHANNELS[descriptor]
        if self.model == "cabnet_c":
            return cabnet_c(classes, channels, self.conv_layers, self.width, self.dropout)
        return cabnet_fe(classes, channels, self.width, self.dropout)


def backbone(network: keras.Model) -> keras.Model:
    return network.get_layer("backbone")


@dataclass
class ThesisModel:
    """`settings` is the bundle's: architecture, descriptors, stretch, preprocessing, locator, classes and people.

    With `blend`, a weight for each descriptor, it fuses as `_blended` says and not as the thesis does.
    """

    settings: dict[str, Any]
    networks: dict[str, keras.Model]

    @classmethod
    def from_arrays(cls, settings: dict[str, Any], arrays: dict[str, Any]) -> ThesisModel:
        architecture = Architecture(**settings["architecture"])
        networks = {name: architecture.build(name, settings["classes"]) for name in settings["descriptors"]}
        weights.restore(networks, arrays)
        return cls(settings, networks)

    def arrays(self) -> dict[str, Any]:
        return weights.arrays_of(self.networks)

    def signatures(self) -> dict[str, tuple[Callable[..., dict[str, tf.Tensor]], dict[str, tuple[int | None, ...]]]]:
        return {"embed_image": (self.embed, {"depth_image": (SIZE, SIZE)})}

    def embed(self, depth_image: tf.Tensor) -> dict[str, tf.Tensor]:
        """The concatenated features and, for a classifier, the fused probability of each of its people."""
        image = tf.cast(tf.clip_by_value(depth_image, 0, 255), tf.int32)
        embedding, scores = self._blended(image) if self.settings.get("blend") else self._as_published(image)
        return {"embedding": tf.math.l2_normalize(embedding)} | ({"scores": scores} if self.settings["people"] else {})

    def _as_published(self, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        features, scores = [], []
        for (name, network), weight in zip(self.networks.items(), score_weights(list(self.networks)), strict=True):
            features.append(self._features(name, image[None]))
            scores.append(weight * tf.nn.softmax(network.get_layer("output")(features[-1])))
        return tf.concat(features, 1)[0], sum(scores[1:], scores[0])[0]

    def _blended(self, image: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """A network's feature is the unit mean over a face and its mirror image. Cosines and logits are weighted."""
        both, features, logits = tf.stack([image, tf.reverse(image, [1])]), [], []
        for (name, network), weight in zip(self.networks.items(), self.settings["blend"], strict=True):
            total = tf.reduce_sum(tf.math.l2_normalize(self._features(name, both), 1), 0, keepdims=True)
            feature = tf.math.l2_normalize(total, 1)
            features.append(weight**0.5 * feature)
            logits.append(weight * network.get_layer("output")(feature))
        return tf.concat(features, 1)[0], tf.nn.softmax(sum(logits[1:], logits[0]))[0]

    def _features(self, name: str, images: tf.Tensor) -> tf.Tensor:
        encoded = descriptor_image(name, images, self.settings["stretch"], keras.ops)
        return backbone(self.networks[name])(tf.cast(encoded, tf.float32))
