"""Data-dependent initialisation, after LSUV (Mishkin and Matas 2016).

Faces differ by a few percent of what they share. A network that starts blind to the shared part
learns in a few epochs what otherwise takes hundreds.
"""

import keras
import numpy as np
from scipy import ndimage

_SIGN, _PLACE_VALUES = np.array([[3, 0, 0, 0], [0, 4, 2, 1]], np.float32)
_FILTER_BLUR = 1.5  # pixels


def centre_on(network: keras.Model, images: np.ndarray) -> None:
    """Shift and scale each layer in turn, so that on `images` its units have zero mean and unit variance overall."""
    for layer in network.layers:
        if isinstance(layer, keras.layers.Conv2D | keras.layers.Dense):
            inputs = keras.Model(network.input, layer.input)(images.astype(np.float32), training=True)
            is_conv = isinstance(layer, keras.layers.Conv2D)
            outputs = np.asarray(layer.convolution_op(inputs, layer.kernel) if is_conv else inputs @ layer.kernel)
            outputs = outputs.reshape(-1, outputs.shape[-1])
            scale = 1 / (np.sqrt(outputs.var(0).mean()) + 1e-6)
            layer.set_weights([layer.kernel.numpy() * scale, -outputs.mean(0) * scale])


def read_bit_planes(network: keras.Model) -> None:
    """Start the first filters as smooth ones over the number that 3DLBP's last three channels spell in binary.

    Each channel alone is mostly noise, and random filters take thousands of steps to find that it cancels.
    """
    layer = next(layer for layer in network.layers if isinstance(layer, keras.layers.Conv2D))
    smooth = ndimage.gaussian_filter(layer.kernel.numpy(), _FILTER_BLUR, axes=(0, 1))
    layer.kernel.assign(smooth[:, :, :1] * _SIGN[:, None] + smooth[:, :, 1:2] * _PLACE_VALUES[:, None])
