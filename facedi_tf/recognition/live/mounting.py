"""Working out, once, which way up a camera is mounted and what its depth is measured in."""

from dataclasses import replace

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.recognizer import Recognizer
from facedi_tf.recognition.runners.search import Reading, is_sure, readings
from facedi_tf.scans import Scan

_FACES_TO_SETTLE = 1.2  # a frontal face counts for the share of it that is in view, and a turned one for less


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

        scan = replace(scan, axes_known=True)
        if not expected and not self._recognizer.faces(self._next_guess(scan).of(scan), search=False):
            return []
        best = self._recognizer.model.best_reading(scan)
        if faces := list(filter(is_sure, self._recognizer.faces(best.of(scan), search=False))):
            support = max(face.confidence * face.quality * (1 + float(face.view[2])) / 2 for face in faces)
            self.reading, self._support = best, support + (self._support if best == self.reading else 0)
        return faces

    def _next_guess(self, scan: Scan) -> Reading:
        """An empty view costs one pass: every other frame is read as before, and the rest in each other way in turn."""
        self._guesses += 1
        if self._guesses % 2:
            return self.reading
        others = readings(scan)[0 if self.reading.turns else 1 :]
        return others[self._guesses // 2 % len(others)]
