"""What the model saw in a scan."""

from dataclasses import dataclass

import numpy as np

from facedi_tf.scans import Scan, ScanError

_MOST_ENROLMENT_DEGREES = 35
_MOST_ENROLMENT_MM = 1500
_FEWEST_ENROLMENT_POINTS = 700  # within 70 mm of the nose tip
_LEAST_ENROLMENT_QUALITY = 0.6


@dataclass(frozen=True, eq=False)
class Face:
    scan: Scan  # in the units and axes that showed the face; the pose and nose tip refer to it
    embedding: np.ndarray
    pose: np.ndarray  # (3, 3); its columns are the head's own x, up and forward
    nose_tip: np.ndarray
    confidence: float  # that this is a face
    quality: float  # the share of a whole face that is bare and in view
    descriptor: np.ndarray

    @property
    def angle(self) -> float:
        """Degrees between where the face points and the direction of the sensor."""
        to_sensor = np.array([0, 0, 1]) if self.scan.depth is None else -self.nose_tip / np.linalg.norm(self.nose_tip)
        return float(np.degrees(np.arccos(np.clip(self.pose[:, 2] @ to_sensor, -1, 1))))

    def check_enrolment(self) -> None:
        """Every later match depends on the enrolled scan, so a poor one is refused with what to do."""
        points = np.count_nonzero(np.square(self.scan.points - self.nose_tip) @ np.ones(3, np.float32) < 70**2)
        distance = 0 if self.scan.depth is None else -self.nose_tip[2]
        if self.angle > _MOST_ENROLMENT_DEGREES:
            cause = f"the head is turned too far ({self.angle:.0f} degrees); look at the camera"
        elif distance > _MOST_ENROLMENT_MM or points < _FEWEST_ENROLMENT_POINTS:
            cause = f"the face is too far away or too sparse ({points} points); come within 1 m of the camera"
        elif self.quality < _LEAST_ENROLMENT_QUALITY:
            cause = f"the face is covered or cut off ({self.quality:.0%} in view); show the whole face"
        else:
            return
        raise ScanError(f"not enrolled: {cause}", self.scan.source)
