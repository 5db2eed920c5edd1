"""Frames from Record3D, an iPhone app: an .r3d file, as it is or unpacked, or a folder of EXR images."""

import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from importlib.resources.abc import Traversable
from pathlib import Path, PurePosixPath

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.extras import needed_for
from facedi_tf.scans import Scan, images, limits, record3d
from facedi_tf.scans.damage import explained
from facedi_tf.video.frames import Frames, Options, depth_frame, frame_name, guarded, labelled

_KIND = "a Record3D recording"
_FOLDERS = {"rgbd": ".depth", "depth": ".exr"}


def is_recording(path: Path) -> bool:
    if not path.is_dir():
        return path.suffix.lower() == ".r3d"
    has_frames = any(next((path / folder).glob(f"*{suffix}"), None) for folder, suffix in _FOLDERS.items())
    return has_frames and any((path / name).is_file() for name in record3d.METADATA_NAMES)


def recorded_frames(path: Path, options: Options) -> Frames:
    with needed_for("reading a Record3D recording"):
        import lzfse  # noqa: F401
    return guarded(partial(_frames, path, options), path)


def _frames(path: Path, options: Options) -> Iterator[Scan | ScanError]:
    """The photos are never unpacked."""
    with ExitStack() as stack, explained(path, _KIND):
        root: Traversable = path if path.is_dir() else zipfile.Path(stack.enter_context(zipfile.ZipFile(path)))
        names = [name for name in record3d.METADATA_NAMES if (root / name).is_file()]
        if not names:
            raise ScanError("has no metadata, so it is not Record3D's")
        with (root / names[0]).open("rb") as file:
            metadata = record3d.metadata(file.read(record3d.METADATA_BYTES + 1))
        if not (frames := _numbered(root)):
            raise ScanError("holds no depth frames")
        for number, stored in sorted(frames.items()):
            try:
                with explained(frame_name(path, number), "a depth frame"):
                    depth = _depth(stored, metadata)
                    camera = options.camera_of(depth) or metadata.camera(number)
                    frame = depth_frame(depth, replace(camera, depth_scale=None), options.units or "m")
                    frame = labelled(frame, path, number, metadata.time(number))
            except ScanError as error:
                yield error
            else:
                yield frame


def _numbered(root: Traversable) -> dict[int, Traversable]:
    return {
        int(name.stem): file
        for folder, suffix in _FOLDERS.items()
        if (root / folder).is_dir()
        for file in (root / folder).iterdir()
        if (name := PurePosixPath(file.name)).suffix == suffix and name.stem.isdecimal()
    }


def _depth(stored: Traversable, metadata: record3d.Metadata) -> np.ndarray:
    import lzfse

    with stored.open("rb") as file:
        if stored.name.endswith(".exr"):
            return images.read_exr(file).values
        values = np.frombuffer(lzfse.decompress(file.read()), "<f4")
    limits.check_count(len(values))
    return values.reshape(metadata.shape(len(values)))
