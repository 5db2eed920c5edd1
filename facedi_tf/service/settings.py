"""How the service is set up, and its owner's token."""

import ipaddress
import os
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from facedi_tf.errors import FacediError
from facedi_tf.scans import Camera

TOKEN_VARIABLE = "FACEDI_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,1024}")


@dataclass(frozen=True)
class Settings:
    host: str
    port: int
    token_file: Path
    most_bytes: int  # in one request
    other_hosts: tuple[str, ...] = ()
    certificate: Path | None = None
    key: Path | None = None
    camera: Camera | None = None  # for uploads that bring none
    units: str | None = None
    within: float | None = None  # mm; people who stay farther away make no visit

    def __post_init__(self) -> None:
        if not 0 <= self.port <= 65535:
            raise FacediError(f"the port must be from 0 to 65535, got {self.port}")
        if self.most_bytes <= 0:
            raise FacediError("the upload limit must be at least 1 MiB")
        if self.key and not self.certificate:
            raise FacediError("a key needs its certificate")

    def token(self) -> tuple[str, str]:
        """The owner's token, and where it is kept. There is no way to run without one."""
        if TOKEN_VARIABLE in os.environ:
            token, home = os.environ[TOKEN_VARIABLE], f"${TOKEN_VARIABLE}"
        else:
            with suppress(FileExistsError), open(self.token_file, "x", encoding="ascii", opener=_private) as file:  # noqa: PTH123
                print(secrets.token_urlsafe(32), file=file)
            token, home = self.token_file.read_text(encoding="utf-8-sig", errors="replace"), str(self.token_file)
        if not _TOKEN.fullmatch(token.strip()):
            raise FacediError(f"{home}: a token needs at least 16 ASCII characters, and no spaces")
        return token.strip(), home


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
