"""Running a compact bundle, whose graph finds the face itself. The nearest person decides."""

from dataclasses import replace

import numpy as np

from facedi_tf.bundles.lite import Graph
from facedi_tf.errors import ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.runners.search import Reading, search
from facedi_tf.recognition.runners.sight import LEAST_CONFIDENCE, Sight, Sighting, has_drifted
from facedi_tf.scans import Scan, disparity
from facedi_tf.scans.surfaces import as_scanned

_NEIGHBOUR_MM = 700  # someone who stands farther behind a face than this is only in the background
_USUAL_DEPTHS_MM, _USUAL_SIZES_MM = (150, 8000), (80, 30_000)


class CompactRunner:
    finds_pose = True

    def __init__(self, graph: Graph) -> None:
        self._sight = Sight(graph)

    def analyse(self, scan: Scan) -> Face:
        _, sightings = search(self._sight, scan)
        return self._finished(_nearest_face(sightings, scan), sightings)

    def embed(self, scan: Scan) -> np.ndarray:
        return self.analyse(scan).embedding

    def faces(self, scan: Scan, searching: bool) -> list[Face]:
        sightings = search(self._sight, scan)[1] if searching else self._sight.look(scan, expecting=False)
        return [self._finished(sighting.face, sightings) for sighting in sightings if sighting.is_face]

    def best_reading(self, scan: Scan) -> Reading:
        return search(self._sight, scan)[0]

    def follow(self, scan: Scan, face: Face) -> Face | None:
        sighting = self._sight.look_at(scan, face.place)
        if sighting.is_person and has_drifted(sighting.face, face.place):
            sighting = self._sight.look_at(scan, sighting.face.place)
        return sighting.face if sighting.is_face else None

    def _finished(self, face: Face, everyone: list[Sighting]) -> Face:
        others = (each.face for each in everyone if each.is_person and each.face is not face)
        neighbours = sum(other.place[2] > face.place[2] - _NEIGHBOUR_MM for other in others)
        outer = as_scanned(face.scan, face.pose, face.nose_tip)
        if outer is not face.scan and (again := self._sight.look_at(outer, face.place)).is_face:
            face = again.face
        return replace(face, neighbours=int(neighbours)) if neighbours else face


def _nearest_face(sightings: list[Sighting], scan: Scan) -> Face:
    """Someone who hides their face is refused, and never answered with the person behind them."""
    people = [sighting for sighting in sightings if sighting.is_person]
    if people and people[0].is_face:
        return people[0].face
    if people and people[0].masked:
        raise ScanError("the face is covered; take off any mask, scarf or veil", scan.source, "covered")
    if people and people[0].noisy:
        raise ScanError("the scan is too noisy to tell people apart; come closer", scan.source, "too_far")
    if any(person.is_face for person in people):
        raise ScanError("the nearest person's face is covered or turned away", scan.source, "covered")
    for face in (sighting.face for sighting in sightings if sighting.face.confidence >= LEAST_CONFIDENCE):
        raise ScanError(f"too little of the face is in view ({face.quality:.0%})", scan.source, "covered")
    raise ScanError(f"no face found{_likely_cause(scan, bool(people))}", scan.source, "no_face")


def _likely_cause(scan: Scan, someone: bool) -> str:
    """Advice only where something looks wrong: an empty room is no fault of the camera's."""
    if scan.depth is not None:
        readings = scan.depth[scan.depth > 0][::7]
        if disparity.looks_like_disparity(scan.depth):
            return f"; it looks like a disparity image, so {disparity.ADVICE}"
        if len(readings) and not _USUAL_DEPTHS_MM[0] < (distance := np.median(readings)) < _USUAL_DEPTHS_MM[1]:
            return f" in a scene {distance:.0f} mm away; if that is wrong, check the camera's depth_scale"
    elif not _USUAL_SIZES_MM[0] < (size := np.ptp(scan.points, axis=0).max()) < _USUAL_SIZES_MM[1]:
        return f" in a scan {size:.0f} mm across; if that is wrong, check the units"
    return "; if someone is there, they must show their face to the camera" * someone
