"""Asking a compact graph who is in a scan, taking its units and axes as they are."""

from typing import NamedTuple

import numpy as np

from facedi_tf.bundles.lite import Arrays, Graph
from facedi_tf.recognition.face import Face
from facedi_tf.scans import Scan

LEAST_CONFIDENCE = 0.5
SURE_CONFIDENCE = 0.9  # asked of every second try
LEAST_QUALITY = 0.15
_FAINTEST, _WORTH_A_LOOK, _WORTH_TWO_LOOKS = 0.004, 0.1, 0.3  # of the finder's beliefs
_SURELY_SOMEONE = 0.75  # the finder's belief that stands even if a closer look sees nobody
_PERHAPS_SOMEONE = 0.25  # the locator's belief; doubt is enough to withhold the name of the person behind
_HEAD_MM = 170
_MOST_DRIFT_MM, _SETTLED_MM = 25, 10


class Sighting(NamedTuple):
    """A closer look at one place. `face` means nothing unless `is_face`."""

    face: Face
    someone: bool = False  # a person, though perhaps with no face in view
    masked: bool = False
    noisy: bool = False

    @property
    def is_face(self) -> bool:
        face = self.face
        return (
            face.confidence >= LEAST_CONFIDENCE
            and face.quality >= LEAST_QUALITY
            and bool(np.isfinite(face.embedding).all())
        )

    @property
    def is_person(self) -> bool:
        return self.someone or self.masked or self.noisy or self.is_face


class Sight:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def face_belief(self, scan: Scan) -> float:
        """The cheapest belief that an upright face is there."""
        return float(self._find(scan)["face"].max())

    def look(self, scan: Scan, expecting: bool = True) -> list[Sighting]:
        """Nearest first. `expecting` a face makes that case quicker, and an empty view slower."""
        places, beliefs, seen = self._first_look(scan, expecting)
        sightings = [
            self._settled(seen.get(index) or self.look_at(scan, places[index]), places[index], belief)
            for index, belief in enumerate(beliefs.tolist())
            if belief >= _WORTH_A_LOOK
        ]
        # In front of a face, even a faint sign of someone could be the person who ought to decide.
        nearest = max((each.face.place[2] for each in sightings if each.is_face), default=np.inf)
        faint = (beliefs >= _FAINTEST) & (beliefs < _WORTH_A_LOOK) & (places[:, 2] > nearest + _HEAD_MM)
        sightings += [self.look_at(scan, place) for place in places[faint]]
        return sorted(_one_for_each_head(sightings), key=lambda sighting: -sighting.face.place[2])

    def look_at(self, scan: Scan, place: np.ndarray) -> Sighting:
        kind, inputs = _inputs(scan)
        return _sighting(scan, self._graph(f"embed_{kind}_at", place=place, **inputs))

    def _first_look(self, scan: Scan, expecting: bool) -> tuple[np.ndarray, np.ndarray, dict[int, Sighting]]:
        """Places, the belief that someone is at each, and by their index any sightings that came with them."""
        kind, inputs = _inputs(scan)
        if expecting and kind == "depth" and not inputs.pop("distortion").any():
            outputs = self._graph("embed_depth", **inputs)  # one pass keeps the frame in the processor's cache
            index = int(np.abs(outputs["places"] - outputs["looked_at"]).sum(1).argmin())
            return outputs["places"], outputs["people"], {index: _sighting(scan, outputs)}
        people = self._find(scan)
        return people["places"], people["person"], {}

    def _settled(self, sighting: Sighting, place: np.ndarray, belief: float) -> Sighting:
        """The finder can miss the middle of a profile, and a first look then says where to take a second."""
        scan, is_likely = sighting.face.scan, sighting.someone or belief >= _WORTH_TWO_LOOKS
        in_doubt = is_likely and not sighting.is_face and not sighting.masked and sighting.face.quality > 0
        if in_doubt or (sighting.is_face and has_drifted(sighting.face, place)):
            again = self.look_at(scan, sighting.face.place)
            if again.is_face and has_drifted(again.face, sighting.face.place, _SETTLED_MM):
                again = self.look_at(scan, again.face.place)
            sighting = again if again.is_face and again.face.confidence >= SURE_CONFIDENCE else sighting
        return sighting._replace(someone=True) if belief >= _SURELY_SOMEONE else sighting

    def _find(self, scan: Scan) -> Arrays:
        kind, inputs = _inputs(scan)
        return self._graph(f"find_{kind}", **inputs)


def has_drifted(face: Face, place: np.ndarray, most_mm: float = _MOST_DRIFT_MM) -> bool:
    """Whether a look at `place` was too far off the face to see all of it."""
    return bool(np.linalg.norm((face.place - place)[:2]) > most_mm)


def _inputs(scan: Scan) -> tuple[str, Arrays]:
    if scan.depth is None or scan.camera is None:
        return "points", {"points": scan.points}
    return "depth", {"depth": scan.depth, "intrinsics": scan.camera.intrinsics, "distortion": scan.camera.coefficients}


def _sighting(scan: Scan, outputs: Arrays) -> Sighting:
    someone = float(outputs["person"]) >= _PERHAPS_SOMEONE
    return Sighting(_face(scan, outputs), someone, float(outputs["masked"]) >= 0.5, float(outputs["noisy"]) >= 0.5)


def _face(scan: Scan, outputs: Arrays) -> Face:
    return Face(
        scan,
        outputs["embedding"],
        outputs["pose"],
        outputs["nose_tip"],
        float(outputs["confidence"]),
        float(outputs["quality"]),
        outputs["descriptor"],
        size=float(outputs["size"]),
        middle=outputs["place"],
    )


def _one_for_each_head(sightings: list[Sighting]) -> list[Sighting]:
    """The finder may mark a face and its own hair, and both looks then drift to the same head."""
    kept: list[Sighting] = []
    for sighting in sorted(sightings, key=lambda each: (not each.is_face, -each.face.confidence * each.face.quality)):
        reach = _HEAD_MM * (0.6 if sighting.is_face else 1)
        if all(np.linalg.norm(sighting.face.place - other.face.place) > reach for other in kept):
            kept.append(sighting)
    return kept
