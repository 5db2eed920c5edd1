"""VRML 1 and 2: the face sets and point sets of a scene, where its transforms put them.

No library on PyPI reads both versions without OpenGL or a C++ toolkit.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits
from facedi_tf.scans.meshes import Surface, fans, joined, placement

_COMMENT_OR_TEXT = re.compile(r'#[^\r\n]*|"(?:[^"\\]|\\.?)*+"?', re.DOTALL)
_TOKEN = re.compile(r"(?P<numbers>[-+.0-9][-+.0-9eE, \t\r\n]*)|[{}]|[^\s,{}\[\]]+")
_TRANSFORMS = {"Transform", "Translation", "Rotation", "Scale", "MatrixTransform"}
_GZIP = b"\x1f\x8b"
_WORK_PER_BYTE = 8  # counted in characters; gzip packs a scan about four times
_WORK_PER_TOKEN, _WORK_PER_NODE, _WORK_PER_SHAPE = 10, 20, 400


@dataclass
class _Node:
    kind: str
    fields: dict[str, str] = field(default_factory=dict)  # those that hold numbers
    children: list[_Node] = field(default_factory=list)

    def numbers(self, name: str, usual: str = "", kind: type = float) -> np.ndarray:
        return np.fromstring(self.fields.get(name, usual).replace(",", " "), kind, sep=" ")


def read_vrml(file: BinaryIO) -> Surface:
    budget, is_packed = limits.Budget(limits.remaining(file), _WORK_PER_BYTE), file.read(2) == _GZIP
    file.seek(0)
    text = (limits.gunzipped(file) if is_packed else file.read()).decode("latin-1")
    if not (version := re.search(r"#VRML\s+V([12])", text[:100])):
        raise ScanError("is not a VRML file: it does not start with #VRML V1.0 or V2.0")
    budget.spend(len(text))
    scene = _parsed(_COMMENT_OR_TEXT.sub(" ", text), budget)
    return joined(_shapes(scene, np.eye(4), np.empty((0, 3)), version[1] == "1", budget))


def _parsed(text: str, budget: limits.Budget) -> _Node:
    open_nodes, named, words = [_Node("")], dict[str, _Node](), [""] * 3
    for token in _TOKEN.finditer(text):
        budget.spend(_WORK_PER_TOKEN)
        if token["numbers"]:
            open_nodes[-1].fields[words[-1]] = token[0]
        elif token[0] == "{":
            open_nodes[-1].children.append(node := _Node(words[-1]))
            open_nodes.append(node)
            if words[0] == "DEF":
                named[words[1]] = node
        elif token[0] == "}":
            open_nodes.pop()
        else:
            if words[-1] == "USE" and token[0] in named:
                open_nodes[-1].children.append(named[token[0]])
            words = [*words[1:], token[0]]
    if len(open_nodes) != 1:
        raise ScanError("is cut short: it has more { than }")
    return open_nodes[0]


def _shapes(
    parent: _Node, matrix: np.ndarray, points: np.ndarray, is_first_version: bool, budget: limits.Budget
) -> Iterator[Surface]:
    """In VRML 1, a transform or a list of points holds for the nodes after it; in VRML 2, each has its own node."""
    for node in parent.children:
        budget.spend(_WORK_PER_NODE + sum(map(len, node.fields.values())))
        if node.kind in ("Coordinate", "Coordinate3"):
            points = node.numbers("point").reshape(-1, 3)
        inner = matrix
        if node.kind in _TRANSFORMS:
            budget.spend(_WORK_PER_SHAPE)
            inner = matrix @ _matrix(node)
            matrix = inner if is_first_version else matrix
        if node.kind in ("IndexedFaceSet", "PointSet"):
            own = next((child for child in node.children if child.kind == "Coordinate"), None)
            budget.spend(_WORK_PER_SHAPE + (len(own.fields.get("point", "")) if own else 2 * points.size))
            shown = own.numbers("point").reshape(-1, 3) if own else points
            yield Surface(shown @ inner[:3, :3].T + inner[:3, 3], _triangles(node))
        else:
            yield from _shapes(node, inner, points, is_first_version, budget)


def _triangles(node: _Node) -> np.ndarray:
    corners = np.append(node.numbers("coordIndex", kind=np.intp), -1)  # -1 ends a polygon, and the last may lack it
    sizes = np.diff(np.flatnonzero(corners < 0), prepend=-1) - 1
    return fans(corners[corners >= 0], sizes[sizes > 0])


def _matrix(node: _Node) -> np.ndarray:
    if "matrix" in node.fields:
        return node.numbers("matrix").reshape(4, 4).T
    centre, scale = node.numbers("center", "0 0 0"), node.numbers("scale", node.fields.get("scaleFactor", "1"))
    axes = placement(rotation=_quaternion(node, "scaleOrientation"))
    turned = placement(node.numbers("translation", "0 0 0") + centre, _quaternion(node, "rotation"))
    return turned @ axes @ placement(scale=scale) @ axes.T @ placement(-centre)


def _quaternion(node: _Node, name: str) -> list[float]:
    *axis, angle = node.numbers(name, "0 0 1 0")
    return [*np.multiply(axis, np.sin(angle / 2) / (np.linalg.norm(axis) or 1)), np.cos(angle / 2)]
