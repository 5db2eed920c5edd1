"""A door's memory over a long run: `python -m benchmarks.long_watch [FRAMES]`. Needs Linux."""

import itertools
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.live import KINECT, door_frames
from facedi_tf import Gallery, Scan
from tests import faces


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text(encoding="ascii").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def frames(count: int) -> Iterator[Scan]:
    """In each 5,000 frames, 20 short visits and one of over a minute."""
    person, corridor = door_frames()
    stay = person + person[::-1]
    day = itertools.cycle((stay + corridor * 3) * 20 + stay * 33 + corridor[:20])
    for number, raw in enumerate(itertools.islice(day, count), 1):
        yield Scan.from_depth(raw, KINECT)
        if number % (count // 10) == 0:
            print(f"| {number:,} | {resident_megabytes():.1f} MB |", flush=True)


if __name__ == "__main__":
    print("| Frames | Resident memory |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder, Gallery.open(Path(folder) / "staff.db") as gallery:
        gallery.enroll("someone else", faces.scan(1))
        visits = sum(1 for _ in gallery.watch(frames(int(sys.argv[1]) if sys.argv[1:] else 100_000)))
    print(f"\n{visits} visits")
