"""Running the application until it is told to stop."""

import logging
import signal
import socket
import ssl
import sys
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType
from urllib.parse import quote

import python_multipart  # noqa: F401  (FastAPI would only miss it later)
import uvicorn

from facedi_tf.door import Gallery
from facedi_tf.errors import FacediError, first_line
from facedi_tf.recognition.live.log import Entry
from facedi_tf.service.app import make_app
from facedi_tf.service.door import Door, Source
from facedi_tf.service.settings import Settings, is_loopback

_GRACE_SECONDS = 10  # for the requests in hand


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, door: Door | None) -> None:
        super().__init__(config)
        self._door = door

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        if self._door is not None:
            self._door.stopping.set()  # which ends the streams of visits
        super().handle_exit(sig, frame)


def run(gallery: Gallery, settings: Settings, source: Source | None, on_visit: Callable[[Entry], object]) -> None:
    token, token_home = settings.token()
    door = None if source is None else Door(gallery, source, on_visit)
    config = uvicorn.Config(
        make_app(gallery, settings, token, door),
        log_config=None,
        access_log=False,  # a removal's address has the name in it
        server_header=False,
        proxy_headers=False,
        ws="none",
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.key,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    try:
        config.load()
    except (ssl.SSLError, OSError) as error:
        raise FacediError(f"{settings.certificate}: cannot be used with its key ({first_line(error)})") from None
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # the client is told

    server = _Server(config, door)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        if door is not None:
            door.start()
            stack.callback(door.stop)
        for number in (signal.SIGINT, signal.SIGTERM):  # uvicorn raises the signal again when it has stopped
            signal.signal(number, server.handle_exit)
        _announce(settings, listener.getsockname()[1], token if door else None, token_home)
        server.run([listener])


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise FacediError(f"cannot listen on {settings.host}, port {settings.port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms between its parts
    return listener


def _announce(settings: Settings, port: int, page_token: str | None, token_home: str) -> None:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"{'https' if settings.certificate else 'http'}://{host}:{port}/"
    print(f"facedi: serving {address} with the token in {token_home}", file=sys.stderr)
    if page_token and sys.stderr.isatty():  # never into a log
        print(f"facedi: open {address}#token={quote(page_token, safe='')}", file=sys.stderr)
    if not (is_loopback(settings.host) or settings.certificate):
        print("facedi: without --certificate, the token and faces cross the network unencrypted", file=sys.stderr)
