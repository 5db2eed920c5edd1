import gzip
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.inputs import cloud, kinect_frame
from benchmarks.timing import Row, duration, race, timed, versus
from facedi_tf import read_scan
from tests import delivered, scan_files
from tests.faces import scan, shot

_TEXT = ("ascii.ply", "points.obj", "ascii.pcd", "points.xyz", "points.csv")
_BINARY = ("little.ply", "points.glb", "binary.pcd", "compressed.pcd", "points.npy")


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
    points, faces = scan_files.grid_mesh(scan(finest_pixel=1.0))
    for name in ("mesh.stl", "mesh.obj"):
        path = delivered.write(folder / name, scan_files.MESHES[name](points, faces))
        yield timed(f"{name}, {len(faces):,} triangles", partial(read_scan, path), 3)
    for name in _BINARY + _TEXT:
        counts, times = (500_000, 5_000_000) if name in _BINARY else (50_000, 500_000), []
        for count in counts:
            path = delivered.write(folder / name, scan_files.CLOUDS[name](cloud(count).round(4)))
            times.append(duration(race({name: partial(read_scan, path)}, 1)[name]))
        yield f"{name}, {counts[0]:,} and {counts[1]:,} points", " and ".join(times), ""
