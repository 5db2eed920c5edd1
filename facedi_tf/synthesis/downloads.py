"""Fetching a face model's pinned files, which happens only when the user names that model."""

import hashlib
import urllib.request
from pathlib import Path

from facedi_tf.errors import FacediError, first_line
from facedi_tf.files import replacing

_TIMEOUT_SECONDS = 60


def fetch(url: str, digest: str, path: Path) -> Path:
    if not path.exists():
        try:
            with urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as response:
                content = response.read()
        except OSError as error:
            raise FacediError(f"{url}: {first_line(error)}; the path of your own copy works too") from None
        verify(content, digest, url)
        with replacing(path) as partial:
            partial.write_bytes(content)
    return path


def verify(content: bytes, digest: str, source: object) -> None:
    if hashlib.sha256(content).hexdigest() != digest:
        raise FacediError(f"{source}: checksum differs from the pinned revision")
