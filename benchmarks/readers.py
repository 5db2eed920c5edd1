import gzip
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import open3d as o3d
from PIL import Image

from benchmarks.inputs import cloud, kinect_frame
from benchmarks.timing import Row, timed, versus
from facedi_tf import read_scan
from tests import delivered, scan_files
from tests.faces import scan, shot

_MESHES = ("ascii.ply", "binary.ply", "mesh.obj", "mesh.stl", "ascii.stl", "mesh.glb")
_OPEN3D_CLOUDS = (".ply", ".pcd", ".xyz")


def _loadtxt(path: Path) -> np.ndarray:
    with gzip.open(path) as file:
        flags, *xyz = np.loadtxt(file, skiprows=3)
    return np.column_stack(xyz)[flags == 1]


def rows(folder: Path) -> Iterator[Row]:
    # As in FRGC, most of the 640 x 480 readings are background.
    grid = delivered.planes(shot(distance=1500, field=640 * 1500 / 1100, finest_pixel=0.1))[:, 80:560]
    path = delivered.write(folder / "scan.abs.gz", gzip.compress(delivered.abs_text(grid).encode()))
    rivals = {
        "gzip and loadtxt": partial(_loadtxt, path),
        "decompression alone": lambda: gzip.decompress(path.read_bytes()),
    }
    yield versus(f"FRGC .abs.gz, {np.isfinite(grid[0]).mean():.0%} valid", partial(read_scan, path), rivals, 7)
    yield timed(
        "Bosphorus .bnt, 640 x 480", partial(read_scan, delivered.write(folder / "a.bnt", delivered.bnt_bytes(grid)))
    )

    frame = kinect_frame()
    for name in ("depth.png", "depth.tiff"):
        Image.fromarray(frame.depth.astype(np.uint16)).save(folder / name)
        yield timed(f"{name}, 640 x 480", partial(read_scan, folder / name, frame.camera))
    np.savetxt(folder / "depth.csv", frame.depth, "%d", ",")
    yield timed("depth.csv, 640 x 480", partial(read_scan, folder / "depth.csv", frame.camera))
    for pixel in (1.0, 0.4):
        points, faces = scan_files.grid_mesh(scan(finest_pixel=pixel, distance=400 * pixel + 200))
        for name in _MESHES:
            path = delivered.write(folder / name, scan_files.MESHES[name](points.astype(float).round(4), faces))
            yield _race(f"{name}, {len(faces):,} triangles", path, {"Open3D": o3d.io.read_triangle_mesh})
    for count in (50_000, 500_000):
        points = cloud(count).round(4)
        for name, write in scan_files.CLOUDS.items():
            path = delivered.write(folder / name.lower(), write(points))
            if name == "compressed.pcd":  # the tests' writer does not really compress
                whole = o3d.geometry.PointCloud(o3d.utility.Vector3dVector(points))
                o3d.io.write_point_cloud(str(path), whole, compressed=True)
            rival = {"Open3D": o3d.io.read_point_cloud} if path.suffix in _OPEN3D_CLOUDS else {}
            yield _race(f"{name}, {count:,} points", path, rival)


def _race(name: str, path: Path, rivals: dict[str, Callable[[str], object]]) -> Row:
    """facedi's time includes dropping invalid points and guessing the units, which Open3D does not do."""
    return versus(
        name, partial(read_scan, path), {rival: partial(read, str(path)) for rival, read in rivals.items()}, 3
    )
