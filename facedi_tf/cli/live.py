"""The commands that work on a stream of frames."""

import itertools
import logging
import math
import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from facedi_tf.cli import options
from facedi_tf.cli.batch import report, show
from facedi_tf.cli.console import Exit
from facedi_tf.door import Gallery
from facedi_tf.errors import ScanError
from facedi_tf.scans import Scan, read_camera
from facedi_tf.video.frames import USUAL_FPS
from facedi_tf.video.read import is_camera, is_demo, read_frames

if TYPE_CHECKING:
    from facedi_tf.recognition.live.log import Entry

SOURCES = "realsense, realsense:SERIAL, demo, a recording, a TIFF or NPY stack, a folder, or a quoted pattern"

stream = options.Parser(add_help=False)
stream.add_argument("--fps", type=float, default=USUAL_FPS, help="for frames that have no times (default: %(default)g)")
stream.add_argument("--topic", help="the depth images to read, in a ROS bag of several cameras")


def register(commands: options.Commands) -> None:
    shared = (options.gallery, options.scans, stream, options.model)
    commands.add("watch", watch, "print one line for each person who comes by", *shared).add_argument(
        "source", help=SOURCES
    )
    command = commands.add("serve", serve, "answer over HTTP; with a source, also watch it and serve a page", *shared)
    command.add_argument("source", nargs="?", help=SOURCES)
    command.add_argument("--repeat", action="store_true", help="play a recording again each time that it ends")
    command.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    command.add_argument("--port", type=int, default=8420, help="0 for any that is free (default: %(default)s)")
    command.add_argument(
        "--token-file", type=Path, help="made if it is missing (default: the gallery's path with .token added)"
    )
    command.add_argument("--max-upload", type=int, default=32, metavar="MIB", help="default: %(default)g")
    command.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="a reverse proxy's name")
    command.add_argument("--certificate", type=Path, metavar="PEM", help="serve HTTPS, with this certificate")
    command.add_argument("--key", type=Path, metavar="PEM", help="its private key, if that is in another file")


def watch(arguments: Namespace) -> int:
    from facedi_tf.recognition.live.log import Entry

    status, stopping = Exit.OK, threading.Event()

    def damaged(error: ScanError) -> None:
        nonlocal status
        status = report(arguments, error)

    # The frames end instead of the program, so that whoever is in view still gets into the log.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    frames = _frames(arguments, arguments.source, damaged)
    with Gallery.open(arguments.gallery, options.chosen_model(arguments), create=False) as gallery, closing(frames):
        for visit in gallery.watch(itertools.takewhile(lambda _: not stopping.is_set(), frames)):
            _log(arguments, Entry.now(visit))
            status = max(status, Exit.OK if visit else Exit.NO)
    return Exit.OK if stopping.is_set() else status


def enroll_guided(arguments: Namespace, source: str, gallery: Gallery) -> int:
    """`facedi enroll`, from a stream."""
    from facedi_tf.recognition.live.guide import TIMEOUT_SECONDS, guided_enrolment

    timeout = TIMEOUT_SECONDS if is_camera(source) else math.inf  # a recording ends by itself
    with closing(_frames(arguments, source, partial(report, arguments))) as frames:
        for advice in guided_enrolment(gallery, arguments.name, frames, timeout, arguments.force):
            fields: dict[str, object] = {"advice": advice.code, "text": advice.text, "poses": advice.poses}
            text = advice.text
            if advice.enrolment is not None:
                name, twin = advice.enrolment.name, advice.enrolment.already_enrolled_as
                fields |= {"enrolled": name, "stored": advice.enrolment.stored, "already_enrolled_as": twin}
                text = f"enrolled as {name}" + (f"; this face is also enrolled as {twin}" if twin else "")
            show(arguments, fields, text)
            sys.stdout.flush()
    return Exit.OK


def serve(arguments: Namespace) -> int:
    from facedi_tf.service import server
    from facedi_tf.service.door import Source
    from facedi_tf.service.settings import Settings

    logging.basicConfig(format="facedi: %(message)s")
    source = None
    if arguments.source is not None:
        source = Source(
            partial(_frames, arguments, arguments.source, partial(report, arguments)),
            is_live=is_camera(arguments.source),
            repeats=arguments.repeat or is_demo(arguments.source),
        )
    settings = Settings(
        host=arguments.host,
        port=arguments.port,
        token_file=arguments.token_file or Path(f"{arguments.gallery}.token"),
        most_bytes=arguments.max_upload << 20,
        other_hosts=tuple(arguments.allow_host),
        certificate=arguments.certificate,
        key=arguments.key,
        camera=read_camera(arguments.camera) if arguments.camera else None,
        units=arguments.units,
    )
    with Gallery.open(arguments.gallery, options.chosen_model(arguments)) as gallery:
        server.run(gallery, settings, source, partial(_log, arguments))
    return Exit.OK


def _frames(arguments: Namespace, source: str, on_error: Callable[[ScanError], object]) -> Generator[Scan]:
    logging.basicConfig(format="facedi: %(message)s")  # for an unplugged camera
    return read_frames(
        source, arguments.camera, arguments.units, fps=arguments.fps, topic=arguments.topic, on_error=on_error
    )


def _log(arguments: Namespace, entry: Entry) -> None:
    visit = entry.visit
    why = "nobody is enrolled" if visit.score is None else f"score {visit.score:.3f}, threshold {visit.threshold:.3f}"
    when = f"{entry.time:%Y-%m-%d %H:%M:%S}" if is_camera(arguments.source) else f"{visit.arrived:.1f} s"
    show(arguments, entry.fields(), f"{when}: {visit.name or 'unknown'} ({why})")
    sys.stdout.flush()
