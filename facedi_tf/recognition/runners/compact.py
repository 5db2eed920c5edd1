"""Running a compact bundle, whose graph finds the face itself. The nearest person decides."""

from dataclasses import replace

import numpy as np

from facedi_tf.bundles.lite import Graph
from facedi_tf.bundles.refusals import Refusal
from facedi_tf.errors import Code, ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.runners.search import search, shows_face_at_another_size
from facedi_tf.recognition.runners.sight import Sight, Sighting
from facedi_tf.scans import Scan, disparity
from facedi_tf.scans.readings import Reading
from facedi_tf.scans.surfaces import as_scanned

_NEIGHBOUR_MM = 700  # someone who stands farther behind a face than this is only in the background
_USUAL_DEPTHS_MM, _USUAL_SIZES_MM = (150, 8000), (80, 30_000)
_CAUSES: dict[Refusal, tuple[Code, str]] = {
    Refusal.COVERED: ("covered", "the face is covered; look at the camera, with no mask, goggles or hair over it"),
    Refusal.TOO_NEAR: ("too_near", "the nose is nearer than the camera can read; move back"),
    Refusal.NOISY: ("too_far", "the scan is too noisy to tell people apart; come closer"),
    Refusal.CUT_OFF: ("covered", "too little of the face is in view"),
    Refusal.HIDDEN: ("covered", "the nearest person's face is covered or turned away"),
    Refusal.WRONG_SIZE: ("no_face", "a face shows only at an unlikely size, so the intrinsics or units look wrong"),
}


class CompactRunner:
    finds_pose = True

    def __init__(self, graph: Graph) -> None:
        self._sight = Sight(graph)

    def analyse(self, scan: Scan) -> Face:
        nearest = self._usable(scan)
        return self._finished(nearest, self._sight.everyone(nearest))

    def embed(self, scan: Scan) -> np.ndarray:
        return self._finished(self._usable(scan), []).embedding

    def faces(self, scan: Scan, searching: bool) -> list[Face]:
        if not searching and not self._sight.may_show_face(scan):  # most of a door's frames are empty
            return []
        everyone = self._sight.everyone(search(self._sight, scan)[1] if searching else self._sight.nearest(scan))
        return [self._finished(seen, everyone) for seen in everyone if seen.is_usable]

    def follow(self, scan: Scan, face: Face) -> Face | None:
        return seen.face if (seen := self._sight.at(scan, face.place)).is_usable else None

    def best_reading(self, scan: Scan) -> Reading:
        return search(self._sight, scan)[0]

    def _usable(self, scan: Scan) -> Sighting:
        _, nearest = search(self._sight, scan)
        if nearest.is_usable:
            return nearest
        if not nearest.shows_face and not shows_face_at_another_size(self._sight, scan):
            raise ScanError(f"no face found{_advice(scan, bool(nearest.outputs['person']))}", scan.source, "no_face")
        code, cause = _CAUSES[nearest.refusal if nearest.shows_face else Refusal.WRONG_SIZE]
        raise ScanError(cause, scan.source, code)

    def _finished(self, seen: Sighting, everyone: list[Sighting]) -> Face:
        face = seen.face
        neighbours = sum(other.face.place[2] > face.place[2] - _NEIGHBOUR_MM for other in everyone if other is not seen)
        outer = as_scanned(face.scan, face.pose, face.nose_tip)
        if outer is not face.scan and (again := self._sight.at(outer, face.place)).is_usable:
            face = again.face
        return replace(face, neighbours=int(neighbours)) if neighbours else face


def _advice(scan: Scan, someone: bool) -> str:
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
