"""Depth, 3DLBP and sigmoid 3DLBP images (thesis sections 3.1.5 and 4.1).

`xp` is the array namespace: NumPy, or `keras.ops` inside an exported graph.
"""

from types import ModuleType
from typing import Any

import numpy as np

Array = Any
CHANNELS = {"depth": 3, "3dlbp": 4, "sigmoid": 4}
LOGISTIC_STRETCH = 0.7593  # makes the sigmoid the plain logistic function

_DIFFERENCES = np.arange(-255, 256)
_NEIGHBOURS = [(row, column) for row in range(3) for column in range(3) if (row, column) != (1, 1)]


def lbp3d(image: Array, xp: ModuleType = np) -> Array:
    """3D local binary patterns (Huang et al. 2006): (..., H, W) uint8 -> (..., H, W, 4) uint8.

    Each of the eight neighbours gives one bit to each channel: the sign of its difference from the
    centre, then the three bits of that difference's size, capped at 7. The border is 0.

    >>> lbp3d(np.array([[254, 253, 252], [250, 255, 251], [254, 250, 249]], np.uint8))[1, 1].tolist()
    [0, 27, 97, 182]
    """
    return _encode(image, np.minimum(np.abs(_DIFFERENCES), 7), xp)


def sigmoid_lbp3d(image: Array, stretch: float = LOGISTIC_STRETCH, xp: ModuleType = np) -> Array:
    """As `lbp3d`, but the three bits say in which eighth of [0, 1] a sigmoid of the difference falls."""
    sigmoid = 0.5 + 0.5 * np.tanh(0.5 * stretch * np.log(2 + np.sqrt(3)) * _DIFFERENCES)
    return _encode(image, np.minimum(np.floor(8 * sigmoid + 1e-9), 7).astype(int), xp)


def descriptor_image(name: str, image: Array, stretch: float = LOGISTIC_STRETCH, xp: ModuleType = np) -> Array:
    """A depth image as the network input called `name`, one of `CHANNELS`."""
    if name == "depth":
        return xp.stack([image] * CHANNELS[name], axis=-1)
    return {"3dlbp": lambda: lbp3d(image, xp), "sigmoid": lambda: sigmoid_lbp3d(image, stretch, xp)}[name]()


def _encode(image: Array, levels: np.ndarray, xp: ModuleType) -> Array:
    """Look the bits up by difference; TFLite has no bitwise operations. A graph works in int32 throughout."""
    bits = np.stack([_DIFFERENCES >= 0, levels // 4, levels // 2 % 2, levels % 2], axis=-1)
    if xp is np:
        if np.asarray(image).dtype != np.uint8 or np.ndim(image) < 2 or min(np.shape(image)[-2:]) < 3:
            raise ValueError(
                f"expected a uint8 image of at least 3 x 3, got {np.asarray(image).dtype} {np.shape(image)}"
            )
        # The four channels' bytes are looked up and doubled as one number; none of them overflows.
        image, table = np.asarray(image, np.intp), bits.astype(np.uint8).view(np.uint32)
    else:
        table = bits.astype(np.int32)
    height, width = image.shape[-2] - 2, image.shape[-1] - 2
    centre = image[..., 1:-1, 1:-1] - 255
    codes: Array = 0
    for row, column in _NEIGHBOURS:
        codes = 2 * codes + xp.take(table, image[..., row : row + height, column : column + width] - centre, axis=0)
    codes = np.asarray(codes).view(np.uint8) if xp is np else codes
    return xp.pad(codes, [(0, 0)] * (len(image.shape) - 2) + [(1, 1), (1, 1), (0, 0)])
