"""A user's own scans: `<subject>/<scan>`, with an optional `camera.json` and `scans.csv`."""

import os
import posixpath
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np

from facedi_tf.corpora.corpus import SCAN_LIST, Corpus, Record, by_role
from facedi_tf.errors import FacediError
from facedi_tf.files import files_under
from facedi_tf.scans import is_scan_file
from facedi_tf.scans.tables import Table, read_table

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
    causes = {path: _cause(path, index) for path in files}
    return Corpus("folder", str(folder), _with_roles(records), {"default": protocol}, folder=folder, files=causes)


def _cause(path: Path, index: Path | None) -> str:
    if path == index:
        return SCAN_LIST
    if not is_scan_file(path):
        return "not a scan, by its name"
    return "not listed in scans.csv" if index else "not in a person's folder"


def roles_in(table: Table) -> list[str]:
    roles = [role.lower() for role in table["role"]] if "role" in table else [""] * len(table)
    for row, role in enumerate(roles):
        if role not in _ROLES:
            raise table.error(row, f"has the role {role!r}; use train, gallery, probe or unused")
    return roles


def plain_path(name: str) -> str:
    """Windows and macOS ignore case, and macOS may store an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).lower()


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
    on_disk = {plain_path(os.path.relpath(path, root).replace(os.sep, "/")): path for path in files}
    records: dict[str, Record] = {}
    spellings: dict[str, str] = {}
    table = read_table(index, {"path"})
    noses = np.column_stack([table.numbers(name) if name in table else [np.nan] * len(table) for name in _NOSE_COLUMNS])
    for number, (row, role, nose) in enumerate(zip(table.rows(), roles_in(table), noses, strict=True)):
        if not row["path"]:
            raise table.error(number, "has no path")
        name = posixpath.normpath(row["path"].replace("\\", "/"))
        path = root / name if (root / name).exists() else on_disk.get(plain_path(name), root / name)
        key = os.path.relpath(path, root).replace(os.sep, "/")
        subject = row.get("subject") or key.rpartition("/")[0].partition("/")[0]
        if not subject or any(character < " " for character in subject):
            raise table.error(number, f"{key} needs a subject in plain text, from a subject column or its folder")
        if spellings.setdefault(subject.casefold(), subject) != subject:
            raise table.error(number, f"subjects {subject!r} and {spellings[subject.casefold()]!r} differ only in case")
        if np.isnan(nose).any() and not np.isnan(nose).all():
            raise table.error(number, f"the nose tip of {key} needs all of {', '.join(_NOSE_COLUMNS)}")
        nose_tip = None if np.isnan(nose).all() else tuple(nose.tolist())
        colour = root / row["colour"] if row.get("colour") else None
        labels = (row.get("session", ""), row.get("variation", ""), role)
        record = Record(key, subject, *labels, path=path, nose_tip=nose_tip, colour=colour)
        if records.setdefault(key, record) != record:
            raise table.error(number, f"{key} is listed twice, with different values")
    return sorted(records.values(), key=lambda record: record.key)


def _with_roles(records: list[Record]) -> list[Record]:
    enrolled = {record.subject for record in records if record.role == "gallery"}
    result = []
    for record in records:
        result.append(replace(record, role=record.role or ("probe" if record.subject in enrolled else "gallery")))
        if result[-1].role == "gallery":
            enrolled.add(record.subject)
    return result
