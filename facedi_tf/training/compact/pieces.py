"""The parts of the graph that turn rendered scans into each network's input."""

from functools import partial

import tensorflow as tf

from facedi_tf.models.compact import graph
from facedi_tf.models.compact.model import FRAME, PLACE, POINTS, CompactModel
from facedi_tf.models.compact.rasters import HEAD, ROOM, View, rasterise
from facedi_tf.models.compact.sampling import DepthSource, PointSource, Sample, Source
from facedi_tf.models.signatures import Signature

ROOM_PATCH = ROOM._replace(rows=40, columns=40)  # the finder is convolutional, so a patch teaches it
OCCUPANCY, Z, ON_FACE = range(3)  # a labelled view's channels


class Pieces:
    def __init__(self, model: CompactModel) -> None:
        self.model, self.networks = model, model.networks

    def signatures(self) -> dict[str, Signature]:
        labelled = POINTS | {"on_face": (None,), "centre": (3,)}
        return {
            "room": (partial(_labelled_view, view=ROOM_PATCH), labelled),
            "head": (partial(_labelled_view, view=HEAD), labelled),
            "find": (lambda points: self.model.find(PointSource(points)), POINTS),
            "unwrap_depth": (lambda place, *frame: self._unwrap(DepthSource(*frame), place), PLACE | FRAME),
            "unwrap_points": (lambda place, points: self._unwrap(PointSource(points), place), PLACE | POINTS),
        }

    def _unwrap(self, source: Source, place: tf.Tensor) -> graph.Outputs:
        return graph.unwrap_at(self.networks["locator"], source, place, self.model.template)


def _labelled_view(points: tf.Tensor, on_face: tf.Tensor, centre: tf.Tensor, view: View) -> graph.Outputs:
    raster = rasterise(Sample(tf.transpose(points), 1.0), centre, view, on_face)
    return {"raster": tf.transpose(tf.concat([graph.network_input(raster), raster[4:]], 0), (1, 2, 0))}
