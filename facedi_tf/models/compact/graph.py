"""A place in a scan -> its face map. Training, the SavedModel and the TFLite file all run this code."""

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.face_map import Channel
from facedi_tf.models.compact.networks import COORDINATE_UNIT_MM, LOG_SIZE_UNIT, Cell, Whole
from facedi_tf.models.compact.rasters import HEAD, cells_in, front_of, rasterise
from facedi_tf.models.compact.registration import Pose, fit_pose, refine_pose
from facedi_tf.models.compact.sampling import Source
from facedi_tf.models.compact.tensors import channels_first, column, part, product
from facedi_tf.models.signatures import Outputs

_ICP_TOLERANCES_MM = (7.0, 5.0, 4.0)
_LOG_SIZES, _USUAL_LOG_SIZES = (-0.45, 0.35), (-0.06, 0.09)


def network_input(raster: tf.Tensor) -> tf.Tensor:
    """Occupancy and z."""
    return tf.concat([part(raster, 0), part(raster, 3)], 0)


def unwrap_at(locator: keras.Model, source: Source, place: tf.Tensor, template: face_map.Template) -> Outputs:
    """The face at a place. One that is far from the usual size is brought toward it, so that it fills the map.

    The others are left alone: the locator misjudges a real face's size by about 2%, which would blur identity.
    """
    sample = source.around(place)
    raster = rasterise(sample, place, HEAD)
    cells, whole = locator(tf.expand_dims(network_input(raster), 0))
    cells, whole = channels_first(cells), [tf.reshape(each, ()) for each in tf.split(whole, len(Whole), 1)]
    log_size = tf.clip_by_value(LOG_SIZE_UNIT * whole[Whole.LOG_SIZE], *_LOG_SIZES)
    size = tf.exp(log_size - tf.clip_by_value(log_size, *_USUAL_LOG_SIZES))

    # The locator's map sits on the even cells, which is where resizing without half-pixel centres puts it.
    logits = tf.reshape(part(cells, Cell.BARE_FACE), (1, HEAD.rows // 2, HEAD.columns // 2, 1))
    is_face = tf.sigmoid(tf.reshape(tf.raw_ops.ResizeBilinear(images=logits, size=(HEAD.rows, HEAD.columns)), (-1,)))
    raster = tf.reshape(raster, (4, -1))
    bare, surface = part(raster, 0) * is_face, part(raster, 1, 3) / size
    pose = refine_pose(_first_pose(cells, surface, bare), surface, bare, template, _ICP_TOLERANCES_MM)

    offsets = sample.points - tf.reshape(place, (3, 1))
    point_is_face = tf.gather(is_face, cells_in(HEAD, offsets)[0])
    points = Pose(pose.rotation / size, pose.offset).apply(offsets)
    image = face_map.face_map(points, sample.valid, point_is_face, template)

    rotation = tf.transpose(pose.rotation)
    nose_height = tf.reshape(tf.slice(image, (Channel.HEIGHT, *face_map.NOSE_CELL), (1, 1, 1)), ())
    nose_tip = size * tf.reshape(product(rotation, nose_height * column(0, 0, 1) - pose.offset), (3,)) + place
    return {
        "descriptor": tf.transpose(image, (1, 2, 0)),
        "pose": rotation,
        "nose_tip": nose_tip,
        "place": size * tf.reduce_sum(surface * bare, 1) / (tf.reduce_sum(bare) + 1.0) + place,
        "size": size,
        "confidence": tf.sigmoid(whole[Whole.FACE]),
        "person": tf.sigmoid(whole[Whole.PERSON]),
        "quality": tf.reduce_sum(part(image, Channel.BARE_FACE)) / template.region.sum(),
        "roughness": face_map.roughness(image),
        "unread_mm": tf.reshape(part(nose_tip, 2), ()) - front_of(sample),  # of nose, before the nearest reading
    }


def _first_pose(cells: tf.Tensor, surface: tf.Tensor, bare: tf.Tensor) -> Pose:
    """From where the locator puts each even cell on the mean head, as far as it trusts itself."""
    even = np.arange(HEAD.rows * HEAD.columns, dtype=np.int32).reshape(HEAD.rows, -1)[::2, ::2].ravel()
    seen = channels_first(tf.gather(tf.transpose(tf.concat([surface, bare], 0)), even))
    certainty = tf.exp(-2 * tf.clip_by_value(part(cells, Cell.LOG_ERROR), -6, 6))
    return fit_pose(part(seen, 0, 3), part(cells, 0, 3) * COORDINATE_UNIT_MM, part(seen, 3) * certainty)
