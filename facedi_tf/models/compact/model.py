"""The compact model as a whole: four networks and a template."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.bundles.bundle import GENERATION
from facedi_tf.models import weights
from facedi_tf.models.compact import graph, networks
from facedi_tf.models.compact.face_map import Template, roughness
from facedi_tf.models.compact.networks import Verdict
from facedi_tf.models.compact.sampling import DepthSource, PointSource, Source
from facedi_tf.models.signatures import Shapes, Signature
from facedi_tf.scans import lens

POINTS: Shapes = {"points": (None, 3)}
FRAME: Shapes = {"depth": (None, None), "intrinsics": (4,)}
LENS_FRAME: Shapes = FRAME | {"distortion": (lens.COEFFICIENTS,)}
PLACE: Shapes = {"place": (3,)}
_ROUGHEST_MM, _ROUGHNESS_RAMP_MM = 2.2, 0.04  # past this, noise makes strangers alike
_VERDICT_PRIOR = np.array([-3.0, -1.0], np.float32)  # logits: a false face costs more than a miss, and masks are rare


@dataclass
class CompactModel:
    template: Template
    networks: dict[str, keras.Model]

    @classmethod
    def untrained(cls, template: Template) -> CompactModel:
        built = networks.finder(), networks.locator(), networks.embedder(), networks.verifier()
        return cls(template, {network.name: network for network in built})

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> CompactModel:
        model = cls.untrained(Template(arrays["template.planes"], arrays["template.region"]))
        weights.restore(model.networks, arrays)
        return model

    @property
    def settings(self) -> dict[str, Any]:
        return {"generation": GENERATION}

    def arrays(self) -> dict[str, np.ndarray]:
        """Network weights in float16, as in the bundle's TFLite file."""
        arrays = {name: array.astype(np.float16) for name, array in weights.arrays_of(self.networks).items()}
        return arrays | {"template.planes": self.template.planes, "template.region": self.template.region}

    def signatures(self) -> dict[str, Signature]:
        return {
            "embed_points": (lambda points: self.embed(PointSource(points)), POINTS),
            "embed_depth": (lambda *frame: self.embed(DepthSource(*frame)), FRAME),
            "embed_lens_depth": (lambda *frame: self.embed(DepthSource(*frame)), LENS_FRAME),
            "find_points": (lambda points: self.find(PointSource(points)), POINTS),
            "find_depth": (lambda *frame: self.find(DepthSource(*frame)), LENS_FRAME),
            "embed_points_at": (lambda place, points: self.embed_at(PointSource(points), place), PLACE | POINTS),
            "embed_depth_at": (lambda place, *frame: self.embed_at(DepthSource(*frame), place), PLACE | LENS_FRAME),
        }

    def find(self, source: Source) -> graph.Outputs:
        return graph.find_people(self.networks["finder"], source)

    def embed(self, source: Source) -> graph.Outputs:
        people = self.find(source)
        place = graph.nearest_place(people)
        return self.embed_at(source, place) | {
            "places": people["places"],
            "people": people["person"],
            "looked_at": place,
        }

    def embed_at(self, source: Source, place: tf.Tensor) -> graph.Outputs:
        outputs = graph.unwrap_at(self.networks["locator"], source, place, self.template)
        image = outputs["descriptor"][None]
        verdict = tf.sigmoid(self.networks["verifier"](image)[0] + _VERDICT_PRIOR)
        clear = tf.sigmoid((_ROUGHEST_MM - roughness(image[0])) / _ROUGHNESS_RAMP_MM)
        is_face = outputs["confidence"] * verdict[Verdict.FACE] * (1 - verdict[Verdict.COVERED])
        return outputs | {
            "noisy": is_face * (1 - clear),
            "embedding": self.embedding(image, outputs["size"]),
            "confidence": is_face * clear,
            "masked": outputs["confidence"] * verdict[Verdict.COVERED],
        }

    def embedding(self, image: tf.Tensor, size: tf.Tensor | float) -> tf.Tensor:
        """Averaging with the mirror image cancels errors that fall on one side, such as a lamp's shadow."""
        both = self.features(tf.concat([image, tf.reverse(image, [2])], 0), size * np.ones((2, 1), np.float32))
        return tf.math.l2_normalize(tf.reduce_sum(tf.math.l2_normalize(both, 1), 0))

    def features(self, images: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        return self.networks["embedder"]([images, sizes])
