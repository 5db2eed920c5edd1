"""Runs an absl main with its own flags, so that a wrong one gets a single line."""

import logging
import sys
from collections.abc import Callable
from typing import NoReturn

from absl import flags

from facedi_tf.cli import console
from facedi_tf.errors import FacediError


def run(work: Callable[[], None], values: flags.FlagValues, description: str | None) -> NoReturn:
    def parse_and_work() -> None:
        if {"-h", "--help"} & set(sys.argv):
            print(description, values.get_help(include_special_flags=False).split("\n", 2)[2], sep="\n\n")
            return
        try:
            _, *unknown = values(sys.argv)
        except flags.Error as error:
            raise FacediError(f"{error} (see --help)") from None
        if unknown:
            raise FacediError(f"unexpected argument {unknown[0]!r}; flags look like --name=value (see --help)")
        logging.disable(logging.WARNING)
        work()

    console.run(parse_and_work)
