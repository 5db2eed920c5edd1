"""PLY, OBJ, STL and GLB. Each reader gives all of a file's points, and its triangles' (T, 3, 3) corners."""

import io
import json
import re
import struct
from pathlib import Path

import numpy as np
import trimesh

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits
from facedi_tf.scans.scan import Scan

Surface = tuple[np.ndarray, np.ndarray]
_NO_TRIANGLES = np.empty((0, 3, 3))
_SPARSE_SPACING_MM, _SAMPLED_SPACING_MM = 3.0, 1.2
_MOST_SAMPLES = 1_000_000
_SURELY_DENSE = 300_000  # vertices


def read_ply(path: Path) -> Surface:
    with path.open("rb") as file:
        header = file.read(1 << 16).partition(b"end_header")[0]
        counts = {name: int(count) for name, count in re.findall(rb"element\s+(\w+)\s+(\d+)", header)}
        if sum(counts.values()) > path.stat().st_size:
            raise ScanError("is cut short: its header promises more than the file holds")
        limits.check_count(counts.get(b"vertex", 0))
        file.seek(0)
        content = trimesh.exchange.ply.load_ply(file, fix_texture=False, skip_materials=True)
    points, faces = content.get("vertices", np.empty((0, 3))), content.get("faces")
    if len(points) != counts.get(b"vertex"):
        raise ScanError(f"is cut short: its header says {counts.get(b'vertex', 0)} points and it holds {len(points)}")
    if faces is None or len(faces) == 0 or len(points) > _SURELY_DENSE:
        return points, _NO_TRIANGLES
    return points, points[trimesh.geometry.triangulate_quads(faces)]


def obj_vertices(content: bytes) -> np.ndarray:
    """Every `v` line, in order. trimesh drops the ones that no face uses, and splits others at seams."""
    lines = re.findall(rb"^(?:\xef\xbb\xbf)?[ \t]*v[ \t]+(.*)", content, re.MULTILINE)
    limits.check_count(len(lines))
    return np.loadtxt(lines, usecols=(0, 1, 2), ndmin=2)


def read_obj(path: Path) -> Surface:
    content = path.read_bytes()
    points = obj_vertices(content)
    if path.name.lower().startswith("depth_"):  # EURECOM marks a missing reading with z = 0
        return points[points[:, 2] != 0], _NO_TRIANGLES
    if b"\nf " not in content or len(points) > _SURELY_DENSE:
        return points, _NO_TRIANGLES
    return points, _load(content, "obj").to_mesh().triangles


def read_stl(path: Path) -> Surface:
    corners = _load(path.read_bytes(), "stl").to_mesh().triangles
    points = corners.reshape(-1, 3)  # STL repeats a vertex for each of its triangles
    return points[trimesh.grouping.unique_rows(points, keep_order=True)[0]], corners


def read_glb(path: Path) -> Surface:
    content = path.read_bytes()
    header = json.loads(content[20 : 20 + struct.unpack_from("<I", content, 12)[0]])
    limits.check_count(sum(accessor["count"] for accessor in header["accessors"]) // 8)
    scene = _load(content, "glb")
    limits.check_count(sum(len(scene.geometry[scene.graph[node][1]].vertices) for node in scene.graph.nodes_geometry))
    parts = scene.dump()
    triangles = [part.triangles for part in parts if isinstance(part, trimesh.Trimesh)]
    return np.concatenate([part.vertices for part in parts]), np.concatenate([_NO_TRIANGLES, *triangles])


def _load(content: bytes, kind: str) -> trimesh.Scene:
    # Given bytes and no path, trimesh cannot follow a file's references to other files.
    return trimesh.load_scene(io.BytesIO(content), kind, process=False, skip_materials=True)


def surface_scan(points: np.ndarray, corners: np.ndarray, units: str | None) -> Scan:
    """A sparse mesh gains points on its triangles, or it would look like a face full of holes."""
    scan = Scan.from_points(points, units)
    areas = trimesh.triangles.area(corners * scan.unit_mm)
    if len(areas) == 0 or not (2 * np.median(areas) > _SPARSE_SPACING_MM**2 and areas.sum() < 1e12):
        return scan
    soup = trimesh.Trimesh(**trimesh.triangles.to_kwargs(corners), process=False)
    count = int(min(areas.sum() / _SAMPLED_SPACING_MM**2, _MOST_SAMPLES))
    samples = trimesh.sample.sample_surface(soup, count, seed=0)[0]
    return Scan.from_points(np.concatenate([points, samples]), units)
