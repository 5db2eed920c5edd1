"""TensorFlow functions -> a SavedModel, or a TFLite file of builtin operations."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

import keras
import tensorflow as tf

from facedi_tf.models.signatures import Shapes, Signature


class Exportable(Protocol):
    networks: dict[str, keras.Model]

    def signatures(self) -> Mapping[str, Signature]: ...


def functions(model: Exportable) -> dict[str, tf.types.experimental.ConcreteFunction]:
    return {name: _traced(*signature) for name, signature in model.signatures().items()}


def _traced(function: Callable[..., dict[str, tf.Tensor]], shapes: Shapes) -> tf.types.experimental.ConcreteFunction:
    """Inputs are named here, because TensorFlow's default names change from run to run."""
    by_name = tf.function(lambda **inputs: function(*(inputs[name] for name in shapes)), autograph=False)
    return by_name.get_concrete_function(
        **{name: tf.TensorSpec(shape, tf.float32, name) for name, shape in shapes.items()}
    )


def to_saved_model(model: Exportable, folder: Path, manifest: str | None = None) -> None:
    """With `manifest`, a signature of that name tells clients which bundle this is."""
    signatures = functions(model)
    if manifest is not None:
        unused = tf.TensorSpec((), tf.float32, "unused")  # TensorFlow Serving refuses a request with no input
        signatures["manifest"] = tf.function(
            lambda unused: {"manifest": tf.constant(manifest)}, [unused], autograph=False
        )
    module = tf.Module()
    module.weights = [variable.value for network in model.networks.values() for variable in network.weights]
    tf.saved_model.save(module, str(folder), signatures=signatures)


def to_tflite(model: Exportable) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        to_saved_model(model, Path(folder))
        converter = tf.lite.TFLiteConverter.from_saved_model(folder, signature_keys=list(model.signatures()))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        return converter.convert()
