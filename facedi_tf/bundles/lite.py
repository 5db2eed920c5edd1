"""Calling a TFLite file through LiteRT, from any number of threads."""

from collections import defaultdict
from typing import Protocol

import numpy as np
from ai_edge_litert.interpreter import Interpreter, SignatureRunner

Arrays = dict[str, np.ndarray]


class Graph(Protocol):
    """An exported model, here or on a server."""

    def __call__(self, signature: str, /, **inputs: np.ndarray) -> Arrays: ...


class LiteModel:
    def __init__(self, content: bytes | None) -> None:
        assert content is not None
        self._content = content
        # A runner holds its tensors, so each call borrows one. Thread-local ones would be rebuilt for every
        # call from tf.data, whose threads lose their Python state between calls.
        self._idle: dict[str, list[tuple[SignatureRunner, int]]] = defaultdict(list)

    def __call__(self, signature: str, /, **inputs: np.ndarray) -> Arrays:
        size = sum(array.size for array in inputs.values())
        try:
            runner, room = self._idle[signature].pop()
        except IndexError:
            room = -1
        if size > room:  # in LiteRT 2.3, XNNPACK can garble a loop whose input outgrows the first that it was given
            runner, room = Interpreter(model_content=self._content, num_threads=1).get_signature_runner(signature), size
        outputs = runner(**inputs)
        self._idle[signature].append((runner, room))
        return outputs
