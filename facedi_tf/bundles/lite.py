"""Calling a TFLite file through LiteRT, from any number of threads."""

import threading

import numpy as np
from ai_edge_litert.interpreter import Interpreter

Arrays = dict[str, np.ndarray]


class LiteModel:
    def __init__(self, content: bytes | None) -> None:
        assert content is not None
        self._content = content
        self._local = threading.local()  # an interpreter holds its tensors, so threads cannot share one

    def __call__(self, signature: str, /, **inputs: np.ndarray) -> Arrays:
        runners = vars(self._local)
        if signature not in runners:
            interpreter = Interpreter(model_content=self._content, num_threads=1)
            runners[signature] = interpreter.get_signature_runner(signature)
        return runners[signature](**inputs)
