"""How a model says what it exports."""

from collections.abc import Callable

import tensorflow as tf

Outputs = dict[str, tf.Tensor]
Shapes = dict[str, tuple[int | None, ...]]  # of float32 inputs by name, in the function's order
Signature = tuple[Callable[..., Outputs], Shapes]
