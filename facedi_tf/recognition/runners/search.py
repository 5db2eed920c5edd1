"""Working out a scan's units and axes, by asking the graph which of them shows a face."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facedi_tf.bundles.refusals import LIKELY, SURE, Refusal
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.runners.sight import Sight, Sighting
from facedi_tf.scans import Scan
from facedi_tf.scans.cleaning import despeckled, has_no_far_side, thinned
from facedi_tf.scans.readings import Reading, as_given, misread, readings

_PROMISING = 0.7  # as the finder's belief in an upright face
_FRONTAL_DEGREES = 45
_WHOLE_QUALITY = 0.65  # with this much of a frontal face in view, no other guess will be better
_FINDER_POINTS = 12_544


def search(sight: Sight, scan: Scan) -> tuple[Reading, Sighting]:
    """The nearest person, in the units and axes that show a face best; as they were given, if none does."""
    given, guesses = as_given(scan), readings(scan)
    first = dict.fromkeys([next(guesses), given])
    for reading in first:
        best = reading, sight.nearest(reading.of(scan))
        if _settles_it(best[1], scan):
            return best

    others = [reading for reading in guesses if reading not in first]
    chances = len(first) + len(others)  # each is one more to be fooled, so a guess must have that many times the odds
    least = max(chances / (chances + 1), SURE)
    for reading in _promising(sight, scan, others):
        seen = sight.nearest(reading.of(scan))
        if seen.face.confidence >= least and _merit(seen) > _merit(best[1]):
            best, face = (reading, seen), seen.face
            if is_sure(face) and face.angle < _FRONTAL_DEGREES and face.quality > _WHOLE_QUALITY and face.size == 1:
                break
    if not best[1].shows_face and (seen := sight.nearest(despeckled(scan))).face.confidence >= least:
        return given, seen
    return best


def shows_face_at_another_size(sight: Sight, scan: Scan) -> bool:
    """Whether a face appears once the focal length or the unit is taken to be wrong."""
    guesses = (guess for guess in misread(_for_the_finder(scan)) if sight.find(guess)["face"].max() >= LIKELY)
    return any(seen.shows_face and is_sure(seen.face) for seen in map(sight.nearest, guesses))


def is_sure(face: Face) -> bool:
    """Surely a face, and nearer upright than sideways."""
    return face.confidence >= SURE and bool(face.pose[1, 1] > abs(face.pose[0, 1]))


def _merit(seen: Sighting) -> float:
    """A whole head shows a face from several sides and at several sizes; the best is frontal, upright and usual."""
    face = seen.face
    usualness = min(face.size, 1 / face.size) ** 4 if seen.shows_face else 0
    # Or a view from the side, in which someone behind a covered face is nearest, would win.
    in_view = _WHOLE_QUALITY if seen.refusal == Refusal.COVERED else face.quality
    return face.confidence * in_view * (4 + np.trace(face.pose)) * usualness


def _settles_it(seen: Sighting, scan: Scan) -> bool:
    """In a camera's cloud, a profile is a turned head and not other axes."""
    if seen.refusal in (Refusal.NO_FACE, Refusal.WRONG_SIZE) or not is_sure(face := seen.face):
        return False
    is_front = scan.axes_known or face.angle < _FRONTAL_DEGREES
    return is_front or (scan.seen_from_origin and has_no_far_side(scan, face.place))


def _promising(sight: Sight, scan: Scan, guesses: list[Reading]) -> Iterator[Reading]:
    """Those in which the finder alone sees an upright face, the faint ones last."""
    sample, faint = _for_the_finder(scan), []
    for reading in guesses:
        if (belief := sight.find(reading.of(sample))["face"].max()) >= _PROMISING:
            yield reading
        elif belief >= LIKELY:
            faint.append(reading)
    yield from faint


def _for_the_finder(scan: Scan) -> Scan:
    return scan if scan.depth is not None else replace(scan, cloud=thinned(scan.points, _FINDER_POINTS))
