"""The commands that work on scans and galleries."""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from facedi_tf.cli import options
from facedi_tf.cli.batch import Answer, each_scan, show
from facedi_tf.cli.console import Exit
from facedi_tf.cli.options import chosen_model
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition import Gallery, Recognizer
from facedi_tf.scans import Scan, read_scan


def register(commands: options.Commands) -> None:
    options.add_files(commands.add("embed", embed, "print each scan's embedding", options.scans, options.model))
    command = commands.add("verify", verify, "say whether two scans show one person", options.scans, options.model)
    command.add_argument("scans", type=Path, nargs=2, metavar="SCAN")
    command = commands.add(
        "enroll", enroll, "add scans of a person to a gallery", options.gallery, options.scans, options.model
    )
    command.add_argument("name")
    options.add_files(command)
    options.add_files(
        commands.add("identify", identify, "say who each scan shows", options.gallery, options.scans, options.model)
    )
    commands.add("list", list_people, "list the people in a gallery", options.gallery)
    commands.add("remove", remove, "erase a person from a gallery", options.gallery).add_argument("name")
    command = commands.add("inspect", inspect, "draw what the model saw in a scan", options.scans, options.model)
    command.add_argument("scan", type=Path)
    command.add_argument("--output", type=Path, help="default: <scan's name>.inspect.jpg, in the current folder")


def embed(arguments: Namespace) -> int:
    recognizer = chosen_model(arguments) or Recognizer.load()

    def answer(scan: Scan) -> Answer:
        embedding = recognizer.embed(scan).tolist()
        return {"embedding": embedding}, " ".join(f"{value:.6f}" for value in embedding), True

    return each_scan(arguments, answer)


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

        return each_scan(arguments, answer)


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

        return each_scan(arguments, answer)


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
        raise ScanError(f"{error.cause}; {path} shows the scan", error.source, error.code) from None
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
