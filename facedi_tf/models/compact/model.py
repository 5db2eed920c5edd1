"""The compact model as a whole: four networks and a template."""

from collections.abc import Callable
from dataclasses import dataclass, field

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models import weights
from facedi_tf.models.compact import graph, networks
from facedi_tf.models.compact.face_map import Template
from facedi_tf.models.compact.sampling import DepthSource, PointSource, Source


def _new_networks() -> dict[str, keras.Model]:
    built = (networks.finder(), networks.locator(), networks.embedder(), networks.verifier())
    return {network.name: network for network in built}


@dataclass
class CompactModel:
    template: Template
    networks: dict[str, keras.Model] = field(default_factory=_new_networks)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "CompactModel":
        model = cls(Template(arrays["template.planes"], arrays["template.region"]))
        weights.restore(model.networks, arrays)
        return model

    def arrays(self) -> dict[str, np.ndarray]:
        """Network weights in float16, as in the bundle's TFLite file."""
        arrays = {name: array.astype(np.float16) for name, array in weights.arrays_of(self.networks).items()}
        return arrays | {"template.planes": self.template.planes, "template.region": self.template.region}

    def signatures(self) -> dict[str, tuple[Callable[..., graph.Outputs], dict[str, tuple[int | None, ...]]]]:
        return {
            "embed_points": (lambda points: self.embed(PointSource(points)), {"points": (None, 3)}),
            "embed_depth": (
                lambda depth, intrinsics: self.embed(DepthSource(depth, intrinsics)),
                {"depth": (None, None), "intrinsics": (4,)},
            ),
        }

    def embed(self, source: Source) -> graph.Outputs:
        outputs = graph.find(self.networks["finder"], self.networks["locator"], source, self.template)
        image = outputs["descriptor"][None]
        # Averaging with the mirror image cancels errors that fall on one side, such as a lamp's shadow.
        both = self.networks["embedder"](tf.concat([image, tf.reverse(image, [2])], 0))
        return outputs | {
            "embedding": tf.math.l2_normalize(tf.reduce_sum(tf.math.l2_normalize(both, 1), 0)),
            "confidence": outputs["confidence"] * tf.sigmoid(self.networks["verifier"](image)[0, 0]),
        }
