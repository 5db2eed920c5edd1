"""Damaged copies of good files."""

import gzip
import io
import itertools
import re
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from facedi_tf import Camera
from facedi_tf.synthesis.meshes import blob
from tests import camera_files, delivered, recordings, scan_files

_CAMERA = Camera(16, 12, 20, 22, 7.5, 5.5, 0.001)
_FRAMES = list(np.arange(700, 700 + 3 * 192, dtype=np.uint16).reshape(3, 12, 16))
_NUMBERS = (b"-1", b"0", b"99999999999", b"19999999", b"nan", b"inf", b"1e308", b"x", b"")


def good_files():
    ball = blob([5, 9, -700], [70, 90, 80], steps=5)
    points, faces = ball.vertices.astype(float), ball.triangles
    files = {name: write(points) for name, write in scan_files.CLOUDS.items()}
    files |= {f"mesh_{name}": write(points, faces) for name, write in scan_files.MESHES.items()}
    grid = points.T.reshape(3, 5, 10)
    files |= {"a.abs": delivered.abs_text(grid).encode(), "a.bnt": delivered.bnt_bytes(grid)}
    files |= {"a.abs.gz": gzip.compress(files["a.abs"], mtime=0), "a.data": bytes([90, 0]) * 119 * 149}
    files["depth_a.txt"] = "".join(f"{i % 7} {i // 7} {700 + i}\n" for i in range(49)).encode()
    files["quads.ply"] = scan_files.ply_polygons(points, [[0, 1, 2, 3], *faces.tolist()])
    files["quads_ascii.ply"] = scan_files.ply_polygons(points, [[0, 1, 2, 3], *faces.tolist()], "ascii")
    files["a.raw"] = np.arange(700, 892, dtype="<u2").tobytes()
    files["matrix.csv"] = "".join(",".join(map(str, range(700 + i, 764 + i, 2))) + "\n" for i in range(24)).encode()
    for suffix in ("png", "tiff"):
        Image.fromarray(np.arange(700, 892, dtype=np.uint16).reshape(12, 16)).save(buffer := io.BytesIO(), suffix)
        files[f"a.{suffix}"] = buffer.getvalue()
    return files


def good_cameras():
    return {f"camera_{name}": text.encode() for name, text in camera_files.FORMS.items()}


def good_phone_files():
    from pxr import Sdf

    ball = blob([5, 9, -700], [70, 90, 80], steps=5)
    text = "#usda 1.0\n" + scan_files.usda(ball.vertices, ball.triangles)
    with tempfile.TemporaryDirectory() as folder:
        (layer := Sdf.Layer.CreateAnonymous()).ImportFromString(text)
        layer.Export(f"{folder}/a.usdc")
        return {
            "a.exr": scan_files.exr(_FRAMES[0]),
            "a.r3d": recordings.r3d(Path(folder), _FRAMES, _CAMERA).read_bytes(),
            "text.usdz": scan_files.zipped({"a.usda": text}),
            "binary.usdz": scan_files.zipped({"a.usdc": Path(folder, "a.usdc").read_bytes()}),
        }


def good_recordings():
    with tempfile.TemporaryDirectory() as folder:
        kinds = ("tiff", "npy", "ros1", "ros2_file", "mcap", "realsense")
        paths = {kind: recordings.WRITERS[kind](Path(folder, kind), _FRAMES, _CAMERA) for kind in kinds}
        files = {f"walk_{kind}{path.suffix}": path.read_bytes() for kind, path in paths.items()}
    return files | {
        "walk_realsense.bag": Path(__file__).with_name("recorded").joinpath("colour_outlasts_depth.bag").read_bytes()
    }


def damaged_cameras(seed=0):
    return damaged_files(seed, good_cameras())


def damaged_files(seed=0, files=None):
    """An endless stream of (name, content)."""
    rng, files = np.random.default_rng(seed), files or good_files()
    for name, good in itertools.cycle(files.items()):
        content, kind = bytearray(good), rng.integers(6)
        place = int(rng.integers(min(len(content), rng.choice([40, 400, 10**6]))))
        if kind == 0:
            content = content[:place]
        elif kind == 1:
            content[place : place + 4] = [rng.bytes(4), b"\xff\xff\xff\x7f", bytes(4)][rng.integers(3)]
        elif kind == 2:
            for index in rng.integers(len(content), size=8):
                content[index] = rng.integers(256)
        elif kind == 3 and (numbers := list(re.finditer(rb"-?\d+\.?\d*", good))):
            number = numbers[rng.integers(min(len(numbers), rng.choice([25, 10**6])))]
            content[number.start() : number.end()] = _NUMBERS[rng.integers(len(_NUMBERS))]
        elif kind == 4:
            content = list(files.values())[rng.integers(len(files))]
        else:
            del content[place : place + int(rng.integers(1, 60))]
        yield name, bytes(content)
