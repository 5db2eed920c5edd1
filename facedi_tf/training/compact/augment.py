"""Changes to rasters and face maps that cost no rendering, and the mean that the losses share."""

import tensorflow as tf

from facedi_tf.models.compact.face_map import COLUMNS, ROWS, Channel

_KNOTS = ((3, 4), (6, 7), (12, 14))  # of a field's broad, middle and fine parts
_SHARES = (1.0, 0.8, 0.4)
_PATCH_CELLS = (2.0, 9.0)


def mirror_some(*images: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """Mirror half of a batch. Returns -1 for those and 1 for the rest, then the images."""
    mirrored = tf.random.uniform((images[0].shape[0], 1, 1, 1)) < 0.5
    return tf.where(mirrored, -1.0, 1.0), *(tf.where(mirrored, image[:, :, ::-1], image) for image in images)


def smooth_fields(count: int, most_mm: float) -> tf.Tensor:
    """(count, ROWS, COLUMNS, 1) random height errors. Half are the same on both sides of the face."""
    parts = []
    for knots, share in zip(_KNOTS, _SHARES, strict=True):
        values = tf.random.normal((count, *knots, 1)) * tf.random.uniform((count, 1, 1, 1), 0, share * most_mm)
        parts.append(tf.image.resize(values, (ROWS, COLUMNS)))
    field = tf.add_n(parts)
    return tf.where(tf.random.uniform((count, 1, 1, 1)) < 0.5, field, (field + field[:, :, ::-1]) * 0.5**0.5)


def patches(count: int, most_mm: float) -> tf.Tensor:
    """(count, ROWS, COLUMNS, 1) swellings or dents of any width, mirrored across the face."""
    row, column = (tf.random.uniform((count, 1, 1, 1), *span) for span in ((8, ROWS - 8), (-6, COLUMNS / 3)))
    rows = tf.range(ROWS, dtype=tf.float32)[:, None, None] - row
    columns = tf.abs(tf.range(COLUMNS, dtype=tf.float32) - (COLUMNS - 1) / 2)[:, None] - tf.nn.relu(column)
    height, width = tf.unstack(tf.random.uniform((2, count, 1, 1, 1), *_PATCH_CELLS))
    return tf.random.uniform((count, 1, 1, 1), -most_mm / 2, most_mm) * tf.exp(
        -((rows / height) ** 2) - (columns / width) ** 2
    )


def with_heights(images: tf.Tensor, fields: tf.Tensor) -> tf.Tensor:
    """Add the fields to the maps' heights, where the maps have any."""
    return images + fields * images[..., Channel.COVERAGE, None] * tf.one_hot(int(Channel.HEIGHT), len(Channel))


def weighted_mean(values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(values * weights) / (tf.reduce_sum(weights) + 1e-6)
