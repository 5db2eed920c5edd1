"""Names for cached work. A name is a digest of everything that went in, so a stale result is never reused."""

import hashlib
from functools import cache
from pathlib import Path

# Raise this to drop all cached work.
_VERSION = 1
PACKAGE = Path(__file__).parent.parent


def digest(*inputs: object) -> str:
    return hashlib.sha256(repr((_VERSION, inputs)).encode()).hexdigest()[:16]


@cache
def code_in(*places: str) -> str:
    """A digest of the source in these files and folders of the package, since a researcher edits losses and sensors."""
    paths = [path for place in places for path in (PACKAGE / place, *sorted((PACKAGE / place).rglob("*.py")))]
    return digest(*(path.read_bytes() for path in paths if path.is_file()))
