"""3D face recognition from depth cameras and scanners."""

import argparse
from typing import NoReturn

from facedi_tf.cli import console
from facedi_tf.errors import FacediError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FacediError(f"{message} (see {self.prog} --help)")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version  # slow to import

        print("facedi", version("facedi"))
        parser.exit()


def _parser() -> argparse.ArgumentParser:
    # Imported here, so that a failure to load NumPy or LiteRT is reported like any other.
    from facedi_tf.cli import care, live, options, recognise, records, research

    parser = _Parser("facedi", description=__doc__, epilog=options.EXIT_CODES)
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = options.Commands(parser)
    for group in (recognise, care, live, records, research):
        group.register(commands)
    return parser


def _dispatch() -> int:
    arguments = _parser().parse_args()
    return arguments.handler(arguments)


def main() -> None:
    console.run(_dispatch)
