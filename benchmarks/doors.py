"""A door's record under faults, and several doors: `python -m benchmarks.doors [TRIAL ...]`. Needs Linux.

`full_disk` mounts a small tmpfs, so run it under `unshare -rm`. PostgreSQL will not run there, nor need it.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks.timing import duration, race
from facedi_tf import Gallery, Recognizer
from facedi_tf.door import visits
from facedi_tf.recognition.live import Watcher
from facedi_tf.recognition.scoring import Observation
from tests import chaos, doors, faces, walks
from tests.galleries import fill, unit_vectors

_FACEDI = sys.executable, "-c", "from facedi_tf.cli.main import main; main()"
_TOKEN = "a-token-for-the-benchmark"


def _busy_corridor(folder: Path, gallery: Path) -> list[str]:
    """The arguments of a service that sees Ada and a stranger by turns, as fast as it can."""
    frames = [*walks.still(0), *walks.empty(), *walks.still(1), *walks.empty()]
    np.save(folder / "walk.npy", np.array([frame.depth for frame in frames], np.uint16))
    (folder / "camera.json").write_text(json.dumps(vars(frames[0].camera)), "utf-8")
    with Gallery.open(gallery) as people:
        people.enroll("Ada", frames[0])
    return ["serve", f"{folder}/walk.npy", "--repeat", f"--gallery={gallery}", "--json"]


@contextmanager
def _served(arguments: list[str], told: dict[str, list[dict]]) -> Iterator[str]:
    """Gives its address once it has streamed a visit, and kills it afterwards."""
    address, streaming = f"http://127.0.0.1:{(port := doors.free_port())}", threading.Event()

    def listen() -> None:
        while door.poll() is None:
            headers = {"Authorization": f"Bearer {_TOKEN}"}
            with suppress(httpx.HTTPError), httpx.stream("GET", f"{address}/visits/stream", headers=headers) as reply:
                for line in reply.iter_lines():
                    if line.startswith("data: ") and '"frames"' in line and line.endswith("}"):
                        told["streamed"].append(json.loads(line.removeprefix("data: ")))
                        streaming.set()
            time.sleep(0.2)

    environment = os.environ | {"FACEDI_TOKEN": _TOKEN}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*_FACEDI, *arguments, f"--port={port}"], env=environment, **pipes) as door:
        (listener := threading.Thread(target=listen)).start()
        try:
            assert streaming.wait(120)
            yield address
        finally:
            door.kill()
            listener.join()
        told["printed"] += map(json.loads, door.stdout)


def _check_told(path: Path, told: dict[str, list[dict]]) -> str:
    with Gallery.open(path) as gallery:
        stored = {each.id: (each.key, each.name) for each in gallery.visits()}
    assert all(stored[each["id"]] == (each["key"], each["name"]) for visits in told.values() for each in visits)
    assert all(len({each["id"] for each in told[way]}) == len(told[way]) for way in ("printed", "streamed"))
    posted = list(dict.fromkeys(each["id"] for each in told["posted"]))
    assert posted == list(stored)[: len(posted)]
    counts = ", ".join(f"{len(visits)} {way}" for way, visits in told.items())
    return f"{len(stored)} visits stored; {counts} ({len(told['posted']) - len(posted)} twice); all there, once"


def kills(folder: Path) -> Iterator[str]:
    arguments, told = _busy_corridor(folder, folder / "people.db"), {"printed": [], "streamed": [], "posted": []}
    with doors.receiver(lambda visit: told["posted"].append(visit) or 204) as hook:
        for delay in np.random.default_rng(0).uniform(0, 1, 100):
            with _served([*arguments, "--webhook", hook.url], told):
                time.sleep(delay)
    yield f"100 kills: {_check_told(folder / 'people.db', told)}"


def full_disk(folder: Path) -> Iterator[str]:
    (disk := folder / "disk").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk], check=True)
    try:
        arguments, told = _busy_corridor(folder, disk / "people.db"), {"printed": [], "streamed": [], "posted": []}
        hook = doors.receiver(lambda visit: told["posted"].append(visit) or 204)
        with hook as posts, _served([*arguments, "--webhook", posts.url], told) as address:
            with suppress(OSError):
                (disk / "filler").write_bytes(bytes(8 << 20))
            doors.eventually(lambda: httpx.get(f"{address}/health").status_code == 503)
            time.sleep(10)
            freed = datetime.now().astimezone()
            (disk / "filler").unlink()
            doors.eventually(lambda: httpx.get(f"{address}/health").status_code == 200)
            time.sleep(3)
        with Gallery.open(disk / "people.db") as gallery:
            names, during = (
                [each.name for each in gallery.visits()],
                gallery.visits(None, freed - timedelta(0, 10), freed),
            )
        assert all(name != following for name, following in itertools.pairwise(names))  # so none is missing
        yield f"A disk that was full for 10 s, in which {len(during)} came: {_check_told(disk / 'people.db', told)}"
    finally:
        subprocess.run(["umount", disk], check=True)


def spreading(folder: Path) -> Iterator[str]:
    with doors.cluster() as server:
        seconds = chaos.delays(folder, server, 60)
    yield f"60 enrolments and removals reach two doors in {np.median(seconds):.2f} s; at most {max(seconds):.2f} s"


def faults(folder: Path) -> Iterator[str]:
    for seed in range(1, 4):
        (folder / str(seed)).mkdir()
        with doors.cluster() as server:
            yield f"Three doors agree after {dict(chaos.run(folder / str(seed), server, seed, steps=600))}"


def new_door(folder: Path) -> Iterator[str]:
    vectors = unit_vectors(0, 100_000, Recognizer.load())
    with doors.cluster() as server, Gallery.open(folder / "first.db") as first:
        first.enroll("Ada", faces.scan())
        fill(first.path, {str(row): [Observation(vector)] for row, vector in enumerate(vectors[1:])})
        first.sync(server.url)
        probe, start = faces.save_frame(folder / "probe.png", faces.shot(0, 1)), time.monotonic()
        for arguments in (["sync", server.url], ["identify", probe]):
            output = subprocess.run([*_FACEDI, *arguments], cwd=folder, check=True, capture_output=True).stdout
        assert b"Ada" in output
        yield f"A new door fetches 100,000 people and names one in {time.monotonic() - start:.0f} s"


def searching(folder: Path) -> Iterator[str]:
    """A million visits in 29 days, of 100 people and strangers."""
    rng, month = np.random.default_rng(0), timedelta(days=29).total_seconds()
    with Gallery.open(folder / "full.db") as full:
        faces.enrol_staff(full, 20)
        fill(
            full.path, {f"p{row}": [Observation(each)] for row, each in enumerate(unit_vectors(0, 80, full.recognizer))}
        )
        keys = [None, *(min(full.keys_of(name)) for name in full.names())]

        def row(instant: float, person: int) -> visits.Row:
            came = datetime.fromtimestamp(instant).astimezone().isoformat(timespec="milliseconds")
            return visits.Row(
                None, str(uuid.uuid4()), instant, came, "front", keys[person], 0.8, 0.6, 1, 2, 5, "camera"
            )

        instants = np.linspace(time.time() - month, time.time(), 1_000_000).tolist()
        visits.store(full.record, map(row, instants, rng.integers(len(keys), size=len(instants)).tolist(), strict=True))
        day = date.today() - timedelta(days=14)
        searches = {
            "a name": {"name": "7"},
            "a day": {"since": day, "until": day},
            "a name and a day": {"name": "7", "since": day, "until": day},
            "the last fortnight": {"since": day},
        }
        for what, search in searches.items():
            pages = {
                "first 200": partial(full.visits, **search, limit=200),
                "last 200": partial(full.visits, **search, limit=200, newest=True),
            }
            if "fortnight" not in what:
                pages[f"all {len(full.visits(**search))}"] = partial(full.visits, **search)
            yield f"{what}: " + "; ".join(f"{page} in {duration(ms)}" for page, ms in race(pages, 7).items())

        walk = [*walks.still(0) * 9, *walks.empty(), *walks.still(1) * 9, *walks.empty()]
        frames = [replace(frame, time=number / 15) for number, frame in enumerate(walk * 3)]
        rivals = {
            "stored": lambda: deque(full.watch(frames), 0),
            "not stored": lambda: deque(map(Watcher(full).see, frames), 0),
        }
        seconds = dict.fromkeys(rivals, 0.0)
        for name in list(rivals) * 15:
            start = time.process_time()
            rivals[name]()
            seconds[name] += time.process_time() - start
        yield f"Storing a visit for each 55 frames makes a frame cost {seconds['stored'] / seconds['not stored']:.3f}x"


if __name__ == "__main__":
    trials = {trial.__name__: trial for trial in (kills, full_disk, spreading, faults, new_door, searching)}
    for name in sys.argv[1:] or [name for name in trials if name != "full_disk"]:
        with tempfile.TemporaryDirectory() as folder:
            for line in trials[name](Path(folder)):
                print(line, flush=True)
