"""What reading a file costs, measured in a forked process under caps. Linux only.

`python -m tests.costs SEED ROUNDS FAMILY...` prints one JSON line for each file of `bombs`, or each damaged copy.
"""

import itertools
import json
import os
import resource
import sys
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

from facedi_tf import Camera, ScanError, read_frames
from facedi_tf.scans import read_camera
from tests import bombs, malformed

MOST_MEGABYTES, MOST_SECONDS = 400, 5
_CAMERA = Camera(16, 12, 20, 22, 7.5, 5.5)


def read(path):
    with suppress(ScanError):
        if path.name.startswith("camera_"):
            read_camera(path, (640, 480))
        else:
            own_camera = path.name.startswith("walk_") and path.suffix not in (".tiff", ".npy")
            for _ in read_frames(path, None if own_camera else _CAMERA, on_error=lambda _: None):
                pass


def cost(work, path):
    """A crash, or any error but `ScanError`, is a failure too."""
    if (child := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_DATA, (5 * MOST_MEGABYTES << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (3 * MOST_SECONDS,) * 2)
        try:
            work(path)
        except BaseException as error:
            print(path.name, repr(error)[:200], file=sys.stderr, flush=True)
            os._exit(1)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    megabytes, seconds = round(usage.ru_maxrss * 1024 / 1e6), round(usage.ru_utime + usage.ru_stime, 2)
    is_fine = status == 0 and megabytes <= MOST_MEGABYTES and seconds <= MOST_SECONDS
    return {"file": path.name, "megabytes": megabytes, "seconds": seconds, "is_fine": is_fine}


def files(family, seed, rounds):
    if hasattr(bombs, family):
        return getattr(bombs, family)()
    good = getattr(malformed, family)()
    return itertools.islice(malformed.damaged_files(seed, good), rounds * len(good))


def costs(family, seed, rounds, work=read):
    with tempfile.TemporaryDirectory() as folder:
        # The files are made in a process of their own, since a fork starts with its parent's memory.
        if (maker := os.fork()) == 0:
            for index, (name, content) in enumerate(files(family, seed, rounds)):
                assert len(content) < 1e6, name
                Path(folder, f"{index:06}").mkdir()
                Path(folder, f"{index:06}", name).write_bytes(content)
            os._exit(0)
        assert os.waitpid(maker, 0)[1] == 0
        for path in sorted(Path(folder).glob("*/*")):
            yield cost(work, path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for family in sys.argv[3:]:
        for each in costs(family, int(sys.argv[1]), int(sys.argv[2])):
            print(json.dumps(each), flush=True)
