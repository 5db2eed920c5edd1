"""The thesis's two shallow networks (figures 4.12 and 4.15).

Each takes 100 x 100 descriptor images of 0 to 255, and is a `backbone` that gives the feature
vector, followed by a softmax head. `width` scales every layer. The defaults are the thesis's.
"""

import keras
from keras import layers

from facedi_tf.preprocessing.depth_image import SIZE


def cabnet_c(
    num_classes: int, channels: int = 4, conv_layers: int = 3, width: float = 1.0, dropout: float = 0.5
) -> keras.Model:
    """The classifier. `conv_layers` of 1 or 2 gives the shallower networks of the ablation."""
    if conv_layers not in (1, 2, 3):
        raise ValueError(f"conv_layers must be 1, 2 or 3, got {conv_layers}")
    image = keras.Input((SIZE, SIZE, channels))
    x = layers.Conv2D(round(64 * width), 8, 4, "same", activation="relu")(layers.Rescaling(1 / 255)(image))
    for filters, size in [(192, 5), (384, 3)][: conv_layers - 1]:
        x = layers.MaxPool2D(3, 2)(layers.Conv2D(round(filters * width), size, padding="same", activation="relu")(x))
    return with_head(image, _dense_layers(x, round(4096 * width), dropout), num_classes, "cabnet_c", use_bias=True)


def cabnet_fe(num_classes: int, channels: int = 4, width: float = 1.0, dropout: float = 0.5) -> keras.Model:
    """The feature extractor, whose features (the SLFR) draw on every convolutional layer."""
    image = keras.Input((SIZE, SIZE, channels))
    x, taps = layers.Rescaling(1 / 255)(image), []
    for filters, size, stride, pool in [
        (128, 8, 4, _padded_pool),
        (256, 4, 2, layers.MaxPool2D(4, 3)),
        (512, 4, 2, layers.MaxPool2D(2, 1)),
    ]:
        x = layers.Conv2D(round(filters * width), size, stride)(x)
        taps.append(pool(x))
        x = _normalised(x)
    x = _normalised(layers.Conv2D(round(1024 * width), 2)(x))
    x = _normalised(layers.Conv2D(round(3840 * width), 1)(layers.Concatenate()([*taps, x])))
    return with_head(image, _dense_layers(x, round(2048 * width), dropout), num_classes, "cabnet_fe", use_bias=False)


def _padded_pool(x: keras.KerasTensor) -> keras.KerasTensor:
    """A border that never wins: the mirrored edge adds no new maximum and, unlike minus infinity, suits int8."""
    return layers.MaxPool2D(10, 7)(keras.ops.pad(x, [(0, 0), (2, 2), (2, 2), (0, 0)], mode="symmetric"))


def _normalised(x: keras.KerasTensor) -> keras.KerasTensor:
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9, epsilon=1e-5)(x))


def _dense_layers(x: keras.KerasTensor, units: int, dropout: float) -> keras.KerasTensor:
    x = layers.Flatten()(x)
    for _ in range(2):
        x = layers.Dense(units, "relu")(layers.Dropout(dropout)(x))
    return x


def with_head(
    image: keras.KerasTensor, features: keras.KerasTensor, classes: int, name: str, use_bias: bool
) -> keras.Model:
    backbone = keras.Model(image, features, name="backbone")
    outer = keras.Input(image.shape[1:])
    logits = layers.Dense(classes, use_bias=use_bias, name="output")(backbone(outer))
    return keras.Model(outer, layers.Softmax()(logits), name=name)
