"""Checks that are too long for every run: `python -m tests.endurance`. Needs Linux."""

import itertools
import resource
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

from facedi_tf import Camera, Recognizer, Scan, ScanError, read_scan
from facedi_tf.scans import read_camera_bytes
from tests import faces, malformed


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text("ascii").split()[1]) * resource.getpagesize() / 1e6


def damaged_files(count=12_000):
    """Any error other than a one-line `ScanError` ends the run."""
    recognizer, camera, outcomes, slowest = Recognizer.load(), Camera(16, 12, 20, 20, 8, 6), Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        for index, (name, content) in enumerate(itertools.islice(malformed.damaged_files(seed=1), count)):
            Path(folder, name).write_bytes(content)
            start = time.process_time()
            try:
                scan = read_scan(Path(folder, name), camera)
                assert np.isfinite(scan.points).all()
                if index % 53 == 0:
                    recognizer.embed(scan)
                outcomes["taken for a face" if index % 53 == 0 else "read"] += 1
            except ScanError as error:
                assert name in str(error) and "\n" not in str(error)
                outcomes["refused"] += 1
            slowest = max(slowest, time.process_time() - start)
    print(f"{count} damaged files: {dict(outcomes)}; the slowest took {slowest:.1f} s")


def damaged_cameras(count=12_000):
    outcomes = Counter()
    for name, content in itertools.islice(malformed.damaged_cameras(seed=1), count):
        try:
            read_camera_bytes(content, name, (640, 480))
            outcomes["read"] += 1
        except ScanError as error:
            assert name in str(error) and "\n" not in str(error)
            outcomes["refused"] += 1
    print(f"{count} damaged camera files: {dict(outcomes)}")


def many_embeddings(count=100_000):
    recognizer = Recognizer.load()
    scans = [faces.scan(), faces.scan(1, field=250), Scan.from_points(faces.shot().points)]
    for index, scan in enumerate(itertools.islice(itertools.cycle(scans), count + 1)):
        recognizer.embed(scan)
        if index in (1000, count // 2, count):
            print(f"{index} embeddings: {resident_megabytes():.0f} MB", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
    damaged_files()
    damaged_cameras()
    many_embeddings()
