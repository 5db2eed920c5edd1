"""Answering many scans, and printing the answers as text or JSON."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from facedi_tf.cli.console import OUT_OF_MEMORY, Exit, complain, printable
from facedi_tf.errors import ScanError
from facedi_tf.files import files_under
from facedi_tf.scans import Scan, is_scan_file, read_scan

Answer = tuple[dict[str, Any], str, bool]  # as JSON, as text, and whether it is a yes
_FEWEST_FOR_A_BAR = 3


def show(arguments: Namespace, fields: dict[str, Any], *lines: str) -> None:
    write = sys.modules["tqdm"].tqdm.write if "tqdm" in sys.modules else print  # around a progress bar, if any
    write(json.dumps(fields) if arguments.json else "\n".join(map(printable, lines)))


def with_progress[Item](scans: Sequence[Item]) -> Iterable[Item]:
    """A bar on a terminal, for a batch. tqdm would take a tenth of one scan's whole command to import."""
    if len(scans) < _FEWEST_FOR_A_BAR or not sys.stderr.isatty():
        return scans
    from tqdm import tqdm

    return tqdm(scans, unit="scan", delay=1, leave=False)


def scan_paths(given: Iterable[Path]) -> Iterator[Path | ScanError]:
    """Each file, and each folder's scans; and an error for a folder that is empty, or cannot be listed."""
    for path in given:
        if not os.path.isdir(path):  # noqa: PTH112  (unlike Path's, it never raises; reading says what is wrong)
            yield path
            continue
        failures: list[OSError] = []
        found = list(filter(is_scan_file, files_under(path, failures.append)))
        yield from (ScanError(str(failure.strerror), failure.filename) for failure in failures)
        yield from found
        if not found and not failures:
            yield ScanError("no scans in this folder", str(path))


def each_scan(arguments: Namespace, answer: Callable[[Scan], Answer]) -> int:
    """A bad scan is reported, and the others are still answered."""
    status = Exit.OK
    for path in with_progress(list(scan_paths(arguments.scans))):
        if isinstance(path, ScanError):
            status = report(arguments, path)
            continue
        try:
            fields, text, yes = answer(read_scan(path, arguments.camera, arguments.units))
        except ScanError as error:
            status = report(arguments, error if error.source else error.about(str(path)))
        except MemoryError:
            status = report(arguments, ScanError(OUT_OF_MEMORY, str(path)))
        else:
            show(arguments, {"file": str(path)} | fields, f"{path}: {text}")
            status = max(status, Exit.OK if yes else Exit.NO)
    return status


def report(arguments: Namespace, error: ScanError) -> Exit:
    complain(str(error))
    if arguments.json:
        show(arguments, {"file": error.source, "error": error.cause, "code": error.code})
    return Exit.ERROR
