"""`read_scan`: any supported file -> `Scan`."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np

from facedi_tf.errors import ScanError, first_line
from facedi_tf.scans import limits
from facedi_tf.scans.camera import Camera, read_camera
from facedi_tf.scans.scan import Scan, check_is_depth

# Readers are named, not imported, because their libraries are slow to load and a command needs only one.
_READERS = {
    ".png": "images.read_png",
    ".tif": "images.read_tiff",
    ".tiff": "images.read_tiff",
    ".npy": "images.read_npy",
    ".ply": "meshes.read_ply",
    ".obj": "meshes.read_obj",
    ".stl": "meshes.read_stl",
    ".glb": "meshes.read_glb",
    ".pcd": "pcd.read_pcd",
    ".xyz": "tables.read_points",
    ".csv": "tables.read_points",
    ".abs": "research.read_frgc",
    ".abs.gz": "research.read_frgc",
    ".bnt": "research.read_bosphorus",
    ".data": "research.read_rap3df",
    ".txt": "research.read_text",
}


def _suffix(path: Path) -> str:
    return ".abs.gz" if path.name.lower().endswith(".abs.gz") else path.suffix.lower()


def is_scan_file(path: Path) -> bool:
    """Whether a file met in a folder should be read. Notes, lists and hidden files are passed over."""
    listed = _suffix(path) in _READERS and _suffix(path) != ".txt"
    return listed and not path.name.startswith(".") and path.name.lower() != "scans.csv"


@np.errstate(all="ignore")  # damaged numbers overflow on their way to being dropped
def read_scan(path: str | Path, camera: Camera | str | Path | None = None, units: str | None = None) -> Scan:
    """Read a depth image, point cloud or mesh.

    A depth image needs `camera`; without it, the nearest `camera.json` in the image's folder or the
    two above is used. `units` ("mm", "cm" or "m") overrides the guess.
    """
    path = Path(path)
    try:
        content = _read(path)
        if isinstance(content, Scan):
            scan = content
        elif isinstance(content, tuple):
            scan = _reader("meshes.surface_scan")(*content, units)
        elif path.suffix.lower() in (".png", ".tif", ".tiff") or (content.ndim == 2 and content.shape[1] > 9):
            check_is_depth(content)
            scan = Scan.from_depth(content, _camera_for(path, camera), units)
        else:
            scan = Scan.from_points(content[..., :3] if content.ndim else content, units)
    except ScanError as error:
        raise ScanError(str(error), str(path), error.code) from None
    return replace(scan, source=str(path))


def _reader(name: str) -> Callable:
    module, function = name.split(".")
    return getattr(import_module(f"facedi_tf.scans.{module}"), function)


def _read(path: Path) -> Scan | np.ndarray | tuple[np.ndarray, np.ndarray]:
    """A finished scan, an array of depths or points, or a mesh's points and triangle corners."""
    suffix = _suffix(path)
    if not path.is_file():
        raise ScanError("is a folder, not a scan" if path.is_dir() else "no such file")
    if suffix not in _READERS:
        raise ScanError(f"is not a depth image, point cloud or mesh; supported: {' '.join(_READERS)}")
    size = path.stat().st_size
    if not 0 < size <= limits.FILE_BYTES:
        raise ScanError(f"is larger than the limit of {limits.FILE_BYTES >> 20} MiB" if size else "is empty")
    reader = _reader(_READERS[suffix])
    try:
        return reader(path)
    except ScanError:
        raise
    except Exception as error:  # each parsing library has its own idea of what a damaged file raises
        raise ScanError(f"is damaged or is not a {suffix} file ({first_line(error)})") from None


def _camera_for(path: Path, camera: Camera | str | Path | None) -> Camera:
    if isinstance(camera, Camera):
        return camera
    nearby = (folder / "camera.json" for folder in path.absolute().parents[:3])
    camera = camera or next((file for file in nearby if file.is_file()), None)
    if camera is None:
        raise ScanError("a depth image needs its intrinsics: pass a camera file, or put camera.json beside it")
    return read_camera(camera)
