"""The options that several commands share, and what they mean."""

import argparse
from collections.abc import Callable
from pathlib import Path

from facedi_tf.recognition import Recognizer

EXIT_CODES = (
    "Exit codes: 0 yes or done; 1 no match, a stranger, or a dataset with problems; 2 an error or unusable scan."
)
Parser = argparse.ArgumentParser
Handler = Callable[[argparse.Namespace], int]


class _Once(argparse.Action):
    def __call__(self, parser: Parser, namespace: argparse.Namespace, value: object, name: str | None = None) -> None:
        if getattr(namespace, self.dest) is not None:
            parser.error(f"{name} is given twice; only `facedi compare` takes several")
        setattr(namespace, self.dest, value)


output, model, scans, gallery, dataset = (Parser(add_help=False) for _ in range(5))
output.add_argument("--json", action="store_true", help="print one JSON object a line")
source = model.add_mutually_exclusive_group()
source.add_argument(
    "--model", action=_Once, metavar="BUNDLE", help="a model bundle (default: the gallery's, or the shipped one)"
)
source.add_argument("--server", metavar="HOST:PORT", help="use a model on TensorFlow Serving")
model.add_argument("--server-model", metavar="NAME", default="facedi", help="the served model's name")
model.add_argument("--timeout", type=float, default=10.0, help="seconds to wait for the server")
model.add_argument("--tls", metavar="on|off|CA_FILE", help="default: on, unless the server is this machine")
scans.add_argument(
    "--camera",
    metavar="FILE|NAME",
    help="for depth images; a name is such as kinect-v2 (default: the nearest camera.json)",
)
scans.add_argument("--units", choices=("mm", "cm", "m"), type=str.lower, help="in place of the guess")
gallery.add_argument("--gallery", type=Path, default=Path("people.db"), help="default: people.db")
dataset.add_argument("folder", type=Path, nargs="?", help="the dataset's folder")
dataset.add_argument("--dataset", default="folder", help="folder, frgc, bosphorus, eurecom, rap3df or synthetic")


class Commands:
    """Each file of commands has `register(commands)`, and imports slow libraries only inside its handlers."""

    def __init__(self, parser: Parser) -> None:
        self._subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(self, name: str, handler: Handler, summary: str, *shared: Parser) -> Parser:
        added = self._subparsers.add_parser(
            name, help=summary, description=summary, parents=[*shared, output], epilog=EXIT_CODES
        )
        added.set_defaults(handler=handler)
        return added

    def group(self, name: str, summary: str) -> Commands:
        return Commands(self._subparsers.add_parser(name, help=summary, description=summary))


def add_files(command: Parser) -> None:
    command.add_argument("scans", type=Path, nargs="+", metavar="SCAN", help="files, or folders of them")


def chosen_model(arguments: argparse.Namespace) -> Recognizer | None:
    if arguments.server:
        tls = {"on": True, "off": False}.get(arguments.tls, arguments.tls)
        return Recognizer.connect(arguments.server, arguments.server_model, arguments.timeout, tls)
    return Recognizer.load(arguments.model) if arguments.model else None
