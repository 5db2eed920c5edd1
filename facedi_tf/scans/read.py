"""`read_scan`: any supported file -> `Scan`."""

import io
import re
import stat
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path, PurePath
from typing import BinaryIO

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import disparity, glb, images, limits, obj, pcd, ply, point_tables, research, stl, usdz, vrml
from facedi_tf.scans.camera import Camera
from facedi_tf.scans.camera_fields import Size
from facedi_tf.scans.camera_files import NO_CAMERA, camera_for, only_camera, viewer_metadata
from facedi_tf.scans.damage import explained
from facedi_tf.scans.grid import Grid
from facedi_tf.scans.images import SEVERAL_FRAMES, Depth
from facedi_tf.scans.meshes import Surface, surface_scan
from facedi_tf.scans.scan import Scan, check_is_depth

Content = Scan | Depth | Surface | np.ndarray  # the array holds points

_READERS: dict[str, Callable[[BinaryIO], Content]] = {
    **dict.fromkeys((".png", ".tif", ".tiff"), images.read_image),
    ".exr": images.read_exr,
    ".npy": images.read_npy,
    ".raw": images.read_raw,
    ".ply": ply.read_ply,
    ".obj": obj.read_obj,
    ".stl": stl.read_stl,
    ".glb": glb.read_glb,
    ".usdz": usdz.read_usdz,
    ".wrl": vrml.read_vrml,
    ".pcd": pcd.read_pcd,
    **dict.fromkeys((".xyz", ".csv", ".txt"), point_tables.read_table),
    ".abs": research.read_frgc,
    ".abs.gz": research.read_packed_frgc,
    ".bnt": research.read_bosphorus,
    ".data": research.read_rap3df,
}
_TEXAS_PHOTO = re.compile(r"\w+_\d{4}_\d{3}_\d+_portrait\.png")
_VIEWER_STREAMS = ("_Depth", "_Color", "_Infrared", "_Infrared 1", "_Infrared 2")


def _suffix(path: PurePath) -> str:
    return ".abs.gz" if path.name.lower().endswith(".abs.gz") else path.suffix.lower()


def is_scan_file(path: Path) -> bool:
    """Whether a file met in a folder should be read. Notes, lists and hidden files are passed over."""
    name, suffix = path.name.lower(), _suffix(path)
    if suffix not in _READERS or suffix == ".txt" or name.startswith("."):
        return False
    if name == "scans.csv" or name.endswith("_metadata.csv") or _TEXAS_PHOTO.fullmatch(name):
        return False
    if suffix in (".raw", ".png") and path.stem.endswith(_VIEWER_STREAMS) and viewer_metadata(path):
        return name.endswith("_depth.raw")  # the rest of a RealSense Viewer snapshot is pictures
    return suffix != ".raw" or "depth" in name or viewer_metadata(path) is not None


def read_scan(path: str | Path, camera: Camera | Grid | str | Path | None = None, units: str | None = None) -> Scan:
    """Read a depth image, point cloud or mesh.

    A depth image needs `camera`, which may be a file or a name; without it, the nearest `camera.json` or `camera.yaml`
    in the image's folder or the two above is used. `units` ("mm", "cm" or "m") overrides the guess.
    """
    file = Path(path)
    with explained(file, f"a {_suffix(file)} file"):
        if not stat.S_ISREG(mode := file.stat().st_mode):
            raise ScanError("is a folder, not a scan" if stat.S_ISDIR(mode) else "is not an ordinary file")
        with file.open("rb") as opened, limits.for_file(limits.remaining(opened)):
            content = _parse(opened, file)
        return replace(_scan(content, lambda size: camera_for(file, camera, size), units), source=str(file))


def read_scan_bytes(
    content: bytes,
    name: str,
    camera: Camera | Grid | Callable[[Size | None], Camera] | None = None,
    units: str | None = None,
    most_points: int = limits.POINTS,
) -> Scan:
    """As `read_scan`, for a file in memory; `name` gives its format, and no file is opened.

    `camera` may be a function of the image's size, such as `partial(read_camera_bytes, content, name)`.
    `most_points` lowers the limit on points or pixels.
    """

    def given_camera(size: Size | None) -> Camera | Grid:
        if camera is None:
            raise ScanError(NO_CAMERA)
        return camera(size) if callable(camera) else camera

    with explained(name, f"a {_suffix(PurePath(name))} file"), limits.for_file(len(content), most_points):
        return replace(_scan(_parse(io.BytesIO(content), PurePath(name)), given_camera, units), source=name)


def _parse(file: BinaryIO, name: PurePath) -> Content:
    suffix, size = _suffix(name), limits.remaining(file)
    if suffix in (".r3d", ".bag", ".db3", ".mcap"):
        raise ScanError(SEVERAL_FRAMES)
    if suffix not in _READERS:
        what = (
            "is a PFM file, usually of disparity" if suffix == ".pfm" else "is not a depth image, point cloud or mesh"
        )
        raise ScanError(f"{what}; supported: {' '.join(_READERS)}")
    if not 0 < size <= limits.FILE_BYTES:
        raise ScanError(f"is larger than the limit of {limits.FILE_BYTES >> 20} MiB" if size else "is empty")
    if name.name.lower().endswith("_metadata.csv"):
        raise ScanError("describes a RealSense frame; the depth is in the .raw file beside it")
    content = _READERS[suffix](file)
    if isinstance(content, Depth) and disparity.is_named_disparity(name.stem):
        raise ScanError(f"is a disparity image, by its name; {disparity.ADVICE}, or rename it if it holds depth")
    return research.as_eurecom(content, name.name) if name.name.lower().startswith("depth_") else content


def _scan(content: Content, camera_of: Callable[[Size | None], Camera | Grid], units: str | None) -> Scan:
    if isinstance(content, Scan):
        return content
    if isinstance(content, Surface):
        return surface_scan(content, units)
    if not isinstance(content, Depth):
        return Scan.from_points(content, units)
    if (image := content.values).ndim == 1:
        camera = only_camera(camera_of(None))
        if len(image) != camera.width * camera.height:
            raise ScanError(
                f"is cut short, or is not a 16-bit frame of its camera's {camera.width} x {camera.height} pixels"
            )
        return Scan.from_depth(image.reshape(camera.height, camera.width), camera, units)
    try:
        geometry = camera_of((image.shape[1], image.shape[0]))
    except ScanError:
        check_is_depth(image)  # no camera would help a picture
        raise
    return geometry.scan(image) if isinstance(geometry, Grid) else Scan.from_depth(image, geometry, units)
