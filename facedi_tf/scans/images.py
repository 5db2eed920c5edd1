"""Depth images and NumPy arrays."""

from pathlib import Path

import numpy as np
from PIL import PngImagePlugin

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits

_STACK = "holds several frames; read it with `read_frames` or `facedi watch`, or save one frame"
MOST_POINT_COLUMNS = 9  # position, normal and colour


def read_png(path: Path) -> np.ndarray:
    with PngImagePlugin.PngImageFile(path) as image:
        limits.check_count(image.width * image.height)
        return np.asarray(image)


def read_tiff(path: Path) -> np.ndarray:
    from PIL import TiffImagePlugin

    with TiffImagePlugin.TiffImageFile(path) as image:
        if image.is_animated:
            raise ScanError(_STACK)
        limits.check_count(image.width * image.height)
        return np.asarray(image)


def read_npy(path: Path) -> np.ndarray:
    # Mapping checks the header against the file's size, and never unpickles.
    array = np.lib.format.open_memmap(path, mode="r").squeeze()
    if array.ndim > 3 or (array.ndim == 3 and array.shape[2] > MOST_POINT_COLUMNS):
        raise ScanError(_STACK)
    limits.check_count(array.size // 3)
    return np.array(array)
