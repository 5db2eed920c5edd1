"""3D face recognition from depth cameras and scanners."""

import argparse
from typing import NoReturn

from facedi_tf.cli import console, live, options, recognise, research
from facedi_tf.errors import FacediError


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FacediError(f"{message} (see {self.prog} --help)")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser("facedi", description=__doc__, epilog=options.EXIT_CODES)
    commands = options.Commands(parser)
    for group in (recognise, live, research):
        group.register(commands)
    return parser


def _dispatch() -> int:
    arguments = _parser().parse_args()
    return arguments.handler(arguments)


def main() -> None:
    console.run(_dispatch)
