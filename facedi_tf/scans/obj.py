"""Wavefront OBJ: every `v` line in order, and the polygons of the `f` lines."""

import re
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits, text
from facedi_tf.scans.meshes import Surface, fans, is_surely_dense

_VERTEX, _FACE, _EITHER = (re.compile(rf"\n[ \t]*{start}[ \t]([^\n#]*)") for start in ("v", "f", "([vf])"))
_TEXTURE_AND_NORMAL = re.compile(r"/\S*")


def read_obj(file: BinaryIO) -> Surface:
    limits.check_marks(file, b"v ", b"v\t")
    points, triangles, vertex_count, face_count = [], [], 0, 0
    for block in text.blocks(file):
        lines = "\n" + block.removeprefix(b"\xef\xbb\xbf").replace(b"\\\n", b" ").decode("latin-1")
        points.append(text.columns(_VERTEX.findall(lines), (0, 1, 2)))
        if not is_surely_dense(vertex_count, face_count) and (faces := _FACE.findall(lines)):
            triangles.append(_triangles(faces, lines, vertex_count))
            face_count += len(faces)
        limits.check_count(vertex_count := vertex_count + len(points[-1]))
    if vertex_count == 0:
        raise ScanError("holds no points: it has no `v` lines")
    if not triangles or is_surely_dense(vertex_count, face_count):
        return Surface(np.concatenate(points))
    return Surface(np.concatenate(points), np.concatenate(triangles))


def _triangles(faces: list[str], lines: str, earlier_vertices: int) -> np.ndarray:
    # Vertices count from 1, so a 0 can mark where each polygon ends.
    numbers = np.fromstring(_TEXTURE_AND_NORMAL.sub("", " 0 ".join(faces) + " 0"), np.int64, sep=" ")
    ends = np.flatnonzero(numbers == 0)
    if len(ends) != len(faces):
        raise ScanError("is damaged: an `f` line does not list vertices, counting from 1")
    corners, sizes = numbers[numbers != 0], np.diff(ends, prepend=-1) - 1
    if (corners < 0).any():  # these count back from the last vertex so far
        is_vertex = np.array([kind == "v" for kind, _ in _EITHER.findall(lines)])
        so_far = np.repeat(earlier_vertices + np.cumsum(is_vertex)[~is_vertex], sizes)
        corners = np.where(corners < 0, so_far + corners + 1, corners)
    return fans(corners - 1, sizes)
