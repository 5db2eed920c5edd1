"""Who changed what, and when."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

_actor = ContextVar("actor", default="")


@dataclass(frozen=True)
class Change:
    time: str  # ISO 8601, in UTC
    who: str
    action: str
    name: str | None  # a token's, or the person's present one; None once they are removed
    person: str | None = None  # the same in all of one person's changes


class Logged(NamedTuple):
    """A change as a gallery stores it, which is without a name."""

    id: int
    time: str
    who: str
    action: str
    person: int


@contextmanager
def acting_as(who: str) -> Iterator[None]:
    """Changes that this thread makes in the block are logged as made by `who`, and not by this machine's user."""
    with _actor.set(who):
        yield


def actor() -> str:
    try:
        return _actor.get() or getpass.getuser()
    except OSError:  # a container can run as a user who has no name
        return "unknown"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")
