"""What the model saw in a scan."""

from dataclasses import dataclass

import numpy as np

from facedi_tf.errors import Code, ScanError
from facedi_tf.scans import Scan

_MOST_ENROLMENT_DEGREES = 35
_MOST_ENROLMENT_MM = 1500
_COUNTED_MM = 70  # from the nose tip
_FEWEST_ENROLMENT_POINTS = 700
_FINE_SCANNER_POINTS = 5000  # with so many, distance does no harm
_LEAST_ENROLMENT_QUALITY = 0.55
_PROFILE_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Face:
    scan: Scan  # in the units and axes that showed the face; the pose and nose tip refer to it
    embedding: np.ndarray
    pose: np.ndarray  # (3, 3); its columns are the head's own x, up and forward
    nose_tip: np.ndarray
    confidence: float  # that this is a face
    quality: float  # the share of a whole face that is bare and in view
    descriptor: np.ndarray
    neighbours: int = 0  # other people in the scan who are about as near to the sensor
    size: float = 1.0  # what it was divided by to fit the map: 1 for most adults, less for a child
    middle: np.ndarray | None = None  # of the bare face that is in view
    model: str = ""  # the fingerprint of the bundle that made the embedding

    @property
    def place(self) -> np.ndarray:
        """Where to look for this face again."""
        return self.nose_tip if self.middle is None else self.middle

    @property
    def angle(self) -> float:
        """Degrees between where the face points and the direction of the sensor."""
        return float(np.degrees(np.arccos(np.clip(self.view[2], -1, 1))))

    @property
    def view(self) -> np.ndarray:
        """The unit direction of the sensor along the head's own x (to their left), up and forward."""
        toward = np.array([0, 0, 1], np.float32) if self.scan.sensor is None else self.scan.sensor - self.nose_tip
        return toward @ self.pose / np.linalg.norm(toward)

    @property
    def distance(self) -> float | None:
        """From the sensor to the nose tip in mm, if the scan says where the sensor is."""
        return None if self.scan.sensor is None else float(np.linalg.norm(self.scan.sensor - self.nose_tip))


def flaws(face: Face) -> list[ScanError]:
    """All that makes a face poor to enrol, each with what to do about it. Every later match depends on that scan."""
    offsets = np.square(face.scan.points - face.nose_tip) @ np.ones(3, np.float32)
    points = int(np.count_nonzero(offsets < (_COUNTED_MM * face.size) ** 2))
    is_far = (face.distance or 0) > _MOST_ENROLMENT_MM and points < _FINE_SCANNER_POINTS
    # A turned head hides part of its own face, which is not a second flaw.
    shown = float(np.clip(face.view[2] / np.cos(np.radians(_MOST_ENROLMENT_DEGREES)), _PROFILE_SHARE, 1))
    checks: dict[Code, tuple[bool, str]] = {
        "several_faces": (face.neighbours > 0, "more than one person is near the camera; enrol one at a time"),
        "turned": (
            face.angle > _MOST_ENROLMENT_DEGREES,
            f"the head is turned too far ({face.angle:.0f} degrees); look at the camera",
        ),
        "too_far": (
            is_far or points < shown * _FEWEST_ENROLMENT_POINTS,
            f"the face is too far away or too sparse ({points} points); come within 1 m of the camera",
        ),
        "covered": (
            face.quality < shown * _LEAST_ENROLMENT_QUALITY,
            f"the face is covered or cut off ({face.quality:.0%} in view); show the whole face",
        ),
    }
    source = face.scan.source
    return [ScanError(f"not enrolled: {cause}", source, code) for code, (found, cause) in checks.items() if found]
