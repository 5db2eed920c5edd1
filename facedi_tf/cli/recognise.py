"""The commands that recognise people."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from tqdm import tqdm

from facedi_tf.cli import care, live, options
from facedi_tf.cli.batch import Answer, each_scan, report, scan_paths, show
from facedi_tf.cli.console import OUT_OF_MEMORY, Exit
from facedi_tf.cli.options import chosen_model
from facedi_tf.door import Gallery
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition import Recognizer
from facedi_tf.recognition.gallery import Enrolment, Identification, Status, clean_name
from facedi_tf.recognition.scoring import Evidence
from facedi_tf.scans import Scan, read_scan
from facedi_tf.video.read import is_video


def register(commands: options.Commands) -> None:
    options.add_files(commands.add("embed", embed, "print each scan's embedding", options.scans, options.model))
    with_a_gallery = options.gallery, options.scans, options.model
    summary = "say whether two scans show one person, or whether scans show the person called --name"
    command = commands.add("verify", verify, summary, *with_a_gallery)
    command.add_argument("scans", type=Path, nargs="+", metavar="SCAN", help="a file, or a folder of one person's")
    command.add_argument("--name", help="the enrolled person whom they claim to be")

    command = commands.add("enroll", enroll, "add scans of a person to a gallery", *with_a_gallery, live.stream)
    command.add_argument("name")
    options.add_files(command)
    command.add_argument(
        "--guided", action="store_true", help="say what to do, and pick frames from a camera, recording or folder"
    )
    command.add_argument("--force", action="store_true", help="even if the scans do not match, or have another name")
    command.add_argument(
        "--keep-scans", action="store_const", const=True, help="for a new gallery: keep face crops, for upgrades"
    )
    command = commands.add("identify", identify, "say who each scan shows", *with_a_gallery)
    options.add_files(command)
    command.add_argument("--one-person", action="store_true", help="the scans show one person: give one answer")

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
    reader = _Reader(arguments)
    if arguments.name is not None:
        with Gallery.open(arguments.gallery, chosen_model(arguments), create=False) as gallery:
            result = gallery.verify(arguments.name, reader.one_person(gallery.recognizer, arguments.scans))
    elif len(arguments.scans) == 2:
        recognizer = chosen_model(arguments) or Recognizer.load()
        result = recognizer.verify(*(reader.one_person(recognizer, [path]) for path in arguments.scans))
    else:
        raise FacediError(f"verify takes two scans, or --name and any number, but got {len(arguments.scans)}")
    verdict = "match" if result.match else "no match"
    show(arguments, asdict(result), f"{verdict} (score {result.score:.3f}, threshold {result.threshold:.3f})")
    return max(reader.status, Exit.OK if result.match else Exit.NO)


def enroll(arguments: Namespace) -> int:
    clean_name(arguments.name)  # before a gallery is made for it
    source, *others = map(str, arguments.scans)
    if others and arguments.guided:
        raise FacediError("--guided takes one camera, recording or folder")
    with Gallery.open(arguments.gallery, chosen_model(arguments), keep_scans=arguments.keep_scans) as gallery:
        if others or not (arguments.guided or is_video(source)):
            return _enroll_files(arguments, gallery)
        status = live.enroll_guided(arguments, source, gallery)
        if not arguments.json and (now := gallery.status()).people == 1:
            show(arguments, {}, _about_upgrades(now))
        return status


def _enroll_files(arguments: Namespace, gallery: Gallery) -> int:
    reader = _Reader(arguments)
    try:
        done = gallery.enroll(arguments.name, reader.scans(arguments.scans), arguments.force)
    except ScanError as error:
        if not reader.files:  # and the reader has said why
            return Exit.ERROR
        errors = error.refused or [error.about(reader.title(arguments.scans))]
        return max(report(arguments, each) for each in errors)
    status = max([reader.status, *(report(arguments, error) for error in done.refused)])
    refused, notes = {error.source for error in done.refused}, list(_notes(done, gallery.status()))
    fields = {"enrolled": arguments.name, "already_enrolled_as": done.already_enrolled_as, "notes": notes}
    for file in (file for file in reader.files if file not in refused):
        show(arguments, {"file": file} | fields, f"{file}: enrolled as {arguments.name}")
    if notes and not arguments.json:
        show(arguments, {}, *notes)
    return status


def _notes(done: Enrolment, status: Status) -> Iterator[str]:
    if done.repeated:
        yield f"Repeated scans are stored once, so {done.stored} of these {done.stored + done.repeated} were added."
    if done.weak_match:
        yield f"These scans do not match the earlier ones of {done.name}; check them with `facedi list --scans`."
    if other := done.already_enrolled_as:
        yield (
            f"This face is already enrolled as {other}, and gets neither name while it fits both. "
            "If they are one person, join them with `facedi rename`."
        )
    if status.scans == done.stored:
        yield _about_upgrades(status)


def _about_upgrades(status: Status) -> str:
    return care.keeping(status) + ("" if status.keeps_scans else " Or start the gallery with --keep-scans.")


def identify(arguments: Namespace) -> int:
    with Gallery.open(arguments.gallery, chosen_model(arguments), create=False) as gallery:
        if not arguments.one_person:
            return each_scan(arguments, lambda scan: _answer(gallery.identify(scan)))
        reader = _Reader(arguments)
        try:
            evidence = reader.one_person(gallery.recognizer, arguments.scans)
        except ScanError as error:
            return report(arguments, error) if reader.files else Exit.ERROR
        fields, text, named = _answer(gallery.identify(evidence))
    fields |= {"files": reader.files, "frames": evidence.frames}
    show(arguments, fields, f"{reader.title(arguments.scans)}: {text}")
    return max(reader.status, Exit.OK if named else Exit.NO)


def _answer(found: Identification) -> Answer:
    detail = (
        "nobody is enrolled" if found.score is None else f"score {found.score:.3f}, threshold {found.threshold:.3f}"
    )
    if found.ambiguous:
        detail += f"; too like both {found.candidates[0].name} and {found.candidates[1].name}"
    fields = {key: getattr(found, key) for key in ("name", "score", "threshold", "ambiguous")}
    fields["candidates"] = [candidate._asdict() for candidate in found.candidates]
    return fields, f"{found.name or 'unknown'} ({detail})", bool(found)


@dataclass
class _Reader:
    """Reads one person's files, one at a time. Those that cannot be read are reported, and the rest still count."""

    arguments: Namespace
    files: list[str] = field(default_factory=list)
    status: Exit = Exit.OK

    def scans(self, given: list[Path]) -> Iterator[Scan]:
        for path in tqdm(list(scan_paths(given)), unit="scan", delay=1, leave=False, disable=None):
            try:
                if isinstance(path, ScanError):
                    raise path
                scan = read_scan(path, self.arguments.camera, self.arguments.units)
            except ScanError as error:
                self.status = report(self.arguments, error)
            except MemoryError:
                self.status = report(self.arguments, ScanError(OUT_OF_MEMORY, str(path)))
            else:
                self.files.append(scan.source)
                yield scan

    def one_person(self, recognizer: Recognizer, given: list[Path]) -> Evidence:
        if len(given) == 1 and not given[0].is_dir():  # with nothing else to go on, its error is the only one
            self.files.append(str(given[0]))
            return recognizer.evidence(read_scan(given[0], self.arguments.camera, self.arguments.units))
        try:
            return recognizer.evidence(self.scans(given))
        except ScanError as error:
            raise error.about(error.source or self.title(given)) from None

    @staticmethod
    def title(given: list[Path]) -> str:
        return str(given[0]) + (f" and {len(given) - 1} more" if len(given) > 1 else "")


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
