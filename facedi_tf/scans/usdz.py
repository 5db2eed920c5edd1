"""USDZ, as an iPhone's scanning apps export it: the meshes and points that its stage shows."""

import posixpath
import tempfile
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.extras import needed_for
from facedi_tf.scans import limits
from facedi_tf.scans.damage import explained
from facedi_tf.scans.isolation import isolated
from facedi_tf.scans.meshes import NO_TRIANGLES, Surface, fans, joined

_LAYERS = (".usd", ".usda", ".usdc", ".usdz")
_IN_MEMORY = Path("/dev/shm")  # OpenUSD opens only files, and an upload must not reach a disk
_WORK_PER_BYTE, _WORK_PER_MESH = 4, 200  # in numbers


def read_usdz(file: BinaryIO) -> Surface:
    with needed_for("reading USDZ"):
        import pxr  # noqa: F401
    content = file.read()
    (surface,) = isolated(partial(_read, content), "", len(content), str(_IN_MEMORY) if _IN_MEMORY.is_dir() else None)
    return surface


def _read(content: bytes) -> Iterator[Surface]:
    with explained("", "a .usdz file"):
        (path := Path(tempfile.gettempdir(), "scan.usdz")).write_bytes(content)
        _check_is_whole(path)
        yield joined(_shapes(path, limits.Budget(len(content), _WORK_PER_BYTE)))


def _check_is_whole(path: Path) -> None:
    """OpenUSD would open any file that a layer names."""
    from pxr import UsdUtils

    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
    for layer in (name for name in names if name.lower().endswith(_LAYERS)):
        sublayers, references, payloads = UsdUtils.ExtractExternalReferences(f"{path}[{layer}]")
        for other in (*sublayers, *references, *payloads):
            is_texture = other.lower().endswith((".png", ".jpg", ".jpeg", ".exr", ".avif", ".mdl"))
            is_inside = posixpath.normpath(posixpath.join(posixpath.dirname(layer), other)) in names
            if not is_texture and (not is_inside or other.startswith(("/", "`")) or layer.lower().endswith(".usdz")):
                raise ScanError(f"keeps a part in another file ({other[:60]}); export it as one USDZ")


def _shapes(path: Path, budget: limits.Budget) -> Iterator[Surface]:
    from pxr import Usd, UsdGeom

    stage, start = Usd.Stage.Open(str(path)), Usd.TimeCode.EarliestTime()
    for prim in stage.Traverse(Usd.TraverseInstanceProxies()):
        mesh = UsdGeom.Mesh(prim)
        shape = mesh or UsdGeom.Points(prim)
        if not shape or shape.ComputeVisibility(start) == "invisible" or shape.ComputePurpose() in ("guide", "proxy"):
            continue
        points = np.asarray(shape.GetPointsAttr().Get(start) or ()).reshape(-1, 3)
        budget.spend(_WORK_PER_MESH + points.size)
        triangles = NO_TRIANGLES
        if mesh:
            corners, sizes = (
                np.asarray(attribute.Get(start) or (), np.int32)
                for attribute in (mesh.GetFaceVertexIndicesAttr(), mesh.GetFaceVertexCountsAttr())
            )
            budget.spend(3 * len(corners))
            if sizes.sum() != len(corners) or sizes.min(initial=0) < 0:
                raise ScanError("is damaged: a mesh's polygons do not match its list of corners")
            triangles = fans(corners, sizes)
        matrix = np.array(shape.ComputeLocalToWorldTransform(start))  # for rows
        yield Surface(points @ matrix[:3, :3] + matrix[3, :3], triangles)
