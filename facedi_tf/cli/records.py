"""The commands for a door's record, tokens and sharing, and the options that `watch` and `serve` have for them."""

import io
import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

from facedi_tf.cli import options
from facedi_tf.cli.batch import show
from facedi_tf.cli.console import Exit, complain
from facedi_tf.door import Gallery, Recorder, Scope, StoredVisit, Tokens
from facedi_tf.door.visits import KEEP_DAYS, as_csv
from facedi_tf.errors import FacediError

if TYPE_CHECKING:
    from facedi_tf.door.sync import Sync
    from facedi_tf.door.webhook import Webhook

_PAGE = 1000
_URL = "postgresql://HOST/DATABASE; postgresql:// alone takes the PG* variables"

door, keeping = options.Parser(add_help=False), options.Parser(add_help=False)
for parser in (door, keeping):
    parser.add_argument("--door", metavar="NAME", help="this door's name; it is remembered (default: the host's)")
keeping.add_argument(
    "--keep-visits", type=float, metavar="DAYS", help=f"it is remembered (default: {KEEP_DAYS} at first)"
)
keeping.add_argument("--webhook", metavar="URL", help="post each visit there, signed")
keeping.add_argument("--sync", metavar="URL", help=f"share people with other doors: {_URL}")


class Running(NamedTuple):
    recorder: Recorder
    webhook: Webhook | None
    sync: Sync | None


@contextmanager
def running(arguments: Namespace, gallery: Gallery, tell: Callable[[StoredVisit], object]) -> Iterator[Running]:
    """What the options in `keeping` ask for."""
    from facedi_tf.door.webhook import Webhook

    recorder, sync = Recorder(gallery, tell, arguments.keep_visits, arguments.door), None
    webhook = None if arguments.webhook is None else Webhook(recorder, arguments.webhook)
    if arguments.sync is not None:
        from facedi_tf.door.sync import Sync

        sync = Sync(gallery, arguments.sync, arguments.door)
    with sync or nullcontext(), recorder, webhook or nullcontext():
        yield Running(recorder, webhook, sync)


def register(commands: options.Commands) -> None:
    command = commands.add("visits", list_visits, "list the stored visits, oldest first", options.gallery)
    command.add_argument("--name", help="only this person's")
    command.add_argument("--since", metavar="TIME", help="such as 2027-01-31 or 2027-01-31T09:30")
    command.add_argument("--until", metavar="TIME", help="a date alone includes that day")
    command.add_argument("--after", type=int, default=0, metavar="ID", help="only those with a higher id")
    command.add_argument("--limit", type=int, metavar="COUNT", help="stop after this many")
    command.add_argument("--csv", action="store_true", help="print a table for a spreadsheet")

    commands.add("changes", list_changes, "list who enrolled, renamed and removed whom, and when", options.gallery)

    summary = "fetch what other doors have changed, and send what this one has"
    command = commands.add("sync", sync_once, summary, options.gallery, door)
    command.add_argument("url", help=_URL)
    command.add_argument("--keep-scans", action="store_true", help="if the gallery is new, keep face crops in it")

    token = commands.group("token", "add, list or revoke the tokens of `facedi serve`")
    command = token.add("add", add_token, "make a token, and print its secret", options.gallery)
    command.add_argument("name", help="who or what will use it")
    command.add_argument(
        "--scope", action="append", choices=list(map(str, Scope)), help="repeat for several (default: watch)"
    )
    token.add("list", list_tokens, "list the tokens, without their secrets", options.gallery)
    token.add("revoke", revoke_token, "stop a token from working, at once", options.gallery).add_argument("name")


def _open(arguments: Namespace) -> Gallery:
    return Gallery.open(arguments.gallery, create=False)


def list_visits(arguments: Namespace) -> int:
    if arguments.csv and arguments.json:
        raise FacediError("give --csv or --json, not both")
    with _open(arguments) as gallery:
        found = _in_pages(gallery, arguments)
        if arguments.csv:
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", newline="")
            sys.stdout.writelines(as_csv(found))
            return Exit.OK
        for visit in found:
            who = visit.name or ("removed" if visit.removed else "unknown")
            show(arguments, visit.fields(), f"{visit.id}: {visit.time:%Y-%m-%d %H:%M:%S} {who}, at {visit.door}")
    return Exit.OK


def _in_pages(gallery: Gallery, arguments: Namespace) -> Iterator[StoredVisit]:
    """So that a slow reader holds no lock, and a long record is never all in memory. Bad options raise at once."""

    def page(after: int, wanted: int) -> list[StoredVisit]:
        return gallery.visits(arguments.name, arguments.since, arguments.until, after=after, limit=min(wanted, _PAGE))

    def pages(found: list[StoredVisit], wanted: int) -> Iterator[StoredVisit]:
        while found:
            yield from found
            wanted -= len(found)
            found = page(found[-1].id, wanted)

    wanted = sys.maxsize if arguments.limit is None else arguments.limit
    return pages(page(arguments.after, wanted), wanted)


def list_changes(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        for change in gallery.changes():
            whom = change.name or f"person {change.person}"
            show(arguments, asdict(change), f"{change.time} {change.who}: {change.action} {whom}")
    return Exit.OK


def sync_once(arguments: Namespace) -> int:
    from facedi_tf.door.postgres import Database

    Database(arguments.url)  # a bad URL must not leave a new gallery behind
    logging.basicConfig(format="facedi: %(message)s")
    with Gallery.open(arguments.gallery, keep_scans=arguments.keep_scans or None) as gallery:
        done = gallery.sync(arguments.url, arguments.door)
    show(arguments, asdict(done), f"people fetched: {done.fetched}, sent: {done.sent}; visits sent: {done.visits}")
    return Exit.OK


def add_token(arguments: Namespace) -> int:
    scopes = arguments.scope or [Scope.WATCH]
    with _open(arguments) as gallery:
        secret = Tokens(gallery.record).add(arguments.name, scopes)
    show(arguments, {"name": arguments.name, "scopes": scopes, "token": secret}, secret)
    if sys.stdout.isatty():
        complain("copy it now: it cannot be shown again")
    return Exit.OK


def list_tokens(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        for token in Tokens(gallery.record).all():
            show(arguments, asdict(token), f"{token.name}: {', '.join(token.scopes)} (added {token.created})")
    return Exit.OK


def revoke_token(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        Tokens(gallery.record).revoke(arguments.name)
    show(arguments, {"revoked": arguments.name}, f"revoked {arguments.name}")
    return Exit.OK
