"""Running each kind of model: scans in, faces out."""

from typing import Protocol

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.earlier import graph_of
from facedi_tf.bundles.lite import Graph
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.runners.compact import CompactRunner
from facedi_tf.scans import Scan
from facedi_tf.scans.readings import Reading


class Model(Protocol):
    """`Recognizer` documents these."""

    finds_pose: bool  # by itself; if not, `embed` is cheaper than `analyse`, and works from a landmark alone

    def analyse(self, scan: Scan) -> Face: ...

    def embed(self, scan: Scan) -> np.ndarray: ...

    def faces(self, scan: Scan, searching: bool) -> list[Face]: ...

    def follow(self, scan: Scan, face: Face) -> Face | None: ...

    def best_reading(self, scan: Scan) -> Reading: ...


def model_of(bundle: Bundle, graph: Graph) -> Model:
    if bundle.kind == "compact":
        return CompactRunner(graph_of(bundle, graph))
    from facedi_tf.recognition.runners.thesis import ThesisRunner  # imports SciPy

    return ThesisRunner(bundle, graph)
