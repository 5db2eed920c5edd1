"""Point Cloud Library files."""

import re
import struct
from pathlib import Path

import numpy as np
from pypcd4 import PointCloud

from facedi_tf.errors import ScanError
from facedi_tf.scans import limits

_LONGEST_HEADER = 1 << 16


def read_pcd(path: Path) -> np.ndarray:
    promised = _checked_count(path)
    points = PointCloud.from_path(path).numpy(("x", "y", "z"))
    if len(points) != promised:
        raise ScanError(f"is cut short or damaged: its header says {promised} points and it holds {len(points)}")
    return points


def _checked_count(path: Path) -> int:
    """pypcd4 allocates whatever the header asks for, so the sizes are checked first."""
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER)
    data = re.search(rb"^DATA +(\w+).*\n", start, re.MULTILINE)
    if not data:
        raise ScanError("is not a PCD file: it has no DATA line")
    fields = {words[0].upper(): words[1:] for words in map(bytes.split, start[: data.start()].splitlines()) if words}
    count, values = int(fields[b"POINTS"][0]), sum(map(int, fields.get(b"COUNT", [b"3"])))
    limits.check_count(count)
    unpacked = struct.unpack_from("<II", start, data.end()) if data[1] == b"binary_compressed" else (0, 0)
    if values > 4096 or max(unpacked) > limits.UNPACKED_BYTES or count * values > limits.FILE_BYTES // 4:
        raise ScanError("its header asks for more memory than the limit allows")
    return count
