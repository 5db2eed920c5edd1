"""The parts of the graph that turn rendered scans into each network's input."""

from functools import partial

import tensorflow as tf

from facedi_tf.models.compact import graph
from facedi_tf.models.compact.model import FRAME, PLACE, POINTS, CompactModel
from facedi_tf.models.compact.rasters import HEAD, ROOM, View, rasterise
from facedi_tf.models.compact.sampling import DepthSource, PointSource, Sample, Source
from facedi_tf.models.signatures import Outputs, Signature

ROOM_PATCH = ROOM._replace(rows=40, columns=40)  # the finder is convolutional, so it can train on patches
OCCUPANCY, Z, ON_FACE = range(3)  # a labelled view's channels


class Pieces:
    def __init__(self, model: CompactModel, start: CompactModel) -> None:
        """`start` is the model as it was before training."""
        self.model, self.start = model, start
        self.networks = model.networks | {f"start {name}": network for name, network in start.networks.items()}

    def signatures(self) -> dict[str, Signature]:
        labelled = POINTS | {"on_face": (None,), "centre": (3,)}
        return {
            "room": (partial(_labelled_view, view=ROOM_PATCH), labelled),
            "head": (partial(_labelled_view, view=HEAD), labelled),
            "find": (lambda points: self.model.find(PointSource(points)), POINTS),
            "unwrap_depth": (lambda place, *frame: self._unwrap(DepthSource(*frame), place), PLACE | FRAME),
            "unwrap_points": (lambda place, points: self._unwrap(PointSource(points), place), PLACE | POINTS),
            "template": (lambda place, *frame: self._template(DepthSource(*frame), place), PLACE | FRAME),
        }

    def _unwrap(self, source: Source, place: tf.Tensor) -> Outputs:
        return graph.unwrap_at(self.networks["locator"], source, place, self.model.template)

    def _template(self, source: Source, place: tf.Tensor) -> Outputs:
        """With no refusal: a gallery of that model may hold any face."""
        face = graph.unwrap_at(self.start.networks["locator"], source, place, self.start.template)
        return {"embedding": self.start.embedding(face["descriptor"][None], face["size"])}


def _labelled_view(points: tf.Tensor, on_face: tf.Tensor, centre: tf.Tensor, view: View) -> Outputs:
    raster = rasterise(Sample(tf.transpose(points), 1.0), centre, view, on_face)
    return {"raster": tf.transpose(tf.concat([graph.network_input(raster), raster[4:]], 0), (1, 2, 0))}
