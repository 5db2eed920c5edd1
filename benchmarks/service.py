"""The service under load, beside the library on the same cores: `python -m benchmarks.service`.

Each client identifies 640 x 480 PNGs of staff and strangers. It also has one person of its own, whom it enrols and
removes in turn. Each person plainly matches themselves and nobody else, so every answer has one right value, whoever
is enrolled at the time. The clients share the cores with the service.
"""

import argparse
import http.client
import io
import itertools
import json
import os
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import numpy as np
from PIL import Image

from benchmarks.live import KINECT
from benchmarks.timing import duration, race
from facedi_tf import Camera, Gallery, Recognizer, ScanError
from facedi_tf.scans import read_scan_bytes
from facedi_tf.synthesis.capture import Conditions
from facedi_tf.synthesis.procedural import procedural_model
from facedi_tf.synthesis.walkups import Pose, Walker, film
from tests import faces
from tests.service import serving

STAFF, STRANGERS = range(12), range(12, 16)  # the clients' own people come after these
REQUESTS_PER_CHANGE = 10
SLICE_SECONDS = 10
CLEARLY_UNDER, PLAIN_MATCH = 0.1, 0.9
_HEADS: list[int] = []  # each person's


def png(person: int, take: int, camera: Camera = KINECT) -> bytes:
    return _rendered(_HEADS[person], take, camera)


def cast(people: int, recognizer: Recognizer) -> None:
    embeddings: list[np.ndarray] = []
    for head in itertools.takewhile(lambda _: len(_HEADS) < people, itertools.count()):
        try:
            scans = (read_scan_bytes(_rendered(head, take, KINECT), "a.png", KINECT) for take in (0, 1))
            embedding, again = map(recognizer.embed, scans)
        except ScanError:
            continue
        is_distinct = all(embedding @ other < recognizer.calibration.threshold - CLEARLY_UNDER for other in embeddings)
        if is_distinct and embedding @ again > PLAIN_MATCH:
            embeddings.append(embedding)
            _HEADS.append(head)


@cache
def _rendered(head: int, take: int, camera: Camera) -> bytes:
    walker = Walker(faces.head(head), [Pose(0), Pose(0)], 10 * head + take, Conditions("laser"), speckled=False)
    depth = next(film(procedural_model(), [walker], camera=KINECT)).depth.astype(np.uint16)
    Image.fromarray(depth).resize((camera.width, camera.height), Image.Resampling.NEAREST).save(
        file := io.BytesIO(), "png"
    )
    return file.getvalue()


class InProcess:
    def __init__(self, gallery: Gallery) -> None:
        self.gallery, self.remove = gallery, gallery.remove

    def identify(self, content: bytes, camera: Camera = KINECT) -> str | None:
        return self.gallery.identify(read_scan_bytes(content, "a.png", camera)).name

    def enroll(self, name: str, content: bytes) -> None:
        self.gallery.enroll(name, read_scan_bytes(content, "a.png", KINECT))


class OverHttp:
    """Python's own client, on one connection, since a heavier one would take the cores from the service."""

    def __init__(self, address: str, token: str) -> None:
        self.address, self.token, self.connection = urlsplit(address).netloc, token, http.client.HTTPConnection("")
        self.last_used = 0.0

    def call(self, method: str, path: str, body: bytes = b"") -> dict:
        if time.monotonic() - self.last_used > 2:  # the service closes idle connections
            self.connection = http.client.HTTPConnection(self.address)
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "multipart/form-data; boundary=facedi-part"}
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        answer, self.last_used = json.load(response), time.monotonic()
        assert response.status < 300, (response.status, answer)
        return answer

    def identify(self, content: bytes, camera: Camera = KINECT) -> str | None:
        return self.call("POST", "/identify", form(content, camera))["name"]

    def enroll(self, name: str, content: bytes) -> None:
        self.call("POST", "/people", form(content, KINECT, name))

    def remove(self, name: str) -> None:
        self.call("DELETE", f"/people?name={name}")


@cache
def form(content: bytes, camera: Camera, name: str = "") -> bytes:
    files = {"scan": ("a.png", content), "camera": ("camera.json", json.dumps(asdict(camera)))}
    headers = {"Content-Type": "multipart/form-data; boundary=facedi-part"}
    return httpx.Request("POST", "/", files=files, data={"name": name}, headers=headers).read()


def keep_busy(until: float, own: int, client: InProcess | OverHttp) -> Counter:
    counts: Counter = Counter()
    rng, is_enrolled = np.random.default_rng(own), False
    for step in itertools.count(own):
        if time.monotonic() > until or step % REQUESTS_PER_CHANGE == 0:
            if time.monotonic() > until and not is_enrolled:
                break
            client.remove(str(own)) if is_enrolled else client.enroll(str(own), png(own, 0))
            counts["removals" if is_enrolled else "enrolments"] += 1
            is_enrolled = not is_enrolled
        else:
            person = own if step % 3 == 0 else int(rng.choice([*STAFF, *STRANGERS]))
            expected = str(person) if person in STAFF or (person == own and is_enrolled) else None
            if (answer := client.identify(png(person, 1))) != expected:
                print(f"person {person} was given {answer}, not {expected}")
            counts["right answers" if answer == expected else "wrong answers"] += 1
    return counts


def one_slice(clients: list) -> Counter:
    start = time.monotonic()
    with ThreadPoolExecutor(len(clients)) as pool:
        counts = sum(
            pool.map(partial(keep_busy, start + SLICE_SECONDS), itertools.count(STRANGERS.stop), clients), Counter()
        )
    return counts + Counter(requests=counts.total(), seconds=time.monotonic() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=int, default=60)
    arguments = parser.parse_args()
    cast(STRANGERS.stop + arguments.clients, Recognizer.load())

    with tempfile.TemporaryDirectory() as folder, Gallery.open(Path(folder) / "people.db") as gallery:
        library = InProcess(gallery)
        for person in STAFF:
            library.enroll(str(person), png(person, 0))
        with serving(Path(folder)) as service:
            clients = [OverHttp(service.address, service.token) for _ in range(arguments.clients)]
            for camera in (KINECT, KINECT.resized(2048, 1536)):
                work: dict[str, Callable[[], object]] = {
                    name: partial(each.identify, png(STAFF[0], 1, camera), camera)
                    for name, each in (("service", clients[0]), ("library", library))
                }
                times = ", ".join(f"{name} {duration(taken)}" for name, taken in race(work).items())
                print(f"One {camera.width} x {camera.height} PNG: {times}")
            totals: dict[str, Counter] = {"service": Counter(), "library": Counter()}
            for turn in range(arguments.seconds // SLICE_SECONDS):
                totals["service"] += one_slice(clients)
                if turn % 3 == 1:  # in between, so that both meet the same machine
                    totals["library"] += one_slice([library] * (os.cpu_count() or 1))
    rates = {name: counts["requests"] / max(counts["seconds"], 1) for name, counts in totals.items()}
    for name, counts in totals.items():
        kinds = ("right answers", "wrong answers", "enrolments", "removals")
        print(f"{name}: {rates[name]:.0f} requests a second; " + ", ".join(f"{counts[kind]} {kind}" for kind in kinds))
    share = rates["service"] / max(rates["library"], 1)
    print(f"Every status was 2xx. The service ran at {share:.2f} of the library's rate")


if __name__ == "__main__":
    main()
