"""Dropping what a TFLite file does not need. The geometry is many small operations, and their bookkeeping adds up."""

from ai_edge_litert.tools import flatbuffer_utils

_NO_DATA = 0  # the buffer that the format keeps empty


def slim(tflite: bytes) -> bytes:
    """Without tensors' names, empty tables and repeated constants. Signatures keep their names."""
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(tflite))
    old, model.buffers = model.buffers, [model.buffers[_NO_DATA]]
    numbers: dict[bytes, int] = {b"": _NO_DATA}

    def renumbered(number: int) -> int:
        content = b"" if old[number].data is None else bytes(old[number].data)
        if content not in numbers:
            numbers[content] = len(model.buffers)
            model.buffers.append(old[number])
        return numbers[content]

    for subgraph in model.subgraphs:
        for index, tensor in enumerate(subgraph.tensors):
            tensor.buffer = renumbered(tensor.buffer)
            if index not in (*subgraph.inputs, *subgraph.outputs):
                tensor.name = None
            if tensor.quantization is not None and tensor.quantization.scale is None:
                tensor.quantization = None
    for entry in model.metadata or ():
        entry.buffer = renumbered(entry.buffer)
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
