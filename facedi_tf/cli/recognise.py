"""The commands that work on scans and galleries."""

import json
from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tqdm import tqdm

from facedi_tf.cli.console import Exit, complain, printable
from facedi_tf.corpora.corpus import files_under
from facedi_tf.recognition import Gallery, Recognizer
from facedi_tf.scans import FacediError, Scan, ScanError, is_scan_file, read_scan

Answer = tuple[dict[str, Any], str, bool]  # as JSON, as text, and whether it is a yes


def chosen_model(arguments: Namespace) -> Recognizer | None:
    if arguments.server:
        tls = {"on": True, "off": False}.get(arguments.tls, arguments.tls)
        return Recognizer.connect(arguments.server, arguments.server_model, arguments.timeout, tls)
    return Recognizer.load(arguments.model) if arguments.model else None


def show(arguments: Namespace, fields: dict[str, Any], *lines: str) -> None:
    tqdm.write(json.dumps(fields) if arguments.json else "\n".join(map(printable, lines)))


def embed(arguments: Namespace) -> int:
    recognizer = chosen_model(arguments) or Recognizer.load()

    def answer(scan: Scan) -> Answer:
        embedding = recognizer.embed(scan).tolist()
        return {"embedding": embedding}, " ".join(f"{value:.6f}" for value in embedding), True

    return _each_scan(arguments, answer)


def verify(arguments: Namespace) -> int:
    recognizer = chosen_model(arguments) or Recognizer.load()
    result = recognizer.verify(*(read_scan(path, arguments.camera, arguments.units) for path in arguments.scans))
    verdict = "match" if result.match else "no match"
    show(arguments, asdict(result), f"{verdict} (score {result.score:.3f}, threshold {result.threshold:.3f})")
    return Exit.OK if result.match else Exit.NO


def enroll(arguments: Namespace) -> int:
    with Gallery.open(arguments.gallery, chosen_model(arguments)) as gallery:

        def answer(scan: Scan) -> Answer:
            gallery.enroll(arguments.name, scan)
            return {"enrolled": arguments.name}, f"enrolled as {arguments.name}", True

        return _each_scan(arguments, answer)


def identify(arguments: Namespace) -> int:
    with Gallery.open(_existing(arguments.gallery), chosen_model(arguments)) as gallery:

        def answer(scan: Scan) -> Answer:
            found = gallery.identify(scan)
            detail = (
                "nobody is enrolled"
                if found.score is None
                else f"score {found.score:.3f}, threshold {found.threshold:.3f}"
            )
            fields = asdict(found) | {"candidates": [candidate._asdict() for candidate in found.candidates]}
            return fields, f"{found.name or 'unknown'} ({detail})", found.name is not None

        return _each_scan(arguments, answer)


def list_people(arguments: Namespace) -> int:
    with Gallery.open(_existing(arguments.gallery)) as gallery:
        for name, count in gallery.scan_counts().items():
            show(arguments, {"name": name, "scans": count}, f"{name} ({count} scan{'s' * (count != 1)})")
    return Exit.OK


def remove(arguments: Namespace) -> int:
    with Gallery.open(_existing(arguments.gallery)) as gallery:
        gallery.remove(arguments.name)
    show(arguments, {"removed": arguments.name}, f"removed {arguments.name}")
    return Exit.OK


def inspect(arguments: Namespace) -> int:
    from facedi_tf.evaluation.inspection import draw

    scan = read_scan(arguments.scan, arguments.camera, arguments.units)
    path = arguments.output or Path(f"{arguments.scan.name}.inspect.jpg")
    if path.exists() and path.samefile(arguments.scan):
        raise FacediError(f"{path}: the picture would overwrite the scan; choose another --output")
    try:
        face = (chosen_model(arguments) or Recognizer.load()).analyse(scan)
    except ScanError as error:
        draw(scan, None, path)
        raise ScanError(f"{error.cause}; {path} shows the scan", error.source) from None
    draw(face.scan, face, path)
    fields = {"picture": str(path), "confidence": face.confidence, "quality": face.quality, "angle": face.angle}
    fields |= {"nose_tip": face.nose_tip.tolist(), "pose": face.pose.tolist()}
    show(
        arguments,
        fields,
        f"{path}: confidence {face.confidence:.2f}, quality {face.quality:.2f}, turned {face.angle:.0f} degrees",
    )
    return Exit.OK


def _existing(gallery: Path) -> Path:
    if not gallery.is_file():
        raise FacediError(f"{gallery}: no such gallery; `facedi enroll` makes one")
    return gallery


def _each_scan(arguments: Namespace, answer: Callable[[Scan], Answer]) -> int:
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
                show(arguments, {"file": str(path), "error": error.cause})
            status = Exit.ERROR
    return status
