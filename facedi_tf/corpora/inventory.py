"""Every file in a dataset's folder: what it is used as, or why it is passed over."""

import os
from collections.abc import Iterator
from pathlib import Path

from facedi_tf.corpora.corpus import ARCHIVES, SCAN_LIST, Corpus, Record
from facedi_tf.scans import camera_places

Inventory = dict[str, dict[str, list[str]]]  # under "used" and "passed_over", the files of each kind or cause


def inventory(corpus: Corpus, unreadable: set[str]) -> Inventory:
    """`unreadable` has the keys of the records that failed."""
    used = {path: kind for path, kind in corpus.files.items() if kind == SCAN_LIST}
    causes = dict(corpus.files)
    for record in corpus.records:
        if record.path:
            cause = "unreadable" if record.key in unreadable else _why_untested(corpus, record)
            files = {record.path: "scans", record.landmarks: "landmarks", record.colour: "colour pictures"}
            for path, kind in files.items():
                if path:
                    (causes if cause else used)[path] = cause or kind
    cameras = {place for path, kind in used.items() if kind == "scans" for place in camera_places(path)}

    found: Inventory = {"used": {}, "passed_over": {}}
    for path in sorted({*corpus.files, *_on_disk(corpus)}):
        kind = used.get(path) or ("camera files" if path.absolute() in cameras else "")
        cause = causes.get(path) or ("a link to a folder that is listed already" if path.is_dir() else "hidden")
        cause = "an archive, to be unpacked" if path.name.lower().endswith(ARCHIVES) else cause
        name = Path(os.path.relpath(path, corpus.folder)).as_posix()
        found["used" if kind else "passed_over"].setdefault(kind or cause, []).append(name)
    return found


def _why_untested(corpus: Corpus, record: Record) -> str | None:
    if record.role == "unused":
        return "its role is unused"
    is_tested = any(each.is_gallery(record) or each.is_probe(record) for each in corpus.protocols.values())
    return None if is_tested or record.role == "train" else "in no built-in protocol"


def _on_disk(corpus: Corpus) -> Iterator[Path]:
    """With what listings never see: hidden files, and links to folders that they have been through."""
    listed = {folder for path in corpus.files for folder in path.parents}
    roots = [corpus.folder] if corpus.folder else []
    while roots:
        for parent, _, names in roots.pop().walk():
            for path in (parent / name for name in names):  # a link to a folder is among them
                if path in listed:
                    roots.append(path)
                else:
                    yield path
