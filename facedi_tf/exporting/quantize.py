"""Smaller TFLite files. Only the networks change: int8 would corrupt 3DLBP's bits and the geometry."""

from collections.abc import Sequence

from ai_edge_litert.tools import flatbuffer_utils
from ai_edge_quantizer import qtyping, quantizer

from facedi_tf.bundles.lite import Arrays

_Operation = qtyping.TFLOperationName
_WEIGHTED = (_Operation.CONV_2D, _Operation.FULLY_CONNECTED)
_NETWORKS = r"\b(backbone|embedder|finder|locator)(_\d+)?/"
# The finder and locator give positions, which 8-bit activations would make coarse.
_INTEGER_NETWORKS = r"\b(backbone|embedder)(_\d+)?/"


def quantize(tflite: bytes, precision: str, samples: Sequence[tuple[str, Arrays]] = ()) -> bytes:
    """`samples` holds signature names and inputs, from which int8 learns the activations' ranges."""
    if precision == "float32":
        return _with_short_names(tflite)
    tool, ranges = quantizer.Quantizer(tflite), None
    for operation in _WEIGHTED:
        if precision == "float16":
            tool.add_weight_only_config(_NETWORKS, operation, 16, algorithm_key=quantizer.AlgorithmName.FLOAT_CASTING)
        else:
            tool.add_dynamic_config(_NETWORKS, operation, 8)
    if precision == "int8":
        for operation in (*_WEIGHTED, _Operation.MAX_POOL_2D, _Operation.RESHAPE):
            tool.add_static_config(_INTEGER_NETWORKS, operation, 8, 8)
        inputs = {name: [arrays for other, arrays in samples if other == name] for name, _ in samples}
        ranges = tool.calibrate(inputs, num_threads=1)
    result = tool.quantize(ranges, enable_progress_bar=False, enable_progress_report=False)
    return _with_short_names(bytes(result.quantized_model))


def _with_short_names(tflite: bytes) -> bytes:
    """The converter names each tensor after every operation fused into it, which adds up to a tenth of a small file."""
    model = flatbuffer_utils.read_model_from_bytearray(tflite)
    for subgraph in model.subgraphs:
        for index, tensor in enumerate(subgraph.tensors):
            if index not in (*subgraph.inputs, *subgraph.outputs):
                tensor.name = b"%x" % index
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
