"""Dropping what a TFLite file does not need. The geometry is many small operations, and their bookkeeping adds up."""

import pickle
from typing import Any

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils

_NO_DATA = 0  # the buffer that the format keeps empty


class _Shared:
    """A table that is written once, however many others point to it."""

    def __init__(self, table: Any) -> None:
        self._table, self._offset = table, 0

    def Pack(self, builder: Any) -> int:  # the name is FlatBuffers'
        self._offset = self._offset or self._table.Pack(builder)
        return self._offset


def slim(tflite: bytes) -> bytes:
    """Without tensors' names and empty tables, and with equal constants and tensors stored once."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(tflite))
    old, model.buffers = model.buffers, [model.buffers[_NO_DATA]]
    numbers: dict[bytes, int] = {b"": _NO_DATA}
    tensors: dict[bytes, _Shared] = {}

    def renumbered(number: int) -> int:
        content = b"" if old[number].data is None else bytes(old[number].data)
        if content not in numbers:
            numbers[content] = len(model.buffers)
            model.buffers.append(old[number])
        return numbers[content]

    for subgraph in model.subgraphs:
        subgraph.name = None
        for operator in subgraph.operators or ():
            if flatbuffer_utils.opcode_to_name(model, operator.opcodeIndex) == "RESHAPE":
                _without_an_empty_shape(operator, subgraph.tensors)
        for index, tensor in enumerate(subgraph.tensors):
            tensor.buffer = renumbered(tensor.buffer)
            if index not in (*subgraph.inputs, *subgraph.outputs):
                tensor.name = None
            if tensor.quantization is not None and tensor.quantization.scale is None:
                tensor.quantization = None
            subgraph.tensors[index] = tensors.setdefault(pickle.dumps(tensor), _Shared(tensor))
    for entry in model.metadata or ():
        entry.buffer = renumbered(entry.buffer)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def _without_an_empty_shape(reshape: Any, tensors: list[Any]) -> None:
    """A scalar's shape has no bytes, so TFLite takes it for a variable, and plans all that follows at every call."""
    if len(reshape.inputs) == 2 and list(tensors[reshape.inputs[1]].shape) == [0]:
        reshape.inputs = reshape.inputs[:1]
        reshape.builtinOptionsType = schema.BuiltinOptions.ReshapeOptions
        reshape.builtinOptions = schema.ReshapeOptionsT(newShape=[])
