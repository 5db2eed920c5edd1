"""Indexing in the forms that XNNPACK runs.

`tensor[index]`, `tf.stack` and `tf.unstack` become operations that TFLite leaves to its reference kernels, which
copy an element at a time. Images are channels-first throughout the geometry, since a short last axis is slow too.
"""

import numpy as np
import tensorflow as tf


def part(tensor: tf.Tensor, start: int, count: int = 1, axis: int = 0) -> tf.Tensor:
    """`count` entries along an axis, which stays."""
    starts, sizes = [0] * len(tensor.shape), [size or -1 for size in tensor.shape]
    starts[axis], sizes[axis] = int(start), count
    return tf.slice(tensor, starts, sizes)


def column(*values: float) -> np.ndarray:
    return np.array(values, np.float32)[:, None]


def channels_first(image: tf.Tensor) -> tf.Tensor:
    """(..., channels) -> (channels, everything else)."""
    return tf.transpose(tf.reshape(image, (-1, image.shape[-1])))


def product(left: tf.Tensor, right: tf.Tensor, transpose_right: bool = False) -> tf.Tensor:
    """Of two matrices. With no batch axis it would become a dense layer, whose weights XNNPACK needs constant."""
    batched = tf.matmul(tf.expand_dims(left, 0), tf.expand_dims(right, 0), transpose_b=transpose_right)
    return tf.squeeze(batched, 0)


def following(images: tf.Tensor, axis: int) -> tf.Tensor:
    """Each cell's next neighbour along an axis, and 0 past the edge."""
    padding = [(0, 0)] * len(images.shape)
    padding[axis] = (0, 1)
    return part(tf.pad(images, padding), 1, images.shape[axis], axis)


def smooth(images: tf.Tensor, weight: float, reach: int = 1) -> tf.Tensor:
    """To each cell of (..., H, W) images, add `weight` times its neighbours along both axes.

    A convolution is quick only across many channels, so each pass treats the other axis as its channels.
    """
    taps = np.where(np.arange(-reach, reach + 1), weight, 1).astype(np.float32)
    *others, rows, columns = (size or -1 for size in images.shape)
    for length, channels in ((rows, columns), (columns, rows)):
        kernel = np.tile(taps[:, None, None, None], (1, 1, channels, 1))
        images = tf.nn.depthwise_conv2d(tf.reshape(images, (-1, length, 1, channels)), kernel, (1, 1, 1, 1), "SAME")
        images = tf.transpose(tf.reshape(images, (-1, length, channels)), (0, 2, 1))
    return tf.reshape(images, (*others, rows, columns))
