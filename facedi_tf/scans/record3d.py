"""The metadata that Record3D, an iPhone app, saves beside its frames."""

import json
import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from facedi_tf.errors import ScanError
from facedi_tf.scans.camera import Camera

METADATA_NAMES = ("metadata.json", "metadata")  # in an EXR export, and in an .r3d
METADATA_BYTES = 16 << 20  # it has a pose for each frame


@dataclass(frozen=True)
class Metadata:
    fields: dict[str, Any]

    def camera(self, frame: int | None = None) -> Camera:
        """For the colour image, which shows the same view as the depth. Newer files follow its focus by the frame."""
        matrix, by_frame = self.fields["K"], self.fields.get("perFrameIntrinsicCoeffs") or ()
        fx, fy, ppx, ppy = matrix[0], matrix[4], matrix[6], matrix[7]  # it is written by columns
        if frame is not None and frame < len(by_frame) and all(by_frame[frame]):
            fx, fy, ppx, ppy = by_frame[frame]
        return Camera(int(self.fields["w"]), int(self.fields["h"]), fx, fy, ppx, ppy)

    def shape(self, pixels: int) -> tuple[int, int]:
        """Of a depth frame. Older files do not give it."""
        height = int(self.fields.get("dh") or round(math.sqrt(pixels * self.fields["h"] / self.fields["w"])))
        width = int(self.fields.get("dw") or pixels // max(height, 1))
        if height * width != pixels:
            raise ScanError(f"is cut short or damaged: it has {pixels:,} values, not {width} x {height}")
        return height, width

    def time(self, frame: int) -> float | None:
        times, fps = self.fields.get("frameTimestamps") or (), self.fields.get("fps")
        if frame < len(times):
            return float(times[frame])
        return (float(times[-1]) + (frame + 1 - len(times)) / fps if times else frame / fps) if fps else None


@lru_cache(maxsize=1)  # every frame of a folder asks again
def metadata(content: bytes) -> Metadata:
    if len(content) > METADATA_BYTES:
        raise ScanError(f"its metadata is larger than the limit of {METADATA_BYTES >> 20} MiB")
    fields = json.loads(content)
    if missing := [name for name in ("K", "w", "h") if name not in fields]:
        raise ScanError(f"its metadata has no {missing[0]}, so it is not Record3D's")
    return Metadata(fields)
