"""What every request passes before any of its body is read: the site that it came from, its token and its size."""

from collections.abc import Collection
from http import HTTPStatus

import anyio
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from facedi_tf.door import Token, Tokens, acting_as
from facedi_tf.errors import FacediError
from facedi_tf.service.problems import Refusal, response_to
from facedi_tf.service.settings import Settings, is_loopback

_BROWSER_RULES = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """The token travels in a header and never in a cookie, so a browser adds it to no other site's requests."""

    def __init__(self, app: ASGIApp, settings: Settings, tokens: Tokens, public: Collection[str]) -> None:
        self._app, self._settings, self._tokens, self._public = app, settings, tokens, public

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        received = 0

        async def limited_receive() -> Message:
            """A chunked body does not state its length. Starlette's own limit refuses in plain text, not JSON."""
            nonlocal received
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        async def send_with_rules(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_BROWSER_RULES)
            await send(message)

        headers, answer, who = Headers(scope=scope), self._app, ""
        try:
            self._check_site(headers)
            if scope["path"] not in self._public:
                scope["state"]["token"] = token = await self._token_in(headers)
                who = token.name
            self._check_size(int(headers.get("content-length", 0)))
        except (Refusal, FacediError) as error:
            answer = response_to(error)
        with acting_as(who):
            await answer(scope, limited_receive, send_with_rules)

    def _check_site(self, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        known = {name.lower() for name in self._settings.other_hosts}
        # Another site can point its own name at 127.0.0.1, but then it sends that name.
        if is_loopback(self._settings.host) and not (is_loopback(_name_in(host)) or _name_in(host) in known):
            cause = f"this service is not {host[:100]!r}; behind a reverse proxy, give that name to --allow-host"
            raise Refusal(HTTPStatus.FORBIDDEN, "other_site", cause)
        if origin is not None and (site := origin.lower().partition("://")[2]) != host and _name_in(site) not in known:
            raise Refusal(HTTPStatus.FORBIDDEN, "other_site", "pages of other sites may not use this service")

    async def _token_in(self, headers: Headers) -> Token:
        if (token := await anyio.to_thread.run_sync(self._tokens.holder, secret_in(headers))) is None:
            cause = "that token is wrong, or was revoked; an administrator can make another: `facedi token add`"
            raise Refusal(HTTPStatus.UNAUTHORIZED, "wrong_token", cause)
        return token

    def _check_size(self, size: int) -> None:
        if size > self._settings.most_bytes:
            cause = f"the request is larger than the limit of {self._settings.most_bytes >> 20} MiB"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_large", cause)


def secret_in(headers: Headers) -> str:
    scheme, _, secret = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise Refusal(HTTPStatus.UNAUTHORIZED, "no_token", "send the token, as `Authorization: Bearer TOKEN`")
    return secret.strip()


def _name_in(host: str) -> str:
    """Without its port, or an IPv6 address's brackets."""
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
