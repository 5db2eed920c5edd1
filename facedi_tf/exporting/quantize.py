"""Smaller TFLite files. Only the networks change: int8 would corrupt 3DLBP's bits and the geometry."""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr

from ai_edge_quantizer import calibrator, qtyping, quantizer
from ai_edge_quantizer.utils.qsv_utils import min_max_update

from facedi_tf.bundles.lite import Arrays
from facedi_tf.exporting.slim import slim

_Operation = qtyping.TFLOperationName
_WEIGHTED = (_Operation.CONV_2D, _Operation.FULLY_CONNECTED)
_NETWORKS = r"\b(backbone|locator|embedder|verifier)(_\d+)?/"
# A little rounding moves the finder's peak to another cell, and with it every sample of the face.
_FINDER = r"\bfinder(_\d+)?/"
_SMALL_FILE = 8 << 20


def quantize(tflite: bytes, precision: str, samples: Sequence[tuple[str, Arrays]] = ()) -> bytes:
    """`samples` holds signature names and inputs, from which int8 learns the activations' ranges."""
    if precision == "float32":
        return _slim_if_small(tflite)
    tool, ranges, halve = quantizer.Quantizer(tflite), None, quantizer.AlgorithmName.FLOAT_CASTING
    for operation in _WEIGHTED:
        tool.add_weight_only_config(_FINDER, operation, 16, algorithm_key=halve)
        if precision == "float16":
            tool.add_weight_only_config(_NETWORKS, operation, 16, algorithm_key=halve)
        elif precision == "dynamic":
            tool.add_dynamic_config(_NETWORKS, operation, 8)
    with redirect_stderr(io.StringIO()):  # its progress bars cannot all be turned off
        if precision == "int8":
            for operation in (*_WEIGHTED, _Operation.MAX_POOL_2D, _Operation.RESHAPE):
                tool.add_static_config(_NETWORKS, operation, 8, 8)
            inputs = {name: [arrays for other, arrays in samples if other == name] for name, _ in samples}
            # The default averages each input's range, and so clips every face that is not average.
            observer = calibrator.Calibrator(tflite, num_threads=1, qsv_update_func=min_max_update)
            observer.calibrate(inputs, tool._recipe_manager)
            ranges = observer.get_model_qsvs()
        quantised = bytes(tool.quantize(ranges, enable_progress_report=False).quantized_model)
    return _slim_if_small(quantised)


def _slim_if_small(tflite: bytes) -> bytes:
    return slim(tflite) if len(tflite) < _SMALL_FILE else tflite
