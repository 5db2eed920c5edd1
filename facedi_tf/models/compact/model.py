"""The compact model as a whole: four networks and a template."""

from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.bundles.bundle import GENERATION
from facedi_tf.bundles.refusals import Refusal
from facedi_tf.models import weights
from facedi_tf.models.compact import deciding, finding, graph, networks
from facedi_tf.models.compact.face_map import Template
from facedi_tf.models.compact.sampling import DepthSource, PointSource, Source
from facedi_tf.models.signatures import Outputs, Shapes, Signature
from facedi_tf.scans import lens

POINTS: Shapes = {"points": (None, 3)}
FRAME: Shapes = {"depth": (None, None), "intrinsics": (4,)}
LENS_FRAME: Shapes = FRAME | {"distortion": (lens.COEFFICIENTS,)}
PLACE: Shapes = {"place": (3,)}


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

    def find(self, source: Source) -> Outputs:
        return finding.find_people(self.networks["finder"], source)

    def embed(self, source: Source) -> Outputs:
        people = self.find(source)
        outputs = self._first_face(source, deciding.Queue.nearest_first(people))
        return outputs | {"places": people["places"], "people": people["person"]}

    def embed_at(self, source: Source, place: tf.Tensor) -> Outputs:
        return self._first_face(source, deciding.Queue.of_one(place))

    def _described(self, source: Source, place: tf.Tensor) -> Outputs:
        unwrapped = graph.unwrap_at(self.networks["locator"], source, place, self.template)
        return deciding.judged(unwrapped, self.networks["verifier"](tf.expand_dims(unwrapped["descriptor"], 0)))

    def _first_face(self, source: Source, queue: deciding.Queue) -> Outputs:
        """A refused face's embedding is zeros, which match nobody even where `refusal` goes unread."""
        seen = deciding.first_face(self._described, source, queue)
        usable, masked, noisy = (
            tf.cast(tf.equal(seen["refusal"], float(each)), tf.float32)
            for each in (Refusal.NONE, Refusal.COVERED, Refusal.NOISY)
        )
        embedding = usable * self.embedding(tf.expand_dims(seen["descriptor"], 0), seen["size"])
        return seen | {"embedding": embedding, "confidence": usable * seen["face"], "masked": masked, "noisy": noisy}

    def embedding(self, image: tf.Tensor, size: tf.Tensor | float) -> tf.Tensor:
        """Averaging with the mirror image cancels errors that fall on one side, such as a lamp's shadow."""
        both = self.features(tf.concat([image, tf.reverse(image, [2])], 0), size * np.ones((2, 1), np.float32))
        return tf.math.l2_normalize(tf.reduce_sum(tf.math.l2_normalize(both, 1), 0))

    def features(self, images: tf.Tensor, sizes: tf.Tensor) -> tf.Tensor:
        return self.networks["embedder"]([images, sizes])
