"""Frames from folders, multi-page TIFFs and NPY stacks."""

import itertools
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import Scan, camera_for, images, is_scan_file, limits, read_scan
from facedi_tf.scans.camera_files import only_camera
from facedi_tf.scans.damage import explained
from facedi_tf.scans.scan import check_is_depth
from facedi_tf.video.frames import Frames, Options, blank_frame, depth_frame, frame_name, labelled, limited

_STACKABLE = (".tif", ".tiff", ".npy", ".png")
_UNIX_TIME = re.compile(r"\d{10}\.\d")


def file_frames(paths: Iterable[Path], source: Path, options: Options) -> Frames:
    from natsort import natsorted, ns

    scans = [str(path) for path in paths if is_scan_file(path)]
    if not scans:
        raise ScanError("holds no depth images or point clouds; name the folder that the frames are in", str(source))
    # f1.10 comes after f1.9, but in a time the digits after the point are a fraction.
    numbers = ns.FLOAT | ns.NOEXP if _UNIX_TIME.search(Path(scans[0]).name) else ns.INT
    ordered = natsorted(scans, alg=numbers | ns.IGNORECASE)
    return (frame for name in ordered for frame in frames_in(Path(name), options))


def is_stack(path: Path) -> bool:
    try:
        if path.suffix.lower() in _STACKABLE:
            read_scan(path)
    except ScanError as error:
        return error.code == "several_frames"
    return False


def frames_in(path: Path, options: Options) -> Frames:
    try:
        yield read_scan(path, options.camera, options.units)
    except ScanError as error:
        if error.code == "several_frames":
            yield from limited(_stacked(path, options), path, path.stat().st_size)
        else:
            yield _blank(path, options) if error.code == "no_face" else error


def _blank(path: Path, options: Options) -> Scan:
    camera = None
    with suppress(ScanError):  # an empty cloud has none
        camera = only_camera(camera_for(path, options.camera))
    return replace(blank_frame(camera), source=str(path))


def _stacked(path: Path, options: Options) -> Frames:
    arrays, camera = _npy_layers(path) if path.suffix.lower() == ".npy" else _pages(path), None
    for index in itertools.count():
        try:
            with explained(frame_name(path, index), "a stack of depth frames"), limits.for_file(path.stat().st_size):
                if (array := next(arrays, None)) is None:
                    return
                if array.ndim == 3 and array.dtype.kind == "f":  # organised clouds
                    has_points = np.nan_to_num(array).any()
                    frame = Scan.from_points(array[..., :3], options.units) if has_points else blank_frame(None)
                else:
                    check_is_depth(array)
                    camera = camera or only_camera(camera_for(path, options.camera, (array.shape[1], array.shape[0])))
                    frame = depth_frame(array, camera, options.units)
        except ScanError as error:
            yield error
            return  # what follows a damaged page cannot be found, and a wrong kind of page is not the only one
        yield labelled(frame, path, index)


def _pages(path: Path) -> Iterator[np.ndarray]:
    from PIL import ImageSequence

    with path.open("rb") as file, images.opened(file) as image:
        yield from map(images.pixels, ImageSequence.Iterator(image))


def _npy_layers(path: Path) -> Iterator[np.ndarray]:
    """The file is mapped anew for each frame, as one mapping would hold on to every page that it had read."""
    for index in range(len(np.lib.format.open_memmap(path, mode="r").squeeze())):
        layer = np.lib.format.open_memmap(path, mode="r").squeeze()[index]
        limits.check_count(layer.size // 3)
        yield np.array(layer)
