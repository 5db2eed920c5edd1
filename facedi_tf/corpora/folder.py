"""A user's own scans: `<subject>/<scan>`, with an optional `camera.json` and `scans.csv`."""

import os
import posixpath
from dataclasses import replace
from pathlib import Path

from facedi_tf.corpora.corpus import Corpus, Record, by_role
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.files import files_under
from facedi_tf.scans import is_scan_file, tables

_ROLES = ("train", "gallery", "probe", "unused", "")
_NOSE_COLUMNS = ("nose_x", "nose_y", "nose_z")


def listing(folder: Path) -> Corpus:
    if not folder.is_dir():
        raise FacediError(f"{folder}: no such folder")
    files = list(files_under(folder))
    root = _unwrapped(folder, files)
    index = next((path for path in files if path.parent == root and path.name.lower() == "scans.csv"), None)
    records = _listed(root, index, files) if index else _found(root, files)
    if not records:
        raise FacediError(f"{folder}: no scans there; expected <subject>/<scan>, such as ada/front.ply")
    if garbled := next(
        (record for record in records if record.key.encode(errors="ignore").decode() != record.key), None
    ):
        raise FacediError(f"{garbled.path}: the file's name is not UTF-8; rename it")
    protocol = by_role("the roles in scans.csv, or else each person's first scan against their others")
    return Corpus("folder", str(folder), _with_roles(records), {"default": protocol})


def read_list(path: Path, required: set[str]) -> list[dict[str, str]]:
    """The rows of a CSV file that names scans, with paths and roles in one spelling."""
    try:
        rows = tables.read_rows(path, required)
    except (ScanError, OSError) as error:
        raise FacediError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    for row in rows:
        if not row.get("path"):
            raise FacediError(f"{path}: the row {list(row.values())} has no path")
        row["path"], row["role"] = posixpath.normpath(row["path"].replace("\\", "/")), row.get("role", "").lower()
        if row["role"] not in _ROLES:
            raise FacediError(f"{path}: {row['path']} has role {row['role']!r}; use train, gallery, probe or unused")
    return rows


def _unwrapped(folder: Path, files: list[Path]) -> Path:
    """Step through the wrapper folders that unpacking leaves."""
    wanted = [path.parent for path in files if path.name.lower() == "scans.csv"]
    wanted += [path.parent.parent for path in files if is_scan_file(path) and path.parent != folder]
    root = Path(os.path.commonpath(wanted)) if wanted else folder
    indexes = [path for path in files if path.name.lower() == "scans.csv" and path.parent != root]
    if indexes and root not in [path.parent for path in files if path.name.lower() == "scans.csv"]:
        raise FacediError(f"{folder}: holds several datasets; choose one, such as {indexes[0].parent}")
    return root


def _found(root: Path, files: list[Path]) -> list[Record]:
    scans = [(path, path.relative_to(root)) for path in files if is_scan_file(path) and root in path.parent.parents]
    return [Record(key.as_posix(), key.parts[0], "/".join(key.parts[1:-1]), key.stem, path=path) for path, key in scans]


def _listed(root: Path, index: Path, files: list[Path]) -> list[Record]:
    on_disk = {os.path.relpath(path, root).replace(os.sep, "/").lower(): path for path in files}
    records: dict[str, Record] = {}
    spellings: dict[str, str] = {}
    for row in read_list(index, {"path"}):
        path = root / row["path"]
        path = path if path.exists() else on_disk.get(row["path"].lower(), path)
        key = os.path.relpath(path, root).replace(os.sep, "/")
        subject = row.get("subject") or key.rpartition("/")[0].partition("/")[0]
        if not subject or any(character < " " for character in subject):
            raise FacediError(f"{index}: {key} needs a subject in plain text, from a subject column or its folder")
        if spellings.setdefault(subject.casefold(), subject) != subject:
            raise FacediError(
                f"{index}: subjects {subject!r} and {spellings[subject.casefold()]!r} differ only in case"
            )
        try:
            cells = [row.get(column, "") for column in _NOSE_COLUMNS]
            nose_tip = tuple(map(tables.number, cells)) if any(cells) else None
        except ScanError as error:
            raise FacediError(f"{index}: the nose tip of {key}: {error}") from None
        colour = root / row["colour"] if row.get("colour") else None
        labels = (row.get("session", ""), row.get("variation", ""), row["role"])
        record = Record(key, subject, *labels, path=path, nose_tip=nose_tip, colour=colour)
        if records.setdefault(key, record) != record:
            raise FacediError(f"{index}: {key} is listed twice, with different values")
    return sorted(records.values(), key=lambda record: record.key)


def _with_roles(records: list[Record]) -> list[Record]:
    enrolled = {record.subject for record in records if record.role == "gallery"}
    result = []
    for record in records:
        result.append(replace(record, role=record.role or ("probe" if record.subject in enrolled else "gallery")))
        if result[-1].role == "gallery":
            enrolled.add(record.subject)
    return result
