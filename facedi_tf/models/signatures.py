"""How a model says what it exports."""

from collections.abc import Callable

import tensorflow as tf

Shapes = dict[str, tuple[int | None, ...]]  # of float32 inputs by name, in the function's order
Signature = tuple[Callable[..., dict[str, tf.Tensor]], Shapes]
