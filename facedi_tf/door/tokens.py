"""Who may use the service, and for what. The record keeps only a digest of each secret."""

import hashlib
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from facedi_tf.changes import Change, actor, now
from facedi_tf.door.record import Record
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import clean_name

OWNER = "owner"


class Scope(StrEnum):
    WATCH = "watch"
    IDENTIFY = "identify"
    ADMIN = "admin"


@dataclass(frozen=True)
class Token:
    name: str
    scopes: tuple[Scope, ...]
    created: str | None = None  # an ISO time

    def allows(self, scope: Scope) -> bool:
        return scope in self.scopes or Scope.ADMIN in self.scopes


class NoSuchToken(FacediError):
    """No token has this name."""


class NameTaken(FacediError):
    """Another token has this name."""


class Tokens:
    """Every call reads the file, so a change by any process counts at once."""

    def __init__(self, record: Record, owner: str | None = None) -> None:
        """`owner` is the secret that the service was started with. It is an administrator's."""
        self._record, self._owner = record, owner

    def holder(self, secret: str) -> Token | None:
        if self._owner and secrets.compare_digest(_digest(secret), _digest(self._owner)):
            return Token(OWNER, (Scope.ADMIN,))
        return next(iter(self._where("digest = ?", _digest(secret))), None)

    def all(self) -> list[Token]:
        return self._where("revoked IS NULL")

    def add(self, name: str, scopes: Iterable[str]) -> str:
        """Returns the secret, which cannot be shown again."""
        name, wanted = clean_name(name), set(scopes)
        if not wanted or not wanted <= set(Scope):
            raise FacediError(f"a token needs one or more of the scopes {', '.join(Scope)}, got {sorted(wanted)}")
        secret = f"facedi_{secrets.token_urlsafe(32)}"
        with self._record.writing() as db:
            taken = db.execute("SELECT 1 FROM tokens WHERE name = ? AND revoked IS NULL", (name,)).fetchone()
            if taken or name == OWNER:
                raise NameTaken(f"there is a token named {name!r} already; choose another name")
            values = name, " ".join(scope for scope in Scope if scope in wanted), _digest(secret), now(), actor()
            db.execute("INSERT INTO tokens VALUES (?, ?, ?, ?, ?, NULL, NULL)", values)
        return secret

    def revoke(self, name: str) -> None:
        if (name := clean_name(name)) == OWNER:
            raise FacediError("to revoke the owner's token, delete its file or change $FACEDI_TOKEN, and restart")
        if name not in (token.name for token in self.all()):
            raise NoSuchToken(f"{self._record.path}: there is no token named {name!r}")
        with self._record.writing() as db:
            change = "UPDATE tokens SET digest = NULL, revoked = ?, revoked_by = ? WHERE name = ? AND revoked IS NULL"
            db.execute(change, (now(), actor(), name))

    def changes(self) -> list[Change]:
        added = "SELECT added, added_by, 'added token', name FROM tokens"
        revoked = "SELECT revoked, revoked_by, 'revoked token', name FROM tokens WHERE revoked IS NOT NULL"
        with self._record.reading() as db:
            return [Change(*row) for row in db.execute(f"{added} UNION ALL {revoked}")]

    def _where(self, condition: str, *values: object) -> list[Token]:
        with self._record.reading() as db:
            rows = db.execute(f"SELECT name, scopes, added FROM tokens WHERE {condition} ORDER BY name", values)
            return [Token(name, tuple(map(Scope, scopes.split())), added) for name, scopes, added in rows]


def _digest(secret: str) -> bytes:
    """The secrets are random and long, so a fast hash gives nothing away."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()
