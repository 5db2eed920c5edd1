"""A limit on connections, and on how long a client may keep one waiting.

uvicorn has neither: it times a connection only after its first answer, and at `limit_concurrency` it keeps the idle
ones and refuses everyone else.
"""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_CONNECTIONS = 500  # half of the 1,024 files that a process may usually open
IDLE_SECONDS = 10
_MOST_CLOSING = 32  # a dropped connection keeps its file until the event loop has closed it


@dataclass
class _Connection:
    socket: socket.socket
    requests: int = 0  # on which the service is working, rather than waiting for the client
    since: float = field(default_factory=time.monotonic)
    is_dropped: bool = False

    @contextmanager
    def counting(self, requests: int) -> Iterator[None]:
        self.requests += requests
        self.since = time.monotonic()
        try:
            yield
        finally:
            self.requests -= requests
            self.since = time.monotonic()

    def drop(self) -> None:
        self.is_dropped = True
        with suppress(OSError):  # the client has gone already
            self.socket.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    """It counts connections as it accepts them, so those that never finish a TLS handshake count too."""

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        self._connections: dict[tuple[str, int], _Connection] = {}

    def accept(self) -> tuple[socket.socket, Any]:
        self._connections = {client: each for client, each in self._connections.items() if each.socket.fileno() >= 0}
        if len(self._connections) >= MOST_CONNECTIONS + _MOST_CLOSING:
            raise BlockingIOError  # the event loop asks again
        accepted, address = super().accept()
        self._connections[address[:2]] = _Connection(accepted)
        if sum(not each.is_dropped for each in self._connections.values()) > MOST_CONNECTIONS:
            min(self._idle(), key=lambda each: each.since).drop()
        return accepted, address

    def drop_idle(self) -> None:
        for connection in self._idle():
            if time.monotonic() - connection.since > IDLE_SECONDS:
                connection.drop()

    def timing(self, app: ASGIApp) -> ASGIApp:
        """A connection is idle unless `app` is working on it: also while it waits to read a body, or to write."""

        async def timed_app(scope: Scope, receive: Receive, send: Send) -> None:
            if (connection := self._connections.get(scope.get("client") or ("", 0))) is None:
                return await app(scope, receive, send)
            more_body = True

            async def timed_receive() -> Message:
                nonlocal more_body
                with connection.counting(-1 if more_body else 0):  # after the body, this only waits for a hang-up
                    message = await receive()
                more_body = message.get("more_body", False)
                return message

            async def timed_send(message: Message) -> None:
                with connection.counting(-1):
                    await send(message)

            with connection.counting(+1):
                await app(scope, timed_receive, timed_send)

        return timed_app

    def _idle(self) -> list[_Connection]:
        return [each for each in self._connections.values() if each.requests <= 0 and not each.is_dropped]
