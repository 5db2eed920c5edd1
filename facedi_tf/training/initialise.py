"""Data-dependent initialisation, after LSUV (Mishkin and Matas 2016).

Faces differ by a few percent of what they share. A network that starts blind to the shared part
learns in a few epochs what otherwise takes hundreds.
"""

import keras
import numpy as np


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
