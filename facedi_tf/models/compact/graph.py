"""Raw scan -> embedding. Training, the SavedModel and the TFLite file all run this code."""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from facedi_tf.models.compact import face_map
from facedi_tf.models.compact.networks import COORDINATE_UNIT_MM
from facedi_tf.models.compact.rasters import HEAD, ROOM, cells_in, rasterise, room_centre
from facedi_tf.models.compact.registration import fit_pose, refine_pose
from facedi_tf.models.compact.sampling import Sample, Source

Outputs = dict[str, tf.Tensor]


class Candidate(NamedTuple):
    """A place that may hold a face, and what the locator made of it."""

    centre: tf.Tensor
    sample: Sample
    raster: tf.Tensor
    dense: tf.Tensor
    confidence: tf.Tensor


def network_input(raster: tf.Tensor) -> tf.Tensor:
    occupancy, _, _, z, *_ = tf.unstack(raster)
    return tf.stack([occupancy, z])


def propose(finder: keras.Model, source: Source) -> tuple[tf.Tensor, tf.Tensor]:
    """Two places to look: the likeliest, and the nearest other that is likely too."""
    sample = source.overview()
    centre = room_centre(sample)
    raster = rasterise(sample, centre, ROOM)
    pooled = tf.nn.avg_pool2d(tf.transpose(raster, (1, 2, 0))[None], 2, 2, "VALID")
    pooled = tf.transpose(tf.reshape(pooled, (-1, 4)))
    places = pooled[1:] / (pooled[0] + 1e-9)
    belief = tf.sigmoid(tf.reshape(finder(network_input(raster)[None]), (-1,))) * tf.minimum(4 * pooled[0], 1.0)

    def distance_from(place: tf.Tensor) -> tf.Tensor:
        offsets = tf.square(places - place[:, None])
        return tf.sqrt(offsets[0] + offsets[1] + offsets[2])

    def peak(score: tf.Tensor) -> tf.Tensor:
        place = tf.gather(places, tf.argmax(score, output_type=tf.int32), axis=1)
        for _ in range(2):
            weight = (tf.square(belief) + 1e-12) * tf.clip_by_value((90 - distance_from(place)) / 20, 0, 1)
            place = tf.reduce_sum(places * weight, 1) / tf.reduce_sum(weight)
        return place

    first = peak(belief)
    others = belief * tf.clip_by_value(distance_from(first) - 130, 0, 1)
    likely = tf.clip_by_value((others - 0.25) * 1e3, 0, 1)
    return first + centre, peak(others + likely * (places[2] + 2 * ROOM.depth_mm)) + centre


def examine(locator: keras.Model, source: Source, centre: tf.Tensor) -> Candidate:
    sample = source.around(centre)
    raster = rasterise(sample, centre, HEAD)
    dense, logit = locator(network_input(raster)[None])
    return Candidate(centre, sample, raster, tf.transpose(tf.reshape(dense, (-1, 5))), tf.sigmoid(logit[0, 0]))


def nearest_face(first: Candidate, second: Candidate) -> Candidate:
    both = tf.minimum(first.confidence, second.confidence) > 0.9
    nearer = second.centre[2] > first.centre[2]
    # Two looks at one head are not two faces, and the finder's first choice is better centred.
    apart = tf.reduce_sum(tf.square(second.centre - first.centre)) > 130.0**2
    switch = tf.cast(tf.where(both, nearer & apart, second.confidence > first.confidence), tf.float32)
    return tf.nest.map_structure(lambda a, b: a * (1 - switch) + b * switch, first, second)


def describe(candidate: Candidate, template: face_map.Template) -> Outputs:
    """Register the candidate onto the mean face and unwrap it."""
    dense, fine = candidate.dense, tf.reshape(candidate.raster, (4, -1))
    even_cells = np.arange(HEAD.rows * HEAD.columns, dtype=np.int32).reshape(HEAD.rows, -1)[::2, ::2].ravel()
    coarse = tf.gather(fine, even_cells, axis=1)
    certainty = tf.exp(-2 * tf.clip_by_value(dense[3], -6, 6))
    pose = fit_pose(coarse[1:], dense[:3] * COORDINATE_UNIT_MM, coarse[0] * tf.sigmoid(dense[4]) * certainty)

    # The dense map sits on the even cells, which is where resizing without half-pixel centres puts it.
    logits = tf.reshape(dense[4], (1, HEAD.rows // 2, HEAD.columns // 2, 1))
    enlarged = tf.raw_ops.ResizeBilinear(images=logits, size=(HEAD.rows, HEAD.columns))
    is_face = tf.sigmoid(tf.reshape(enlarged, (-1,)))
    pose = refine_pose(pose, fine[1:], fine[0] * is_face, template)

    points = candidate.sample.points - candidate.centre[:, None]
    point_is_face = tf.gather(is_face, tf.cast(cells_in(HEAD, *tf.unstack(points)[:2])[0], tf.int32))
    image = face_map.face_map(pose.apply(points), candidate.sample.valid, point_is_face, template)

    nose_height = image[0, *face_map.NOSE_CELL] * np.array([[0], [0], [1]], np.float32)
    rotation = tf.transpose(pose.rotation)
    return {
        "descriptor": tf.transpose(image, (1, 2, 0)),
        "pose": rotation,
        "nose_tip": tf.matmul(rotation, nose_height - pose.offset)[:, 0] + candidate.centre,
        "confidence": candidate.confidence,
        "quality": tf.reduce_sum(image[2]) / template.region.sum(),
    }


def find(finder: keras.Model, locator: keras.Model, source: Source, template: face_map.Template) -> Outputs:
    """The nearest face in a scan, registered and unwrapped."""
    return describe(nearest_face(*(examine(locator, source, centre) for centre in propose(finder, source))), template)
