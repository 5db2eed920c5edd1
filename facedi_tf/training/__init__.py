"""Training runs: `train(...)` from Python, and `run.train_and_evaluate(config)` under it."""

import os
from pathlib import Path
from typing import Any

from facedi_tf.training.config import Config

__all__ = ["train"]


def train(**flags: Any) -> Path:
    """`train.py` with its flags as keywords. Returns the run's folder, which `compare` takes as a method.

    `own_descriptors` maps names to functions from a (100, 100) uint8 depth image to a uint8 image of that size.
    `network` is a function from an image's shape to a Keras model that turns such images, scaled to 0..1, into vectors.
    """
    config = Config.from_flags(**flags)
    os.environ.setdefault("NO_GCE_CHECK", "true")  # or TensorFlow asks a cloud metadata server for credentials
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as train.py does
    from facedi_tf.training.run import train_and_evaluate  # imports TensorFlow

    train_and_evaluate(config)
    return config.output_dir
