"""Range images: heights on a regular grid, seen from no camera."""

from dataclasses import dataclass

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans.scan import Scan

_LARGEST_MM = 1000
_LARGEST_VALUE = 1e6  # beyond it are markers for no reading


@dataclass(frozen=True)
class Grid:
    """Millimetres between pixels, and toward the viewer for each unit of value: negative if larger is farther."""

    spacing: float
    depth_step: float

    def __post_init__(self) -> None:
        if not (0 < self.spacing < _LARGEST_MM and 0 < abs(self.depth_step) <= _LARGEST_MM):
            raise ScanError(f"spacing and depth_step must be millimetres, got {self.spacing} and {self.depth_step}")

    def scan(self, image: np.ndarray) -> Scan:
        """0 and NaN are no reading. Eight bits will do, since the step is known."""
        if image.ndim == 3 and (image[..., :3] == image[..., :1]).all():  # grey, saved as colour
            image = image[..., 0]
        if image.ndim != 2:
            raise ScanError("is a colour picture, not a range image")
        is_read = (image != 0) & (np.abs(image, dtype=np.float32) < _LARGEST_VALUE)
        if not is_read.any():
            raise ScanError("holds no depth readings", code="no_face")
        rows, columns = np.nonzero(is_read)
        points = np.stack([columns, rows, image[is_read]], axis=1, dtype=np.float32)
        points *= np.array([self.spacing, -self.spacing, self.depth_step], np.float32)
        return Scan(points)


NAMED_GRIDS = {"texas-3dfrd": Grid(0.32, 0.32)}
