"""People's names."""

import unicodedata
from collections.abc import Sequence

from facedi_tf.errors import FacediError

_LONGEST_NAME = 256
_MOST_LISTED = 10


class NotEnrolled(FacediError):
    """The gallery has no such person or scan."""


class BadName(FacediError):
    """A name that cannot be used."""


def clean_name(name: str) -> str:
    """One spelling for names that look the same."""
    cleaned = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(cleaned) <= _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in cleaned):
        raise BadName(f"a name needs 1 to {_LONGEST_NAME} characters and no control codes, got {name[:40]!r}")
    return cleaned


def listed(items: Sequence[str]) -> str:
    """The first few, for a one-line message."""
    more = len(items) - _MOST_LISTED
    return ", ".join(items[:_MOST_LISTED]) + (f" and {more} more" if more > 0 else "")
