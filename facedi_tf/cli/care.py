"""The commands that look after a gallery. Only `upgrade` runs a model."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from facedi_tf.cli import options
from facedi_tf.cli.batch import show
from facedi_tf.cli.console import Exit
from facedi_tf.cli.options import chosen_model
from facedi_tf.door import Gallery
from facedi_tf.recognition.gallery import Status, StoredScan


def register(commands: options.Commands) -> None:
    command = commands.add("list", list_people, "list a gallery's people, and what to expect of it", options.gallery)
    command.add_argument("name", nargs="?", help="list this person's scans")
    command.add_argument("--scans", action="store_true", help="list every scan")
    command.add_argument("--status", action="store_true", help="only what to expect; this is how --json gives it")

    command = commands.add("remove", remove, "erase a person, or one scan, from a gallery", options.gallery)
    whom = command.add_mutually_exclusive_group(required=True)
    whom.add_argument("name", nargs="?")
    whom.add_argument("--scan", type=int, metavar="ID", help="as `facedi list --scans` shows it")

    command = commands.add("rename", rename, "change a name, or join two names of one person", options.gallery)
    command.add_argument("name")
    command.add_argument("new_name")
    command.add_argument("--force", action="store_true", help="join them even if their faces do not match")

    command = commands.add("merge", merge, "add another gallery's people to this one", options.gallery)
    command.add_argument("other", type=Path, help="it is not changed")
    command.add_argument("--force", action="store_true", help="even if names and faces do not match between the two")

    shared = options.gallery, options.scans, options.model
    command = commands.add("upgrade", upgrade, "move a gallery to the shipped model, or to --model", *shared)
    command.add_argument("folder", type=Path, nargs="?", help="with a subfolder for each name (default: kept scans)")
    command.add_argument("--drop-missing", action="store_true", help="erase the scans that cannot be carried over")
    command.add_argument("--force", action="store_true", help="even if a folder does not match its person")
    command.add_argument("--keep-scans", action="store_true", help="keep face crops from now on")

    command = commands.add("threshold", threshold, "show or store a gallery's threshold", options.gallery)
    command.add_argument("--false-match-rate", type=float, metavar="RATE", help="between two people, such as 0.0001")
    command.add_argument("--model", metavar="BUNDLE", help="take the calibration of `facedi evaluate --calibrate`")


def _open(arguments: Namespace) -> Gallery:
    return Gallery.open(arguments.gallery, create=False)


def list_people(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        if arguments.scans or arguments.name is not None:
            for scan in gallery.scans(arguments.name):
                show(arguments, asdict(scan), _scan_line(scan))
        elif arguments.status:
            _show_status(arguments, gallery.status())
        elif counts := gallery.scan_counts():
            for name, count in counts.items():
                show(arguments, {"name": name, "scans": count}, f"{name} ({_counted(count, 'scan')})")
            if not arguments.json:
                show(arguments, {}, "", *_status_lines(gallery.status()))
    return Exit.OK


def remove(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        if arguments.scan is None:
            gallery.remove(arguments.name)
            show(arguments, {"removed": arguments.name}, f"removed {arguments.name}")
        else:
            gallery.remove_scan(arguments.scan)
            show(arguments, {"removed_scan": arguments.scan}, f"removed scan {arguments.scan}")
    return Exit.OK


def rename(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        gallery.rename(arguments.name, arguments.new_name, arguments.force)
    fields = {"renamed": arguments.name, "to": arguments.new_name}
    show(arguments, fields, f"renamed {arguments.name} to {arguments.new_name}")
    return Exit.OK


def merge(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        done = gallery.merge(arguments.other, arguments.force)
    summary = f"added {_counted(done.people, 'person', 'people')} and {_counted(done.stored, 'scan')}"
    doubles = (
        f"{name} has the face of {other}; if they are one person, join them with `facedi rename`"
        for name, other in done.already_enrolled_as.items()
    )
    others = {
        "scans were here already": done.repeated,
        "people were left out, as they were removed here": done.left_out,
        "people were removed, as they were there": done.removed,
    }
    summary += "".join(f"; {count} {what}" for what, count in others.items() if count)
    show(arguments, asdict(done), summary, *doubles)
    return Exit.OK


def upgrade(arguments: Namespace) -> int:
    choices = {key: getattr(arguments, key) for key in ("drop_missing", "force", "keep_scans", "camera", "units")}
    with _open(arguments) as gallery:
        done = gallery.upgrade(arguments.folder, chosen_model(arguments), **choices)
    summary = f"upgraded {_counted(done.people, 'person', 'people')}, with {_counted(done.scans, 'scan')}"
    dropped = [f"dropped {name}: {cause}" for name, cause in done.dropped.items()]
    dropped += [f"dropped some scans of {name}: {cause}" for name, cause in done.thinned.items()]
    show(arguments, asdict(done), summary if done.changed else "the gallery has this model already", *dropped)
    return Exit.OK


def threshold(arguments: Namespace) -> int:
    with _open(arguments) as gallery:
        if arguments.model is not None or arguments.false_match_rate is not None:
            gallery.set_threshold(arguments.model, arguments.false_match_rate)
        _show_status(arguments, gallery.status())
    return Exit.OK


def keeping(status: Status) -> str:
    if status.keeps_scans:
        return "This gallery keeps a 3D crop of each face, so `facedi upgrade` needs nothing else; guard the file."
    return "This gallery keeps no scans, so keep your own in a folder for each name: an upgrade may need them."


def _show_status(arguments: Namespace, status: Status) -> None:
    show(arguments, asdict(status), *_status_lines(status))


def _status_lines(status: Status) -> Iterator[str]:
    varied = _counted(status.people_with_several_poses, "person", "people")
    yield f"{_counted(status.people, 'person', 'people')}, {_counted(status.scans, 'scan')}, model {status.model[:12]}."
    yield {
        "not yet": "Not adapted yet; that starts with the second person.",
        "to the mean": "Adapted to its people's mean. Enrol people in several poses, and it learns the camera too.",
        "to the camera": f"Adapted to its people's mean, and to the camera from {varied} with several poses.",
    }[status.adapted]
    expected = (
        f"Threshold {status.threshold:.3f}: expect under {100 * status.stranger_rate:g}% of strangers to be named"
    )
    if (named := status.named_from_one_frame) is not None:
        expected += f", and about {named:.0%} of enrolled people from one frame, going by their enrolled scans"
    yield expected + "."
    yield keeping(status)
    if status.why_upgrade:
        yield f"Run `facedi upgrade`: {status.why_upgrade}."


def _scan_line(scan: StoredScan) -> str:
    pose = None if scan.angle is None else f"turned {scan.angle:.0f} degrees, quality {scan.quality:.2f}"
    details = (scan.name, scan.file, scan.enrolled, pose, "kept" if scan.kept else None)
    return f"{scan.id}: " + ", ".join(filter(None, details))


def _counted(count: int, one: str, several: str = "") -> str:
    return f"{count} {one if count == 1 else several or one + 's'}"
