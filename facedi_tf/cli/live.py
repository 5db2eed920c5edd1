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

from facedi_tf.cli import options, records
from facedi_tf.cli.batch import report, show
from facedi_tf.cli.console import Exit
from facedi_tf.cli.relay import LOG_FORMAT, relayed_streams
from facedi_tf.door import Gallery, StoredVisit
from facedi_tf.door.watching import Door
from facedi_tf.errors import ScanError
from facedi_tf.scans import Scan, read_camera
from facedi_tf.video.frames import USUAL_FPS
from facedi_tf.video.read import is_camera, is_demo, read_frames

SOURCES = "realsense, realsense:SERIAL, demo, a recording, a TIFF or NPY stack, a folder, or a quoted pattern"
_FLUSH_SECONDS = 1

stream = options.Parser(add_help=False)
stream.add_argument("--fps", type=float, default=USUAL_FPS, help="for frames that have no times (default: %(default)g)")
stream.add_argument("--topic", help="the depth images to read, in a ROS bag of several cameras")


def register(commands: options.Commands) -> None:
    zone = options.Parser(add_help=False)
    zone.add_argument("--within", type=float, metavar="MM", help="people who come no nearer than this make no visit")
    shared = (options.gallery, options.scans, stream, zone, records.keeping, options.model)
    commands.add("watch", watch, "print one line for each person who comes by", *shared).add_argument(
        "source", help=SOURCES
    )
    command = commands.add("serve", serve, "answer over HTTP; with a source, also watch it and serve a page", *shared)
    command.add_argument("source", nargs="?", help=SOURCES)
    command.add_argument("--repeat", action="store_true", help="play a recording again each time that it ends")
    command.add_argument(
        "--keep-scans", action="store_true", default=None, help="a new gallery keeps each face's crop, for upgrades"
    )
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
    statuses, stopping = {Exit.OK}, _stop_request()

    def tell(visit: StoredVisit) -> None:
        _print(arguments, visit)
        statuses.add(Exit.OK if visit else Exit.NO)

    def damaged(error: ScanError) -> None:
        running.recorder.flush(_FLUSH_SECONDS)  # so that the lines are in the order of the frames
        statuses.add(report(arguments, error))

    with (
        relayed_streams(stopping) as output,
        closing(_frames(arguments, arguments.source, damaged)) as frames,
        # A door that shares its people may start with none.
        Gallery.open(arguments.gallery, options.chosen_model(arguments), create=bool(arguments.sync)) as gallery,
        records.running(arguments, gallery, tell) as running,
    ):
        door = Door(running.recorder, arguments.within)
        see = door.try_to_see if is_camera(arguments.source) else door.see  # a recording can be watched again
        try:
            for frame in itertools.takewhile(lambda _: not (stopping.is_set() or output.is_broken), frames):
                see(frame)
        finally:
            door.finish()
        while not (running.recorder.flush(_FLUSH_SECONDS) or stopping.is_set()):
            pass
    if output.error:
        raise output.error
    return Exit.OK if stopping.is_set() else max(statuses)


def enroll_guided(arguments: Namespace, source: str, gallery: Gallery) -> int:
    """`facedi enroll`, from a stream."""
    from facedi_tf.recognition.live.guide import TIMEOUT_SECONDS, guided_enrolment

    timeout = TIMEOUT_SECONDS if is_camera(source) else math.inf  # a recording ends by itself
    logging.basicConfig(format=LOG_FORMAT)  # for an unplugged camera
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
    from facedi_tf.service.camera import Source
    from facedi_tf.service.settings import Settings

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
        within=arguments.within,
    )
    stopping = _stop_request()
    with (
        relayed_streams(stopping),
        Gallery.open(arguments.gallery, options.chosen_model(arguments), keep_scans=arguments.keep_scans) as gallery,
        records.running(arguments, gallery, partial(_print, arguments)) as running,
    ):
        server.run(settings, source, stopping, *running)
    return Exit.OK


def _stop_request() -> threading.Event:
    """Ctrl-C and SIGTERM end the frames instead of the program, so that whoever is in view is still stored."""
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    return stopping


def _frames(arguments: Namespace, source: str, on_error: Callable[[ScanError], object]) -> Generator[Scan]:
    return read_frames(
        source, arguments.camera, arguments.units, fps=arguments.fps, topic=arguments.topic, on_error=on_error
    )


def _print(arguments: Namespace, visit: StoredVisit) -> None:
    why = "nobody is enrolled" if visit.score is None else f"score {visit.score:.3f}, threshold {visit.threshold:.3f}"
    when = f"{visit.time:%Y-%m-%d %H:%M:%S}" if is_camera(arguments.source) else f"{visit.arrived:.1f} s"
    show(arguments, visit.fields(), f"{when}: {visit.name or 'unknown'} ({why})")
