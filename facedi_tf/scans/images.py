"""Depth images and NumPy arrays."""

from pathlib import Path

import numpy as np
from PIL import PngImagePlugin

from facedi_tf.scans import limits


def read_png(path: Path) -> np.ndarray:
    with PngImagePlugin.PngImageFile(path) as image:
        limits.check_count(image.width * image.height)
        return np.asarray(image)


def read_tiff(path: Path) -> np.ndarray:
    from PIL import TiffImagePlugin

    with TiffImagePlugin.TiffImageFile(path) as image:
        limits.check_count(image.width * image.height)
        return np.asarray(image)


def read_npy(path: Path) -> np.ndarray:
    # Mapping checks the header against the file's size, and never unpickles.
    array = np.lib.format.open_memmap(path, mode="r")
    limits.check_count(array.size // 3)
    return np.array(array).squeeze()
