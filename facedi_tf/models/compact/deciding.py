"""Whose face answers for a scan, and whether it can be used. The loops are the graph's, so one call is the answer."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from facedi_tf.bundles.refusals import FAINT, HEAD_MM, LIKELY, SOMEONE, SURE, SURELY_SOMEONE, Refusal
from facedi_tf.models.compact.face_map import CHANNELS, COLUMNS, ROWS
from facedi_tf.models.compact.finding import MOST_PEOPLE
from facedi_tf.models.compact.networks import Verdict
from facedi_tf.models.compact.sampling import DepthSource, Source
from facedi_tf.models.compact.tensors import part
from facedi_tf.models.signatures import Outputs

type Describe = Callable[[Source, tf.Tensor], Outputs]  # a place -> one judged pass over it

_MOST_COVERED = 0.28  # as a share of the face
_LEAST_QUALITY = 0.15
_ROUGHEST_MM = 2.2  # past this, noise makes strangers alike
_MOST_UNREAD_MM = 8.0
_SMALLEST, _LARGEST = 0.76, 1.27  # as `size`; no real head is beyond these
_FACE_PRIOR = -3.0  # a logit: a false face costs more than a miss
_WORTH_TWO_PASSES = 0.3  # as the finder's belief
_MOST_DRIFTS_MM = np.array([25, 10, np.inf], np.float32)  # of a face from the middle of each pass, before another

_SCALARS = ("size", "quality", "face", "person", "covered")
_SHAPES = {"descriptor": (ROWS, COLUMNS, CHANNELS), "pose": (3, 3), "nose_tip": (3,), "place": (3,)}
_NOBODY = {name: np.zeros(shape, np.float32) for name, shape in (_SHAPES | dict.fromkeys(_SCALARS, ())).items()}
_NOBODY["refusal"] = np.array(Refusal.NO_FACE, np.float32)


def judged(unwrapped: Outputs, verdict: tf.Tensor) -> Outputs:
    """With `refusal`, and `face`, the belief that it is one even if it is refused."""
    logits = tf.unstack(tf.reshape(verdict, (-1,)))
    covered = tf.sigmoid(logits[Verdict.COVERED])
    is_covered, is_too_near = covered > _MOST_COVERED, unwrapped["unread_mm"] > _MOST_UNREAD_MM
    # The verifier doubts a covered or holed face, which is refused anyway and should be told why.
    verified = tf.where(is_covered | is_too_near, 1.0, tf.sigmoid(logits[Verdict.FACE] + _FACE_PRIOR))
    face = unwrapped["confidence"] * verified
    faults = {
        Refusal.NO_FACE: ~(face >= 0.5),
        Refusal.WRONG_SIZE: (unwrapped["size"] < _SMALLEST) | (unwrapped["size"] > _LARGEST),
        Refusal.TOO_NEAR: is_too_near,
        Refusal.COVERED: is_covered,
        Refusal.CUT_OFF: unwrapped["quality"] < _LEAST_QUALITY,
        Refusal.NOISY: unwrapped["roughness"] > _ROUGHEST_MM,
    }
    refusal = tf.constant(float(Refusal.NONE))
    for cause, applies in reversed(faults.items()):  # the first that applies
        refusal = tf.where(applies, float(cause), refusal)
    outputs = unwrapped | {"face": face, "covered": covered, "refusal": refusal}
    return {name: outputs[name] for name in _NOBODY}


class Queue(NamedTuple):
    """The places to try, in order. Only the first `length` count."""

    places: tf.Tensor
    beliefs: tf.Tensor  # the finder's
    length: tf.Tensor

    @classmethod
    def nearest_first(cls, people: Outputs) -> Queue:
        places, beliefs = people["places"], people["person"]
        z = tf.reshape(part(places, 2, axis=1), (-1,))
        # In front of a likely head, even a faint sign of someone could be the person who ought to decide.
        farthest = tf.reduce_min(tf.where(beliefs >= LIKELY, z, np.inf))
        counts = (beliefs >= LIKELY) | ((beliefs >= FAINT) & (z > farthest + HEAD_MM))
        _, order = tf.math.top_k(tf.where(counts, z, -np.inf), MOST_PEOPLE)
        return cls(tf.gather(places, order), tf.gather(beliefs, order), tf.reduce_sum(tf.cast(counts, tf.int32)))

    @classmethod
    def of_one(cls, place: tf.Tensor) -> Queue:
        return cls(tf.reshape(place, (1, 3)), tf.zeros(1), tf.constant(1))


class _Progress(NamedTuple):
    goes_on: tf.Tensor
    rank: tf.Tensor  # in the queue
    passes: tf.Tensor  # at that place so far
    drifted_to: tf.Tensor  # the middle of what the last pass saw
    kept: Outputs
    has_met: tf.Tensor  # anyone, with or without a face
    met_at: tf.Tensor  # where the first of them is


def first_face(describe: Describe, source: Source, queue: Queue) -> Outputs:
    """The first person in the queue decides: one who hides their face is never answered with the next.

    A frame's first pass, often its only one, comes before the loop, whose passes leave out stray returns.
    """
    nowhere, step = np.zeros(3, np.float32), partial(_next_pass, partial(describe, source.despeckled()), queue)
    start = tf.nest.map_structure(tf.constant, _Progress(True, -1, 0, nowhere, _NOBODY, False, nowhere))

    def finished(progress: _Progress) -> _Progress:
        return tf.while_loop(lambda each: each.goes_on, lambda each: [step(each)], [progress])[0]

    if isinstance(source, DepthSource):
        first = _next_pass(partial(describe, source), queue, start)
        end = tf.cond(first.goes_on, lambda: finished(first), lambda: first)
    else:
        end = finished(start)
    seen, is_anyone = end.kept, end.has_met & (queue.length > 0)
    is_behind = _shows_face(seen) & (tf.reduce_sum(tf.square(seen["place"] - end.met_at)) > HEAD_MM**2)
    refusal = tf.where(is_anyone, tf.where(is_behind, float(Refusal.HIDDEN), seen["refusal"]), float(Refusal.NO_FACE))
    looked_at = tf.gather(queue.places, end.rank)
    return seen | {"refusal": refusal, "person": tf.cast(is_anyone, tf.float32), "looked_at": looked_at}


def _next_pass(describe: Callable[[tf.Tensor], Outputs], queue: Queue, before: _Progress) -> _Progress:
    """The finder can miss the middle of a profile, so a pass that was off centre, or in doubt, says where to repeat it.

    Each pass is one more chance to be fooled, so a repeat counts only if it is sure.
    """
    is_first = tf.equal(before.passes, 0)
    rank = before.rank + tf.cast(is_first, tf.int32)
    place, belief = tf.where(is_first, tf.gather(queue.places, rank), before.drifted_to), tf.gather(queue.beliefs, rank)
    seen = describe(place)
    counts = is_first | (seen["face"] >= SURE)
    kept = {name: tf.where(counts, seen[name], before.kept[name]) for name in seen}

    drift = tf.sqrt(tf.reduce_sum(part(tf.square(seen["place"] - place), 0, 2)))
    in_doubt = is_first & ((seen["person"] >= SOMEONE) | (belief >= _WORTH_TWO_PASSES)) & (seen["quality"] > 0)
    repeats = tf.where(_shows_face(seen), drift > tf.gather(_MOST_DRIFTS_MM, before.passes), in_doubt)
    is_someone = _shows_face(kept) | (kept["person"] >= SOMEONE) | (belief >= SURELY_SOMEONE)
    return _Progress(
        goes_on=repeats | (~_shows_face(kept) & (rank + 1 < queue.length)),
        rank=rank,
        passes=tf.where(repeats, before.passes + 1, 0),
        drifted_to=seen["place"],
        kept=kept,
        has_met=before.has_met | (is_someone & ~repeats),
        met_at=tf.where(before.has_met, before.met_at, kept["place"]),
    )


def _shows_face(seen: Outputs) -> tf.Tensor:
    return tf.not_equal(seen["refusal"], float(Refusal.NO_FACE))
