"""Raw scan -> places -> face map. Training, the SavedModel and the TFLite file all run this code."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.networks import COORDINATE_UNIT_MM, LOG_SIZE_UNIT, Cell, Heat, Whole
from facedi_tf.models.compact.rasters import HEAD, ROOM, cells_in, rasterise, room_centre
from facedi_tf.models.compact.registration import fit_pose, refine_pose
from facedi_tf.models.compact.sampling import Sample, Source

Outputs = dict[str, tf.Tensor]

MOST_PEOPLE = 8
APART_MM = 130.0  # two places that are closer are on one head
_HOTTEST_CELLS = 48
_HEAD_RADIUS_MM = 90.0
_SURE_PERSON = 0.5
_ICP_TOLERANCES_MM = (7.0, 5.0, 4.0)
_LOG_SIZES, _USUAL_LOG_SIZES = (-0.45, 0.35), (-0.06, 0.09)


class Candidate(NamedTuple):
    """A place that may hold a face, and what the locator made of it."""

    place: tf.Tensor
    sample: Sample
    raster: tf.Tensor
    cells: tf.Tensor  # (channels, cells)
    whole: tf.Tensor


def network_input(raster: tf.Tensor) -> tf.Tensor:
    occupancy, _, _, z, *_ = tf.unstack(raster)
    return tf.stack([occupancy, z])


def survey(finder: keras.Model, source: Source) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The room view's centre, each pooled cell's (3, N) place from it, and the finder's (channels, N) beliefs."""
    sample = source.overview()
    centre = room_centre(sample)
    raster = rasterise(sample, centre, ROOM)
    pooled = tf.nn.avg_pool2d(tf.transpose(raster, (1, 2, 0))[None], 2, 2, "VALID")
    pooled = tf.transpose(tf.reshape(pooled, (-1, 4)))
    occupancy, sums = pooled[:1], pooled[1:]
    logits = finder(network_input(raster)[None])
    beliefs = tf.sigmoid(tf.transpose(tf.reshape(logits, (-1, logits.shape[-1]))))
    return centre, sums / (occupancy + 1e-9), beliefs * tf.minimum(4 * occupancy, 1.0)


def find_people(finder: keras.Model, source: Source) -> Outputs:
    """The likeliest heads: their (K, 3) `places`, and the (K,) beliefs that each is a `person` and shows a `face`."""
    centre, places, beliefs = survey(finder, source)
    person, hottest = tf.math.top_k(tf.maximum(beliefs[Heat.PERSON], beliefs[Heat.FACE]), _HOTTEST_CELLS)
    places, face = tf.gather(places, hottest, axis=1), tf.gather(beliefs[Heat.FACE], hottest)

    def closeness(places: tf.Tensor, reach: float) -> tf.Tensor:
        offsets = tf.square(places[:, :, None] - places[:, None, :])
        return tf.clip_by_value((reach - tf.sqrt(offsets[0] + offsets[1] + offsets[2])) / 20, 0, 1)

    same_head = closeness(places, _HEAD_RADIUS_MM)
    weights = same_head * (tf.square(person) + 1e-12)
    places = tf.matmul(places, weights / tf.reduce_sum(weights, 1, keepdims=True), transpose_b=True)
    hotter = np.tri(_HOTTEST_CELLS, k=-1, dtype=np.float32)
    is_peak = tf.nn.relu(1 - tf.reduce_sum(closeness(places, APART_MM + 20) * hotter, 1))
    person, chosen = tf.math.top_k(person * is_peak, MOST_PEOPLE)
    return {
        "places": tf.gather(tf.transpose(places), chosen) + centre,
        "person": person,
        "face": tf.gather(tf.reduce_max(same_head * face, 1) * is_peak, chosen),
    }


def nearest_place(people: Outputs) -> tf.Tensor:
    """The nearest likely person's, whether or not they show a face; with nobody likely, the likeliest."""
    likely = tf.cast(people["person"] >= _SURE_PERSON, tf.float32)
    nearness = people["places"][:, 2] - people["places"][0, 2] + 3 * ROOM.depth_mm
    return tf.gather(people["places"], tf.argmax(people["person"] + likely * nearness, output_type=tf.int32))


def examine(locator: keras.Model, source: Source, place: tf.Tensor) -> Candidate:
    sample = source.around(place)
    raster = rasterise(sample, place, HEAD)
    cells, whole = locator(network_input(raster)[None])
    return Candidate(place, sample, raster, tf.transpose(tf.reshape(cells, (-1, cells.shape[-1]))), whole[0])


def unwrap_at(locator: keras.Model, source: Source, place: tf.Tensor, template: face_map.Template) -> Outputs:
    """The face at a place. One that is far from the usual size is brought toward it, so that it fills the map.

    The others are left alone: the locator misjudges a real face's size by about 2%, which would blur identity.
    """
    candidate = examine(locator, source, place)
    log_size = tf.clip_by_value(LOG_SIZE_UNIT * candidate.whole[Whole.LOG_SIZE], *_LOG_SIZES)
    size = tf.exp(log_size - tf.clip_by_value(log_size, *_USUAL_LOG_SIZES))
    outputs = unwrap(candidate, template, size, _ICP_TOLERANCES_MM)
    return outputs | {"size": size, "person": tf.sigmoid(candidate.whole[Whole.PERSON])}


def unwrap(
    candidate: Candidate, template: face_map.Template, size: tf.Tensor | float, tolerances: tuple[float, ...]
) -> Outputs:
    """Register the candidate onto the mean face, and make its face map."""
    cells, raster = tf.unstack(candidate.cells), tf.reshape(candidate.raster, (4, -1))
    occupancy, surface = raster[0], raster[1:] / size
    even = np.arange(HEAD.rows * HEAD.columns, dtype=np.int32).reshape(HEAD.rows, -1)[::2, ::2].ravel()
    certainty = tf.exp(-2 * tf.clip_by_value(cells[Cell.LOG_ERROR], -6, 6))
    weights = tf.gather(occupancy, even) * tf.sigmoid(cells[Cell.BARE_FACE]) * certainty
    pose = fit_pose(tf.gather(surface, even, axis=1), candidate.cells[:3] * COORDINATE_UNIT_MM, weights)

    # The locator's map sits on the even cells, which is where resizing without half-pixel centres puts it.
    logits = tf.reshape(cells[Cell.BARE_FACE], (1, HEAD.rows // 2, HEAD.columns // 2, 1))
    enlarged = tf.raw_ops.ResizeBilinear(images=logits, size=(HEAD.rows, HEAD.columns))
    is_face = tf.sigmoid(tf.reshape(enlarged, (-1,)))
    bare = occupancy * is_face
    pose = refine_pose(pose, surface, bare, template, tolerances)

    points = candidate.sample.points - candidate.place[:, None]
    point_is_face = tf.gather(is_face, tf.cast(cells_in(HEAD, *tf.unstack(points)[:2])[0], tf.int32))
    image = face_map.face_map(pose.apply(points / size), candidate.sample.valid, point_is_face, template)

    nose_row, nose_column = face_map.NOSE_CELL
    nose_height = image[face_map.Channel.HEIGHT, nose_row, nose_column] * np.array([[0], [0], [1]], np.float32)
    rotation = tf.transpose(pose.rotation)
    return {
        "descriptor": tf.transpose(image, (1, 2, 0)),
        "pose": rotation,
        "nose_tip": size * tf.matmul(rotation, nose_height - pose.offset)[:, 0] + candidate.place,
        "place": size * tf.reduce_sum(surface * bare, 1) / (tf.reduce_sum(bare) + 1.0) + candidate.place,
        "confidence": tf.sigmoid(candidate.whole[Whole.FACE]),
        "quality": tf.reduce_sum(image[face_map.Channel.BARE_FACE]) / template.region.sum(),
    }
