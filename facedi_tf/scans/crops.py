"""The part of a scan that a gallery can keep, so that a later model can look at the face again."""

import io
import json
from dataclasses import asdict, replace

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.scans.camera import Camera
from facedi_tf.scans.scan import Scan

_RADIUS_MM = 170  # around the nose tip: the head, and nothing of the room or of anyone else
_MOST_POINTS = 100_000


def crop_of(scan: Scan, nose_tip: np.ndarray) -> bytes:
    stream = io.BytesIO()
    near = np.square(scan.points - nose_tip).sum(1) < _RADIUS_MM**2
    if not near.any():
        raise ScanError("this gallery keeps scans, but the face no longer has its own", scan.source)
    if scan.depth is None or scan.camera is None or near.sum() > _MOST_POINTS:
        points = np.random.default_rng(0).permutation(scan.points[near])[:_MOST_POINTS]
        np.savez_compressed(stream, points=points, seen_from_origin=scan.sensor is not None)
        return stream.getvalue()
    rows, columns = (indices[near] for indices in np.nonzero(scan.depth))
    top, left = int(rows.min()), int(columns.min())
    depth = np.zeros((rows.max() - top + 1, columns.max() - left + 1), np.float32)
    depth[rows - top, columns - left] = scan.depth[rows, columns]
    camera = replace(scan.camera, height=depth.shape[0], width=depth.shape[1])
    camera = replace(camera, ppx=camera.ppx - left, ppy=camera.ppy - top)
    np.savez_compressed(stream, depth=depth, camera=json.dumps(asdict(camera), default=float))
    return stream.getvalue()


def scan_of(crop: bytes) -> Scan:
    try:
        arrays = dict(np.load(io.BytesIO(crop)))
        if "points" in arrays:
            return Scan(arrays["points"], seen_from_origin=bool(arrays["seen_from_origin"]))
        return Scan(depth=arrays["depth"], camera=Camera(**json.loads(str(arrays["camera"]))))
    except Exception:  # whatever zipfile, zlib and NumPy make of it; the archive has its own checksums
        raise ScanError("the kept scan is damaged") from None
