"""Working out, once, which way up a camera is mounted and what its depth is measured in."""

from dataclasses import replace

from facedi_tf.errors import ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.recognizer import Recognizer
from facedi_tf.recognition.runners.search import is_sure
from facedi_tf.scans import Scan
from facedi_tf.scans.readings import Reading, as_given, readings

_FACES_TO_SETTLE = 1.2  # a frontal face counts for the share of it that is in view, and a turned one for less


class Mounting:
    def __init__(self, recognizer: Recognizer) -> None:
        self.reading = Reading()
        self._recognizer = recognizer
        self._camera: object = None
        self._support = 0.0
        self._empty_frames = 0
        self._units: set[float] = set()  # that were tried
        self._example: Scan | None = None  # of the empty frames, from their later half

    @property
    def is_known(self) -> bool:
        return self._support >= _FACES_TO_SETTLE

    def upright(self, scan: Scan) -> Scan:
        camera = scan.camera and (scan.camera.width, scan.camera.height, scan.camera.depth_scale)
        if camera != self._camera:
            self._camera, self._support, self.reading = camera, 0.0, Reading(self.reading.turns)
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

    def tried(self) -> str | None:
        """For a recording in which no face was found: what was tried, and what one of its frames seems to show."""
        if self._support or self._example is None:
            return None
        units = ", ".join(f"{unit:g}" for unit in sorted(self._units))
        attempts = f"tried {self._empty_frames} frames, each way up in turn, at {units} mm a unit"
        try:
            self._recognizer.analyse(self._example)
        except ScanError as error:
            return f"{attempts}: {error.cause}"
        return attempts

    def _next_guess(self, scan: Scan) -> Reading:
        """An empty view costs one pass: every other frame is read as before, and the rest in each other way in turn."""
        self._empty_frames += 1
        if self._empty_frames.bit_count() == 1:
            self._example = scan
        guess = Reading(self.reading.turns, self.reading.unit_mm or as_given(scan).unit_mm)
        if self._empty_frames % 2 == 0:
            others = [reading for reading in readings(scan) if reading != guess]
            guess = others[(self._empty_frames // 2 - 1) % len(others)]
        self._units.add(guess.unit_mm or scan.unit_mm)
        return guess
