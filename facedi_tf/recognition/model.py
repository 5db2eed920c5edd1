"""What recognition asks of a model, whichever kind it is."""

from typing import Protocol

import numpy as np

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import Arrays
from facedi_tf.recognition.face import Face
from facedi_tf.scans import Scan


class Graph(Protocol):
    """An exported model, here or on a server."""

    def __call__(self, signature: str, /, **inputs: np.ndarray) -> Arrays: ...


class Model(Protocol):
    """`Recognizer` documents these."""

    finds_pose: bool  # by itself; if not, `embed` is cheaper than `analyse`, and works from a landmark alone

    def analyse(self, scan: Scan) -> Face: ...

    def embed(self, scan: Scan) -> np.ndarray: ...

    def faces(self, scan: Scan, searching: bool) -> list[Face]: ...

    def follow(self, scan: Scan, face: Face) -> Face | None: ...


def model_of(bundle: Bundle, graph: Graph) -> Model:
    if bundle.kind == "compact":
        from facedi_tf.recognition.compact_model import CompactRunner

        return CompactRunner(bundle, graph)
    from facedi_tf.recognition.thesis_model import ThesisRunner  # imports SciPy

    return ThesisRunner(bundle, graph)
