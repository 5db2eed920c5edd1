"""Networks' weights as named plain arrays, which load without running any code."""

import keras
import numpy as np

from facedi_tf.errors import FacediError

_LEVELS = 31  # on each side of zero


def arrays_of(networks: dict[str, keras.Model]) -> dict[str, np.ndarray]:
    return {
        f"{name}.{index}": array
        for name, network in networks.items()
        for index, array in enumerate(network.get_weights())
    }


def rounded(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each kernel as small whole numbers and a step for each of its outputs, which compress to a sixth."""
    result = {}
    for name, array in arrays.items():
        result[name] = array
        if array.ndim > 1:
            step = np.abs(array).max(tuple(range(array.ndim - 1))).clip(1e-12) / _LEVELS
            result |= {name: np.rint(array / step).astype(np.int8), f"{name}.step": step}
    return result


def restore(networks: dict[str, keras.Model], arrays: dict[str, np.ndarray]) -> None:
    for name, network in networks.items():
        try:
            keys = [f"{name}.{index}" for index in range(len(network.weights))]
            network.set_weights([arrays[key].astype(np.float32) * arrays.get(f"{key}.step", 1) for key in keys])
        except KeyError, ValueError:
            raise FacediError(f"the bundle's weights do not fit the {name} network that was asked for") from None
