"""Working out, once, which way up a camera is mounted and what its depth is measured in."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.recognizer import Recognizer
from facedi_tf.scans import Scan

_SURE_CONFIDENCE = 0.9  # asked of every face until the mounting is known, since each guess is a chance to be fooled
_FACES_TO_SETTLE = 1.2  # a frontal face counts for the share of it that is in view, and a turned one for less
_QUARTER_TURNS = (0, 1, 3, 2)  # likeliest first


class Reading(NamedTuple):
    """One way to take a camera's frames."""

    turns: int = 0
    unit_mm: float = 1.0  # it counts only for frames of floats, whose own guess can change as someone comes nearer

    def of(self, scan: Scan) -> Scan:
        if self.unit_mm in _units(scan)[1:]:
            scale = np.float32(self.unit_mm / scan.unit_mm)
            depth, cloud = (None if values is None else values * scale for values in (scan.depth, scan.cloud))
            scan = replace(scan, depth=depth, cloud=cloud)
        return scan.turned_left(self.turns)


class Mounting:
    def __init__(self, recognizer: Recognizer) -> None:
        self.reading = Reading()
        self._recognizer = recognizer
        self._size: tuple[int, ...] | None = None
        self._support = 0.0
        self._guesses = 0

    @property
    def is_known(self) -> bool:
        return self._support >= _FACES_TO_SETTLE

    def upright(self, scan: Scan) -> Scan:
        if (size := None if scan.depth is None else scan.depth.shape) != self._size:  # another camera
            self._size, self._support = size, 0.0
        return self.reading.of(scan)

    def faces(self, scan: Scan, upright: Scan, expected: bool) -> list[Face]:
        """Every face in a frame. If they show that the camera lies another way, `reading` changes."""
        if scan.sensor is None:  # not straight from a camera, so each may have axes of its own
            return self._recognizer.faces(scan)
        if self.is_known:
            return self._recognizer.faces(upright, search=False)

        if self.reading.unit_mm not in (units := _units(scan)):
            self.reading = self.reading._replace(unit_mm=units[0])
        others = [Reading(turns, unit) for unit in units for turns in _QUARTER_TURNS if (turns, unit) != self.reading]
        found = {}
        if not expected:
            # An empty view gets one look: every other frame as before, and those between in each other way in turn.
            self._guesses += 1
            guess = self.reading if self._guesses % 2 else others[self._guesses // 2 % len(others)]
            found[guess] = self._recognizer.faces(guess.of(scan), search=False)
            if not found[guess]:
                return []
        for reading in (self.reading, *others):
            if reading not in found:
                found[reading] = self._recognizer.faces(reading.of(scan), search=False)
        sure = {reading: list(filter(_is_sure_and_upright, faces)) for reading, faces in found.items()}
        merits = {reading: max(map(_merit, faces), default=0.0) for reading, faces in sure.items()}
        best = max((self.reading, *others), key=merits.__getitem__)
        self._support = merits[best] + (self._support if best == self.reading else 0)
        self.reading = best
        return sure[best]


def _units(scan: Scan) -> list[float]:
    return [round(scan.unit_mm * scale, 6) for scale in (1, *scan.other_scales)]


def _is_sure_and_upright(face: Face) -> bool:
    return face.confidence >= _SURE_CONFIDENCE and face.pose[1, 1] > abs(face.pose[0, 1])


def _merit(face: Face) -> float:
    return face.confidence * face.quality * (1 + float(face.view[2])) / 2
