"""3D face recognition from depth cameras and scanners."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from facedi_tf.cli import console
from facedi_tf.scans import FacediError

_EXIT_CODES = (
    "Exit codes: 0 yes or done; 1 no match, a stranger, or a dataset with problems; 2 an error or unusable scan."
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FacediError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    output, model, scans, gallery, dataset = (argparse.ArgumentParser(add_help=False) for _ in range(5))
    output.add_argument("--json", action="store_true", help="print one JSON object a line")
    source = model.add_mutually_exclusive_group()
    source.add_argument("--model", metavar="BUNDLE", help="a model bundle (default: the gallery's, or the shipped one)")
    source.add_argument("--server", metavar="HOST:PORT", help="use a model on TensorFlow Serving")
    model.add_argument("--server-model", metavar="NAME", default="facedi", help="the served model's name")
    model.add_argument("--timeout", type=float, default=10.0, help="seconds to wait for the server")
    model.add_argument("--tls", metavar="on|off|CA_FILE", help="default: on, unless the server is this machine")
    scans.add_argument(
        "--camera", metavar="JSON", help="intrinsics for depth images (default: a camera.json beside them)"
    )
    scans.add_argument("--units", choices=("mm", "cm", "m"), type=str.lower, help="in place of the guess")
    gallery.add_argument("--gallery", type=Path, default=Path("people.db"), help="default: people.db")
    dataset.add_argument("folder", type=Path, nargs="?", help="the dataset's folder")
    dataset.add_argument("--dataset", default="folder", help="folder, frgc, bosphorus, eurecom, rap3df or synthetic")

    parser: argparse.ArgumentParser = _Parser("facedi", description=__doc__, epilog=_EXIT_CODES)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, handler: str, summary: str, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        added = commands.add_parser(
            name, help=summary, description=summary, parents=[*parents, output], epilog=_EXIT_CODES
        )
        added.set_defaults(handler=handler)
        return added

    def files(added: argparse.ArgumentParser) -> None:
        added.add_argument("scans", type=Path, nargs="+", metavar="SCAN", help="files, or folders of them")

    files(command("embed", "recognise.embed", "print each scan's embedding", scans, model))
    verify = command("verify", "recognise.verify", "say whether two scans show one person", scans, model)
    verify.add_argument("scans", type=Path, nargs=2, metavar="SCAN")
    enroll = command("enroll", "recognise.enroll", "add scans of a person to a gallery", gallery, scans, model)
    enroll.add_argument("name")
    files(enroll)
    files(command("identify", "recognise.identify", "say who each scan shows", gallery, scans, model))
    command("list", "recognise.list_people", "list the people in a gallery", gallery)
    command("remove", "recognise.remove", "erase a person from a gallery", gallery).add_argument("name")
    inspect = command("inspect", "recognise.inspect", "draw what the model saw in a scan", scans, model)
    inspect.add_argument("scan", type=Path)
    inspect.add_argument("--output", type=Path, help="default: <scan's name>.inspect.jpg, in the current folder")

    evaluate = command(
        "evaluate", "research.evaluate", "test a model on a dataset, and set its threshold", dataset, model
    )
    evaluate.add_argument("--protocol", action="append", help="a name, open_set or a CSV file; may be repeated")
    evaluate.add_argument("--output", type=Path, default=Path("runs/evaluate"), help="default: runs/evaluate")
    evaluate.add_argument(
        "--calibrate",
        type=float,
        metavar="RATE",
        help="write <output>/bundle with a threshold for this false-match rate",
    )
    evaluate.add_argument("--face-model", default="procedural", help="for the synthetic dataset")
    command("check-dataset", "research.check_dataset", "read a dataset and report what looks wrong", dataset)
    tables = command("tables", "research.tables", "run the papers' tables, beside the published figures")
    for name in ("frgc", "bosphorus", "eurecom"):
        tables.add_argument(f"--{name}", type=Path, metavar="FOLDER")
    tables.add_argument("--recipe", default="thesis", help="thesis, or quick for a trial")
    tables.add_argument("--only", nargs="+", metavar="TABLE", help="such as 6.2 IV depth stretch")
    tables.add_argument("--output", type=Path, default=Path("runs/tables"), help="default: runs/tables")
    return parser


def _dispatch() -> int:
    arguments = _parser().parse_args()
    module, function = arguments.handler.split(".")
    return getattr(import_module(f"facedi_tf.cli.{module}"), function)(arguments)


def main() -> None:
    console.run(_dispatch)
