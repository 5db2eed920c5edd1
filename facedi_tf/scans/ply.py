"""Stanford PLY: text or binary, with any elements, properties and polygons."""

import itertools
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, text
from facedi_tf.scans.meshes import NO_TRIANGLES, Surface, fans, is_surely_dense

_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = dict(zip("char uchar short ushort int uint float double".split(), "bBhHiIfd", strict=True))
_TYPES |= dict(zip("int8 uint8 int16 uint16 int32 uint32 float32 float64".split(), "bBhHiIfd", strict=True))
_TYPES |= {"int64": "q", "uint64": "Q", "float16": "e"}  # not in the standard, but trimesh and meshio write them


@dataclass(frozen=True)
class _Property:
    name: str
    kind: str  # a byte order and a letter, as both `struct` and NumPy read them
    length_kind: str | None = None  # for a list


@dataclass(frozen=True)
class _Element:
    name: str
    count: int
    properties: list[_Property] = field(default_factory=list)


_Values = dict[str, tuple[np.ndarray, np.ndarray]]  # by property: all its values end to end, and how many in each row


def read_ply(file: BinaryIO) -> Surface:
    encoding, elements = _header(file)
    if sum(element.count for element in elements if element.properties) > limits.remaining(file):
        raise ScanError("is cut short: its header promises more than the file holds")
    counts = {element.name: element.count for element in elements}
    limits.check_count(counts.get("vertex", 0))
    if not counts.get("vertex"):
        raise ScanError("holds no points")
    wanted = {"vertex"}
    if counts.get("face") and not is_surely_dense(counts["vertex"], counts["face"]):
        wanted.add("face")
    last = max(index for index, element in enumerate(elements) if element.name in wanted)
    elements = [element for element in elements[: last + 1] if element.count and element.properties]
    limits.check_count(max(element.count for element in elements))
    values = dict(_from_text(file, elements) if encoding == "ascii" else _from_binary(file, elements))

    if not {"x", "y", "z"} <= values["vertex"].keys():
        raise ScanError("its vertices have no x, y and z; a compressed splat file must be exported as plain points")
    points = np.column_stack([values["vertex"][axis][0] for axis in "xyz"])
    faces = values.get("face", {})
    polygons = faces.get("vertex_indices") or faces.get("vertex_index")
    return Surface(points, fans(polygons[0].astype(np.intp), polygons[1]) if polygons else NO_TRIANGLES)


def _header(file: BinaryIO) -> tuple[str, list[_Element]]:
    start = file.read(limits.HEADER_BYTES)
    # A binary body may start with any byte, so the header's last line ends as its first one does.
    first = re.match(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r*\n|\r)", start, re.IGNORECASE)
    end = first and re.search(rb"[\r\n][ \t]*end_header[ \t]*(?:%s|\r?\n)" % first[1], start)
    if not end:
        raise ScanError("is damaged or is not a PLY file: it has no whole header")
    file.seek(end.end())
    encoding, elements = "ascii", []
    for line in start[: end.start()].splitlines():
        match line.decode("latin-1").lower().split():
            case ["format", encoding, *_]:
                pass
            case ["element", name, count] if count.isdigit():
                elements.append(_Element(name, int(count)))
            case ["property", "list", length_kind, kind, name]:
                order = _BYTE_ORDERS[encoding]
                elements[-1].properties.append(_Property(name, order + _TYPES[kind], order + _TYPES[length_kind]))
            case ["property", kind, name, *_]:
                elements[-1].properties.append(_Property(name, _BYTE_ORDERS[encoding] + _TYPES[kind]))
            case ["element" | "property", *_]:
                raise ScanError(f"is damaged: its header has the line {line[:60]!r}")
    return encoding, elements


def _from_binary(file: BinaryIO, elements: list[_Element]) -> Iterator[tuple[str, _Values]]:
    content = memoryview(file.read(limits.remaining(file)))
    for element in elements:
        values, size = _unpack(content, element)
        content = content[size:]
        yield element.name, values


def _from_text(file: BinaryIO, elements: list[_Element]) -> Iterator[tuple[str, _Values]]:
    lines = text.lines(file)
    for element in elements:
        rows = itertools.islice(lines, element.count)
        if any(item.length_kind for item in element.properties):
            # Once its numbers are parsed, an element with lists is a binary one whose values all have one type.
            kind = "=d" if any(item.kind[1] in "efd" for item in element.properties) else "=q"
            numbers = np.fromstring(" ".join(rows), kind, sep=" ")
            alike = [_Property(item.name, kind, item.length_kind and kind) for item in element.properties]
            yield element.name, _unpack(memoryview(numbers.tobytes()), replace(element, properties=alike))[0]
        else:
            axes = {item.name: index for index, item in enumerate(element.properties) if item.name in ("x", "y", "z")}
            table = text.columns(rows, list(axes.values()) or [0], element.count)
            yield element.name, {name: (table[:, index], np.ones(1)) for index, name in enumerate(axes)}


def _unpack(content: memoryview, element: _Element) -> tuple[_Values, int]:
    """An element's values, and the bytes that they take. Usually every row is laid out like the first."""
    starts, lengths, size = _walk(content, element.properties, 1)
    if element.count * size <= len(content):

        def column(kind: str, start: int, length: int) -> np.ndarray:
            return np.ndarray((element.count, length), kind, content, start, (size, struct.calcsize(kind)))

        layout = list(zip(element.properties, starts[0].tolist(), lengths[0].tolist(), strict=True))
        if all(
            (column(item.length_kind, start - struct.calcsize(item.length_kind), 1) == length).all()
            for item, start, length in layout
            if item.length_kind
        ):
            return {
                item.name: (column(item.kind, start, length).reshape(-1), np.broadcast_to(length, element.count))
                for item, start, length in layout
            }, element.count * size
    if not any(item.length_kind for item in element.properties):
        raise ScanError(f"is cut short: it holds fewer {element.name} rows than its header says")

    starts, lengths, size = _walk(content, element.properties, element.count)
    values = {}
    for item, start, length in zip(element.properties, starts.T, lengths.T, strict=True):
        width = struct.calcsize(item.kind)
        at_each_byte = np.ndarray(len(content) - width + 1, item.kind, content, 0, (1,))
        places = np.repeat(start - width * (np.cumsum(length) - length), length) + width * np.arange(length.sum())
        values[item.name] = at_each_byte[places], length
    return values, size


def _walk(content: memoryview, properties: list[_Property], rows: int) -> tuple[np.ndarray, np.ndarray, int]:
    """Where each property of each row starts, how many values it has, and where the last row ends."""
    layout = [(item.length_kind and struct.Struct(item.length_kind), struct.calcsize(item.kind)) for item in properties]
    place, end, starts, lengths = 0, len(content), [], []
    for prefix, width in itertools.islice(itertools.cycle(layout), rows * len(layout)):
        length = 1
        if prefix:
            length = int(prefix.unpack_from(content, place)[0]) if place + prefix.size <= end else -1
            place += prefix.size
        starts.append(place)
        lengths.append(length)
        place += length * width
        if length < 0 or place > end:
            raise ScanError("is cut short: it holds fewer rows than its header says")
    return np.reshape(starts, (rows, -1)), np.reshape(lengths, (rows, -1)), place
