"""Answering many scans, and printing the answers as text or JSON."""

import json
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm

from facedi_tf.cli.console import Exit, complain, printable
from facedi_tf.corpora.corpus import files_under
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.scans import Scan, is_scan_file, read_scan

Answer = tuple[dict[str, Any], str, bool]  # as JSON, as text, and whether it is a yes


def show(arguments: Namespace, fields: dict[str, Any], *lines: str) -> None:
    tqdm.write(json.dumps(fields) if arguments.json else "\n".join(map(printable, lines)))


def each_scan(arguments: Namespace, answer: Callable[[Scan], Answer]) -> int:
    """A bad scan is reported, and the others are still answered."""
    paths: list[Path] = []
    for path in arguments.scans:
        found = list(filter(is_scan_file, files_under(path))) if path.is_dir() else [path]
        if not found:
            raise FacediError(f"{path}: no scans in this folder")
        paths += found
    status = Exit.OK
    for path in tqdm(paths, unit="scan", delay=1, leave=False, disable=None):
        try:
            fields, text, yes = answer(read_scan(path, arguments.camera, arguments.units))
            show(arguments, {"file": str(path)} | fields, f"{path}: {text}")
            status = max(status, Exit.OK if yes else Exit.NO)
        except ScanError as error:
            complain(str(error))
            if arguments.json:
                show(arguments, {"file": str(path), "error": error.cause, "code": error.code})
            status = Exit.ERROR
    return status
