"""Working out a scan's units and axes, by asking the graph which of them shows a face."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.runners.sight import LEAST_CONFIDENCE, SURE_CONFIDENCE, Sight, Sighting
from facedi_tf.scans import Scan
from facedi_tf.scans.cleaning import despeckled, has_no_far_side, thinned

_FAINT, _PROMISING = 0.1, 0.7  # the finder's beliefs in an upright face
_FRONTAL_DEGREES = 45
_WHOLE_QUALITY = 0.7  # with this much of a frontal face in view, no other guess will be better
_FINDER_POINTS = 12_544

# The 24 ways to relabel axes without mirroring. The first four keep z.
_TURNS = sorted(
    (
        matrix
        for order in itertools.permutations(range(3))
        for signs in itertools.product((1, -1), repeat=3)
        if np.linalg.det(matrix := np.diag(np.array(signs, np.float32))[list(order)]) > 0
    ),
    key=lambda matrix: (-matrix[2, 2], -matrix[1, 1]),
)


class Reading(NamedTuple):
    """One way to take a scan's axes and units."""

    turns: int = 0  # an index into the 24; 0 leaves the axes as they are
    unit_mm: float | None = None  # not a ratio, since the guess for a frame of floats changes as someone comes nearer

    def of(self, scan: Scan) -> Scan:
        """A depth frame stays one, so that it gives the same result as if it had been saved upright."""
        unit_mm = self.unit_mm if self.unit_mm and self.unit_mm in _units(scan)[1:] else scan.unit_mm
        if not self.turns and unit_mm == scan.unit_mm:
            return scan
        change = np.float32(unit_mm / scan.unit_mm) * _TURNS[self.turns]
        if scan.depth is None:
            cloud = scan.points @ np.ascontiguousarray(change.T)
            in_view = scan.seen_from_origin and change[2, 2] > 0
            changed = replace(scan, cloud=cloud, axes_known=True, seen_from_origin=in_view)
        else:
            turned = scan.turned_left(round(np.arctan2(change[1, 0], change[0, 0]) / (np.pi / 2)))
            changed = replace(turned, depth=np.multiply(change[2, 2], np.asarray(turned.depth), order="C"))
        landmark = None if scan.nose_tip is None else change @ scan.nose_tip
        return replace(changed, nose_tip=landmark, unit_mm=unit_mm, other_scales=())


def readings(scan: Scan) -> list[Reading]:
    """The scan as it was given, then every other unit and orientation. Even a camera's frame may lie sideways."""
    turns = [0, 1, 2, 3]
    if not scan.axes_known:  # a scan is most often thinnest along the line of sight
        spread = thinned(scan.points, 2000).std(0)
        turns = [0, *sorted(range(1, len(_TURNS)), key=lambda index: np.abs(_TURNS[index][2]) @ spread)]
    return [Reading(turn, unit) for unit in _units(scan) for turn in turns]


def search(sight: Sight, scan: Scan) -> tuple[Reading, list[Sighting]]:
    """Who is in the scan, in the units and axes that show a face best; as they were given, if none does."""
    chosen = Reading(0, _units(scan)[0]), sight.look(scan)
    best = _best_face(chosen[1], LEAST_CONFIDENCE)
    if best and _settles_it(best, scan):
        return chosen

    others = [] if any(sighting.masked for sighting in chosen[1]) else readings(scan)[1:]
    least = _least_confidence(len(others) + 1)
    for reading, guess in _promising(sight, scan, others):
        sightings = sight.look(guess)
        face = _best_face(sightings, least)
        if face and (best is None or _merit(face) > _merit(best)):
            chosen, best = (reading, sightings), face
            if is_sure(face) and face.angle < _FRONTAL_DEGREES and face.quality > _WHOLE_QUALITY:
                break
        elif best is None and any(sighting.masked for sighting in sightings):
            chosen = reading, [sighting for sighting in sightings if not sighting.is_face]
    return chosen


def is_sure(face: Face) -> bool:
    """Surely a face, and nearer upright than sideways."""
    return face.confidence >= SURE_CONFIDENCE and bool(face.pose[1, 1] > abs(face.pose[0, 1]))


def _units(scan: Scan) -> list[float]:
    return [round(scan.unit_mm * scale, 6) for scale in (1, *scan.other_scales)]


def _least_confidence(guesses: int) -> float:
    """Each guess is one more chance to be fooled, so it must have that many times the odds."""
    odds = guesses * LEAST_CONFIDENCE / (1 - LEAST_CONFIDENCE)
    return max(odds / (1 + odds), SURE_CONFIDENCE)


def _best_face(sightings: list[Sighting], least_confidence: float) -> Face | None:
    faces = (each.face for each in sightings if each.is_face and each.face.confidence >= least_confidence)
    return max(faces, key=_merit, default=None)


def _merit(face: Face) -> float:
    """A whole head shows a face from several sides; the best is from the front and upright."""
    return face.confidence * face.quality * (4 + np.trace(face.pose))


def _settles_it(face: Face, scan: Scan) -> bool:
    """In a camera's cloud, a profile is a turned head and not other axes."""
    is_front = scan.axes_known or face.angle < _FRONTAL_DEGREES
    return is_sure(face) and (is_front or (scan.seen_from_origin and has_no_far_side(scan, face.place)))


def _promising(sight: Sight, scan: Scan, guesses: list[Reading]) -> Iterator[tuple[Reading, Scan]]:
    """Those in which the finder alone sees an upright face, the faint ones last; then the despeckled scan."""
    sample = scan if scan.depth is not None else replace(scan, cloud=thinned(scan.points, _FINDER_POINTS))
    faint = []
    for reading in guesses:
        if (belief := sight.face_belief(reading.of(sample))) >= _PROMISING:
            yield reading, reading.of(scan)
        elif belief >= _FAINT:
            faint.append(reading)
    yield from ((reading, reading.of(scan)) for reading in faint)
    yield Reading(0, _units(scan)[0]), despeckled(scan)
