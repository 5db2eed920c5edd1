"""The parts of the graph that turn rendered scans into each network's input."""

from dataclasses import dataclass
from functools import partial

import keras
import tensorflow as tf

from facedi_tf.exporting.convert import Signature
from facedi_tf.models.compact import graph
from facedi_tf.models.compact.face_map import Template
from facedi_tf.models.compact.rasters import HEAD, ROOM, View, rasterise
from facedi_tf.models.compact.sampling import DepthSource, PointSource, Sample

ROOM_PATCH = ROOM._replace(rows=40, columns=40)  # the finder is convolutional, so a patch teaches it


@dataclass
class Pieces:
    template: Template
    networks: dict[str, keras.Model]

    def signatures(self) -> dict[str, Signature]:
        labelled: dict[str, tuple[int | None, ...]] = {"points": (None, 3), "on_face": (None,), "centre": (3,)}
        return {
            "room": (partial(_labelled_view, view=ROOM_PATCH), labelled),
            "head": (partial(_labelled_view, view=HEAD), labelled),
            "describe": (self._describe, {"depth": (None, None), "intrinsics": (4,), "centre": (3,)}),
            "find": (self._find, {"points": (None, 3)}),
        }

    def _find(self, points: tf.Tensor) -> graph.Outputs:
        return graph.find(self.networks["finder"], self.networks["locator"], PointSource(points), self.template)

    def _describe(self, depth: tf.Tensor, intrinsics: tf.Tensor, centre: tf.Tensor) -> graph.Outputs:
        candidate = graph.examine(self.networks["locator"], DepthSource(depth, intrinsics), centre)
        return graph.describe(candidate, self.template)


def _labelled_view(points: tf.Tensor, on_face: tf.Tensor, centre: tf.Tensor, view: View) -> graph.Outputs:
    """Occupancy, z, and the share of bare face."""
    raster = rasterise(Sample(tf.transpose(points), 1.0), centre, view, on_face)
    return {"raster": tf.transpose(tf.concat([graph.network_input(raster), raster[4:]], 0), (1, 2, 0))}
