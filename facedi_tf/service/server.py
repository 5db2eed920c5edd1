"""Running the application until it is told to stop."""

import asyncio
import logging
import socket
import ssl
import sys
import threading
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING
from urllib.parse import quote

import python_multipart  # noqa: F401  (FastAPI would only miss it later)
import uvicorn

from facedi_tf.door import Recorder, Tokens
from facedi_tf.door.webhook import Webhook
from facedi_tf.errors import FacediError, first_line
from facedi_tf.service.app import Service, make_app
from facedi_tf.service.camera import CameraThread, Source
from facedi_tf.service.connections import Listener
from facedi_tf.service.health import health_of
from facedi_tf.service.settings import Settings, is_loopback

if TYPE_CHECKING:  # it needs the postgres extra
    from facedi_tf.door.sync import Sync

_GRACE_SECONDS = 10  # for the requests in hand
_LAST_VISITS_SECONDS = 3


class _Server(uvicorn.Server):
    def __init__(self, service: Service, listener: Listener, stopping: threading.Event) -> None:
        super().__init__(_config(service, listener))
        self._service, self._listener, self._stopping = service, listener, stopping

    async def on_tick(self, counter: int) -> bool:
        self._listener.drop_idle()
        return await super().on_tick(counter) or self._stopping.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Whoever is still in view is stored before the streams end, so that they are streamed too."""
        if self._service.camera:
            await asyncio.to_thread(self._service.camera.stop)
        await asyncio.to_thread(self._service.recorder.flush, _LAST_VISITS_SECONDS)
        self._service.closing.set()
        await super().shutdown(sockets)


def run(
    settings: Settings,
    source: Source | None,
    stopping: threading.Event,
    recorder: Recorder,
    webhook: Webhook | None = None,
    sync: Sync | None = None,
) -> None:
    secret, secret_home = settings.token()
    camera = source and CameraThread(source, recorder, settings.within)
    health = partial(health_of, camera.door if camera else None, recorder, webhook, sync)
    service = Service(settings, Tokens(recorder.gallery.record, secret), recorder, camera, health)
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # both log each bad request; its client is told
    logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
    with _listen(settings) as listener:
        server = _Server(service, listener, stopping)
        with camera or nullcontext():
            _announce(settings, listener.getsockname()[1], secret if camera else None, secret_home)
            server.run([listener])


def _config(service: Service, listener: Listener) -> uvicorn.Config:
    settings = service.settings
    config = uvicorn.Config(
        listener.timing(make_app(service)),
        loop="asyncio",  # uvloop would accept connections without asking the listener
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
    return config


def _listen(settings: Settings) -> Listener:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise FacediError(f"cannot listen on {settings.host}, port {settings.port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer waits 40 ms between its parts
    return Listener(listener)


def _announce(settings: Settings, port: int, page_token: str | None, token_home: str) -> None:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    address = f"{'https' if settings.certificate else 'http'}://{host}:{port}/"
    print(f"facedi: serving {address} with the token in {token_home}", file=sys.stderr)
    if page_token and sys.stderr.isatty():  # never into a log
        print(f"facedi: open {address}#token={quote(page_token, safe='')}", file=sys.stderr)
    if not (is_loopback(settings.host) or settings.certificate):
        print("facedi: without --certificate, the token and faces cross the network unencrypted", file=sys.stderr)
