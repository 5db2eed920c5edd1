"""Networks' weights as named plain arrays, which load without running any code."""

import keras
import numpy as np

from facedi_tf.errors import FacediError


def arrays_of(networks: dict[str, keras.Model]) -> dict[str, np.ndarray]:
    return {
        f"{name}.{index}": array
        for name, network in networks.items()
        for index, array in enumerate(network.get_weights())
    }


def restore(networks: dict[str, keras.Model], arrays: dict[str, np.ndarray]) -> None:
    for name, network in networks.items():
        try:
            network.set_weights([arrays[f"{name}.{index}"].astype(np.float32) for index in range(len(network.weights))])
        except (KeyError, ValueError):
            raise FacediError(f"the bundle's weights do not fit the {name} network that was asked for") from None
