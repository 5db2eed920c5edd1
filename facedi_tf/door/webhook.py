"""Posting each stored visit to a URL: signed as Standard Webhooks specifies, in order, and until it is accepted."""

import base64
import hashlib
import json
import os
import re
import secrets
from contextlib import closing, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import standardwebhooks

from facedi_tf.door.recorder import Recorder
from facedi_tf.door.visits import StoredVisit
from facedi_tf.door.worker import Worker
from facedi_tf.errors import FacediError, first_line

SECRET_VARIABLE = "FACEDI_WEBHOOK_SECRET"
_SECRET = re.compile(r"(whsec_)?([A-Za-z0-9+/]{4}){6,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_CONNECTIONS = {"http": HTTPConnection, "https": HTTPSConnection}
_TIMEOUT_SECONDS = 10
_LAST_CHANCE_SECONDS = 2


class Webhook(Worker):
    """A URL that is new to the record starts with the next visit. A known one carries on where it stopped."""

    def __init__(self, recorder: Recorder, url: str) -> None:
        super().__init__("post to the webhook", self._post_stored, interval=1, patience=5)
        self._recorder, self._record, self._url = recorder, recorder.gallery.record, urlsplit(_checked(url))
        self._signer = standardwebhooks.Webhook(_secret(Path(f"{recorder.gallery.path}.webhook-secret")))
        self._place = f"posted to {hashlib.sha256(url.encode()).hexdigest()}"  # a URL's path is often a password
        self._saved = self._record.setting(self._place)
        self._posted = recorder.latest if self._saved is None else self._saved
        with suppress(FacediError):  # a full disk; each step tries again
            self._save_place()
        recorder.listeners.append(self.wake)

    def __exit__(self, *_: object) -> None:
        """The last visits of a recording, or of a shutdown, need not wait for the next start."""
        self._recorder.flush(_LAST_CHANCE_SECONDS)
        self.wait_until(lambda: self.problem is not None or not self.backlog, _TIMEOUT_SECONDS / 2)
        super().__exit__()

    @property
    def backlog(self) -> int:
        return max(self._recorder.latest - self._posted, 0)

    def _post_stored(self) -> None:
        while not self.stopping.is_set():
            self._save_place()
            latest = self._record.latest()
            if not (waiting := self._recorder.gallery.visits(after=self._posted, limit=1)):
                self._posted = latest  # the rest have expired, or the record has been replaced
                return
            self._post(waiting[0])
            self._posted = waiting[0].id

    def _save_place(self) -> None:
        if self._saved != self._posted:
            self._record.save_setting(self._place, self._posted)
            self._saved = self._posted

    def _post(self, visit: StoredVisit) -> None:
        """With `http.client`, which follows no redirect: that would turn the POST into a GET, and lose the visit."""
        url, body, sent = self._url, json.dumps(visit.fields()), datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": visit.key,
            "webhook-timestamp": str(int(sent.timestamp())),
            "webhook-signature": self._signer.sign(visit.key, sent, body),
        }
        try:
            with closing(_CONNECTIONS[url.scheme](url.netloc, timeout=_TIMEOUT_SECONDS)) as connection:
                connection.request("POST", url._replace(scheme="", netloc="", fragment="").geturl(), body, headers)
                reply = connection.getresponse()
        except (OSError, HTTPException) as error:
            raise FacediError(f"{url.netloc}: {first_line(error)}") from None
        if not 200 <= reply.status < 300:
            raise FacediError(f"{url.netloc} answered {reply.status}")


def _checked(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = re.fullmatch(r"[!-~]+", url) and parts.username is None
        if is_plain and parts.scheme in _CONNECTIONS and parts.hostname and parts.port != 0:
            return url
    raise FacediError("a webhook needs a URL such as http://HOST:PORT/PATH, in ASCII and with no space or password")


def _secret(path: Path) -> str:
    if (secret := os.environ.get(SECRET_VARIABLE)) is None:
        if not path.exists() or not path.stat().st_size:
            path.touch(0o600)
            path.write_text(f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}\n", "ascii")
        secret = path.read_text("utf-8-sig", errors="replace")
    if not _SECRET.fullmatch(secret.strip()):
        home = f"${SECRET_VARIABLE}" if SECRET_VARIABLE in os.environ else path
        raise FacediError(f"{home}: a webhook's secret is base64, as from `openssl rand -base64 32`")
    return secret.strip()
