"""The demo's door while everything that reads from it is stuck: `python -m benchmarks.stalls`.

Its standard output is a full pipe, its webhook never answers, and 2,000 connections say nothing, though it may open
only 1,024 files. A door with none of that is timed too.
"""

import os
import resource
import socket
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from facedi_tf import Gallery
from tests import faces
from tests.service import client_of, serving

IDLE_CONNECTIONS = 2000
USUAL_OPEN_FILES = 1024
DEMO_VISITS = 4
LONGEST_SECONDS = 180


class Trial(NamedTuple):
    names: list[str | None]
    latest_store: float  # seconds from a visit's decision, by the video's clock, until it is in the record
    slowest_request: float  # each on a new connection
    error_bytes: int


def under_pressure(folder: Path, pressed: bool = True) -> Trial:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 4 * IDLE_CONNECTIONS), most_files))
    with ExitStack() as stack:
        gallery = stack.enter_context(Gallery.open(folder / "people.db"))
        receiver = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        flags = [f"--webhook=http://127.0.0.1:{receiver.getsockname()[1]}/"] if pressed else []
        options = {"stdout": _full_pipe(stack)} if pressed else {}
        service = stack.enter_context(serving(folder, "demo", *flags, preexec_fn=_limit_files, **options))
        address = "127.0.0.1", urlsplit(service.address).port
        delays, answers, started, flood_at = {}, [], time.monotonic(), 0.0
        idle = stack.enter_context(ExitStack())
        while len(delays) < DEMO_VISITS and time.monotonic() < started + LONGEST_SECONDS:
            if pressed and time.monotonic() > flood_at:  # again, before the first ones time out
                idle.close()
                for _ in range(IDLE_CONNECTIONS):
                    idle.enter_context(socket.create_connection(address))
                flood_at = time.monotonic() + 8
            with client_of(service, verify=False) as client:
                answers.append(client.get("/people").raise_for_status().elapsed.total_seconds())
            for visit in gallery.visits():
                delays.setdefault(visit.id, time.monotonic() - started - visit.decided)
            time.sleep(0.2)
        names = [visit.name for visit in gallery.visits(limit=DEMO_VISITS)]
    return Trial(names, max(delays.values()), max(answers), len(service.errors))


def _full_pipe(stack: ExitStack) -> int:
    reading, writing = os.pipe()
    for end in (reading, writing):
        stack.callback(os.close, end)
    os.set_blocking(writing, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writing, b"\n")
    os.set_blocking(writing, True)
    return writing


def _limit_files() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (USUAL_OPEN_FILES, USUAL_OPEN_FILES))


if __name__ == "__main__":
    for label, pressed in (("left alone", False), ("under pressure", True)):
        with tempfile.TemporaryDirectory() as folder:
            faces.facedi("enroll", "Ada", "demo", cwd=folder)
            print(f"{label}: {under_pressure(Path(folder), pressed)}")
