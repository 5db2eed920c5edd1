"""Binary glTF 2: the meshes and points of its scene, where the scene puts them.

trimesh cannot serve. It reads quantised positions up to 65,535 times too large, passes over morph weights, skins,
sparse accessors and triangle fans without a word, and allocates whatever size a file declares.
"""

import base64
import json
import struct
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits
from facedi_tf.scans.meshes import NO_TRIANGLES, Surface, is_surely_dense, joined, placement

Json = dict[str, Any]

_COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "MAT4": 16}
_POINTS, _TRIANGLES, _STRIP, _FAN = 0, 4, 5, 6
_WORK_PER_BYTE, _WORK_PER_PART = 3, 100  # in numbers
_COMPRESSIONS = {"draco": "Draco", "meshopt": "meshopt", "gpu_instancing": "GPU instancing"}


def read_glb(file: BinaryIO) -> Surface:
    return joined(_Model(file).surfaces())


class _Model:
    def __init__(self, file: BinaryIO) -> None:
        self._budget = limits.Budget(limits.remaining(file), _WORK_PER_BYTE)
        magic, version, _, length, _ = struct.unpack("<4sIII4s", limits.read_exactly(file, 20))
        if (magic, version) != (b"glTF", 2):
            raise ScanError("is not a binary glTF 2 file")
        self.document: Json = json.loads(limits.read_exactly(file, length).rstrip(b"\0"))
        for extension in self.document.get("extensionsRequired", []):
            for word, name in _COMPRESSIONS.items():
                if word in extension:
                    raise ScanError(f"is compressed with {name} ({extension}); export it again without compression")
        stored = limits.read_exactly(file, struct.unpack("<I4x", file.read(8) or bytes(8))[0])
        self._buffers = [_content(buffer.get("uri"), stored) for buffer in self.document.get("buffers", [])]

    def surfaces(self) -> Iterator[Surface]:
        """Each mesh or set of points that is shown."""
        world = self._places()
        for index, matrix in world.items():
            node = self.document["nodes"][index]
            if "mesh" not in node:
                continue
            if "skin" in node:  # in the rest pose every joint moves the mesh alike, and its own node does not
                skin = self.document["skins"][node["skin"]]
                matrix = world.get(skin["joints"][0], np.eye(4))
                if "inverseBindMatrices" in skin:
                    matrix = matrix @ self._values(skin["inverseBindMatrices"])[0].reshape(4, 4).T
            mesh = self.document["meshes"][node["mesh"]]
            for primitive in mesh["primitives"]:
                self._budget.spend(_WORK_PER_PART + len(primitive.get("targets", [])))
                is_lines = _POINTS < primitive.get("mode", _TRIANGLES) < _TRIANGLES
                if "POSITION" in primitive["attributes"] and not is_lines:
                    points = self._positions(primitive, node.get("weights", mesh.get("weights", [])))
                    if not np.array_equal(matrix, np.eye(4)):
                        points = points @ matrix[:3, :3].T + matrix[:3, 3]
                    yield Surface(points, self._triangles(primitive, len(points)))

    def _positions(self, primitive: Json, weights: list[float]) -> np.ndarray:
        positions = self._values(primitive["attributes"]["POSITION"])
        for weight, target in zip(weights, primitive.get("targets", []), strict=False):
            if weight and "POSITION" in target:
                positions = positions + float(weight) * self._values(target["POSITION"]).reshape(positions.shape)
        return positions

    def _triangles(self, primitive: Json, vertices: int) -> np.ndarray:
        mode = primitive.get("mode", _TRIANGLES)
        if mode == _POINTS or is_surely_dense(vertices, 0):
            return NO_TRIANGLES
        order = self._values(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(vertices)
        order = order.astype(np.intp)
        if mode == _TRIANGLES:
            return order.reshape(-1, 3)
        self._budget.spend(2 * len(order))
        first = np.full_like(order[2:], order[0]) if mode == _FAN else order[:-2]
        return np.column_stack([first, order[1:-1], order[2:]])

    def _places(self) -> dict[int, np.ndarray]:
        """The matrix of each node in the default scene."""
        nodes = self.document.get("nodes", [])
        if self.document.get("scenes"):
            roots = self.document["scenes"][self.document.get("scene", 0)].get("nodes", [])
        else:
            roots = sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", [])})
        world: dict[int, np.ndarray] = {}
        waiting = [(index, np.eye(4)) for index in reversed(roots)]
        while waiting:
            index, parent = waiting.pop()
            self._budget.spend(_WORK_PER_PART)
            if index in world:
                raise ScanError("is damaged: a node of its scene has two parents")
            world[index] = parent @ _matrix(nodes[index])
            waiting += [(child, world[index]) for child in reversed(nodes[index].get("children", []))]
        return world

    def _values(self, index: int) -> np.ndarray:
        accessor = self.document["accessors"][index]
        kind, width = _COMPONENTS[accessor["componentType"]], _WIDTHS[accessor["type"]]
        shape = (accessor["count"], width)
        self._budget.spend(_WORK_PER_PART + abs(shape[0]) * width)
        values = self._view(accessor, kind, shape) if "bufferView" in accessor else np.zeros(shape, kind)
        if sparse := accessor.get("sparse"):
            self._budget.spend(sparse["count"])
            rows = self._view(sparse["indices"], _COMPONENTS[sparse["indices"]["componentType"]], (sparse["count"], 1))
            values = values.copy()
            values[rows[:, 0]] = self._view(sparse["values"], kind, (sparse["count"], width))
        if accessor.get("normalized") and values.dtype.kind != "f":  # KHR_mesh_quantization
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values

    def _view(self, accessor: Json, kind: str, shape: tuple[int, int]) -> np.ndarray:
        view, size = self.document["bufferViews"][accessor["bufferView"]], np.dtype(kind).itemsize
        if (buffer := self._buffers[view["buffer"]]) is None:
            raise ScanError("keeps its points in another file; export it as one GLB, without compression")
        content = memoryview(buffer)[view.get("byteOffset", 0) :][: view["byteLength"]]
        step = max(view.get("byteStride", 0), shape[1] * size)
        if (start := accessor.get("byteOffset", 0)) + (shape[0] - 1) * step + shape[1] * size > len(content):
            raise ScanError("is cut short: its header promises more than the file holds")
        return np.ndarray(shape, kind, content, start, (step, size))


def _content(uri: str | None, stored: bytes) -> bytes | None:
    """Open3D writes its buffers as text. A file that a scan names is never opened."""
    if uri is None:
        return stored
    return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else None


def _matrix(node: Json) -> np.ndarray:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    return placement(node.get("translation", 0), node.get("rotation", (0, 0, 0, 1)), node.get("scale", 1))
