"""Asking a compact graph who is in a scan, taking its units and axes as they are."""

from typing import NamedTuple

import numpy as np

from facedi_tf.bundles.lite import Arrays, Graph
from facedi_tf.bundles.refusals import FAINT, HEAD_MM, LIKELY, SURELY_SOMEONE, Refusal
from facedi_tf.recognition.face import Face
from facedi_tf.scans import Scan

_TWO_FACES_MM = 100  # the least between the middles of two people's faces


class Sighting(NamedTuple):
    """The graph's answer. `face` has an embedding only if it `is_usable`, and means nothing unless it `shows_face`."""

    face: Face
    outputs: Arrays

    @property
    def refusal(self) -> Refusal:
        return Refusal(int(self.outputs["refusal"]))

    @property
    def is_usable(self) -> bool:
        return self.refusal == Refusal.NONE

    @property
    def shows_face(self) -> bool:
        return self.refusal != Refusal.NO_FACE


class Sight:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def find(self, scan: Scan) -> Arrays:
        """The finder alone, which is far cheaper than a sighting."""
        kind, inputs = _inputs(scan)
        return self._graph(f"find_{kind}", **inputs)

    def may_show_face(self, scan: Scan) -> bool:
        """Quick to say no: unlike `nearest`, it does not ask who stands in front of a face that is not there."""
        found = self.find(scan)
        likely = found["places"][found["person"] >= LIKELY]
        return found["face"].max() >= LIKELY or any(self.at(scan, place).shows_face for place in likely)

    def nearest(self, scan: Scan) -> Sighting:
        kind, inputs = _inputs(scan)
        if scan.camera is not None and scan.camera.distortion:
            kind = "lens_depth"
        else:
            inputs.pop("distortion", None)
        return _sighting(scan, self._graph(f"embed_{kind}", **inputs))

    def at(self, scan: Scan, place: np.ndarray) -> Sighting:
        kind, inputs = _inputs(scan)
        return _sighting(scan, self._graph(f"embed_{kind}_at", place=place, **inputs))

    def everyone(self, nearest: Sighting) -> list[Sighting]:
        """All the people in the scan that `nearest` is of, whether or not they show a face. Nearest first."""
        outputs, is_hidden = nearest.outputs, nearest.refusal == Refusal.HIDDEN
        if not nearest.shows_face:
            return []
        people = [] if is_hidden else [nearest]
        for place, belief in zip(outputs["places"], outputs["people"], strict=True):
            if belief >= FAINT if is_hidden else belief >= LIKELY and (place != outputs["looked_at"]).any():
                seen = self.at(nearest.face.scan, place)
                people += [seen] if seen.outputs["person"] or belief >= SURELY_SOMEONE else []
        return sorted(_one_for_each_head(people, nearest), key=lambda each: -each.face.place[2])


def _inputs(scan: Scan) -> tuple[str, Arrays]:
    if scan.depth is None or scan.camera is None:
        return "points", {"points": scan.points}
    return "depth", {"depth": scan.depth, "intrinsics": scan.camera.intrinsics, "distortion": scan.camera.coefficients}


def _sighting(scan: Scan, outputs: Arrays) -> Sighting:
    face = Face(
        scan,
        outputs["embedding"],
        outputs["pose"],
        outputs["nose_tip"],
        float(outputs["face"]),
        float(outputs["quality"]),
        outputs["descriptor"],
        size=float(outputs["size"]),
        middle=outputs["place"],
    )
    return Sighting(face, outputs)


def _one_for_each_head(people: list[Sighting], nearest: Sighting) -> list[Sighting]:
    """The finder may mark a face and its own hair, and both sightings then drift to the same head."""
    kept: list[Sighting] = []
    for seen in sorted(people, key=lambda each: (each is not nearest, -each.face.confidence * each.face.quality)):
        reach = _TWO_FACES_MM if seen.is_usable else HEAD_MM
        if all(np.linalg.norm(seen.face.place - other.face.place) > reach for other in kept):
            kept.append(seen)
    return kept
