"""Depth images and NumPy arrays."""

import math
from typing import BinaryIO, NamedTuple

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits

_STACK = "holds several frames; read it with `read_frames` or `facedi watch`, or save one frame"
_MOST_POINT_COLUMNS = 9  # position, normal and colour


class Depth(NamedTuple):
    """An image in the file's own units. One from a `.raw` file is flat until its camera gives it a shape."""

    values: np.ndarray


def read_png(file: BinaryIO) -> Depth:
    from PIL import PngImagePlugin

    with PngImagePlugin.PngImageFile(file) as image:
        limits.check_count(image.width * image.height)
        if image.is_animated:
            raise ScanError(_STACK, code="several_frames")
        return Depth(np.asarray(image))


def read_tiff(file: BinaryIO) -> Depth:
    from PIL import TiffImagePlugin

    with TiffImagePlugin.TiffImageFile(file) as image:
        limits.check_count(image.width * image.height)
        values = np.asarray(image)
        if image.is_animated:
            image.seek(1)
            if image.height >= len(values):  # a smaller page is a thumbnail
                raise ScanError(_STACK, code="several_frames")
        return Depth(values)


def read_raw(file: BinaryIO) -> Depth:
    """RealSense Viewer's snapshot: 16-bit values, row by row, and nothing else."""
    count = limits.remaining(file) // 2
    limits.check_count(count)
    return Depth(np.frombuffer(file.read(), "<u2", count))


def read_npy(file: BinaryIO) -> Depth | np.ndarray:
    npy = np.lib.format
    header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    whole_shape, columns_first, kind = header(file)
    if kind.hasobject:
        raise ScanError("is damaged, or holds Python objects, which are never loaded; save a plain array")
    shape = [length for length in whole_shape if length != 1]
    if len(shape) > 3 or (len(shape) == 3 and shape[2] > _MOST_POINT_COLUMNS):
        raise ScanError(_STACK, code="several_frames")
    is_depth = len(shape) == 2 and shape[1] > _MOST_POINT_COLUMNS
    limits.check_count(math.prod(shape if is_depth else shape[:-1]))
    content = limits.read_exactly(file, math.prod(shape) * kind.itemsize)
    array = np.frombuffer(content, kind).reshape(shape, order="F" if columns_first else "C")
    if is_depth or (array.ndim == 3 and kind.itemsize == 1):
        return Depth(array)
    return array[..., :3] if array.ndim else array
