"""A dataset as a list of records, and a way to read each one."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from facedi_tf.errors import FacediError, ScanError
from facedi_tf.files import files_under
from facedi_tf.scans import Scan, camera_places, read_scan

Landmarks = dict[str, np.ndarray]
NOSE_TIP = "nose tip"
SCAN_LIST = "the list of scans"
_MOST_LANDMARK_GAP_MM = 15
ARCHIVES = (".zip", ".rar", ".7z", ".tar", ".tgz", ".tar.gz")


@dataclass(frozen=True)
class Record:
    key: str  # unique in its dataset, and the same in every copy of it
    subject: str
    session: str = ""
    variation: str = ""
    role: str = ""  # "train", "gallery", "probe" or "unused", where the dataset decides
    path: Path | None = None
    nose_tip: tuple[float, ...] | None = None
    landmarks: Path | None = None
    colour: Path | None = None


class Loaded(NamedTuple):
    scan: Scan
    landmarks: Landmarks
    problems: tuple[str, ...] = ()  # with the landmarks; the scan is still used


class Protocol(NamedTuple):
    description: str
    is_gallery: Callable[[Record], bool]
    is_probe: Callable[[Record], bool]  # asked only of records that are not in the gallery
    augment_gallery: bool = False  # whether rotated copies are matched against, too


@dataclass(frozen=True)
class Reader:
    """Reads a record. It is small and picklable, so that it can travel to Beam workers."""

    parse_landmarks: Callable[[Path], Landmarks] | None = None

    def scan(self, record: Record) -> Scan:
        assert record.path is not None
        return read_scan(record.path)

    def __call__(self, record: Record) -> Loaded:
        scan = self.scan(record)
        landmarks: Landmarks = {NOSE_TIP: np.array(record.nose_tip)} if record.nose_tip else {}
        problems = []
        if record.landmarks and self.parse_landmarks:
            try:
                landmarks = self.parse_landmarks(record.landmarks)
            except (OSError, ValueError, IndexError) as error:
                problems.append(f"{record.landmarks}: cannot read the landmarks ({error})")
        nose_tip = landmarks.get(NOSE_TIP)
        if nose_tip is not None and not (gap := distance_to(scan, nose_tip)) <= _MOST_LANDMARK_GAP_MM:
            problems.append(f"{record.path}: the nose landmark is {gap:.0f} mm off the scan, so it is not used")
            nose_tip = None
        return Loaded(replace(scan, nose_tip=nose_tip), landmarks, tuple(problems))


@dataclass(frozen=True)
class Corpus:
    name: str
    source: str  # for people to read
    records: list[Record]
    protocols: dict[str, Protocol]  # the first is the default
    read: Reader = field(default_factory=Reader)
    synthetic: bool = False
    published: dict[str, int] = field(default_factory=dict)  # "people", "scans"
    folder: Path | None = None
    files: dict[Path, str] = field(default_factory=dict)  # what each is, should no record name it

    @property
    def citations(self) -> list[str]:
        """Keys in citations.bib."""
        if self.synthetic:
            return ["ict_facekit"] if "ICT-FaceKit" in self.source else []
        return [] if self.name == "folder" else [self.name]

    def counts(self) -> dict[str, int]:
        used = [record for record in self.records if record.role != "unused"]
        return {"people": len({record.subject for record in used}), "scans": len(used)}

    @property
    def is_published_set(self) -> bool:
        """Whether this copy is whole, so that results on it can stand beside published ones."""
        return bool(self.published) and self.counts() == self.published

    def fingerprint(self) -> str:
        """Changes when any file or label does."""
        digest = hashlib.sha256(repr(self.read if self.synthetic else self.name).encode())
        for record in self.records:
            files = [path.stat() for path in (record.path, record.landmarks, record.colour) if path and path.exists()]
            digest.update(repr((record, [(file.st_size, file.st_mtime_ns) for file in files])).encode())
        for camera in sorted({place for r in self.records if r.path for place in camera_places(r.path)}):
            digest.update(camera.read_bytes() if camera.is_file() else b"")
        return digest.hexdigest()[:16]


def distance_to(scan: Scan, point: np.ndarray) -> float:
    return float(np.sqrt((np.square(scan.points - point.astype(np.float32)) @ np.ones(3, np.float32)).min()))


class Delivery:
    """A downloaded dataset's files by name, however its folders were unpacked, moved or split."""

    def __init__(self, folder: Path, title: str, layout: str, contact: str) -> None:
        self.folder, self.title, self.layout, self.contact = folder, title, layout, contact
        self.paths = list(files_under(folder)) if folder.is_dir() else []
        self.causes: dict[Path, str] = {}  # for `Corpus.files`, where the listing knows better
        self.by_name: dict[str, Path] = {}
        for path in self.paths:  # of two copies, a cut-short one is the smaller
            kept = self.by_name.setdefault(path.name.lower(), path)
            if kept is not path and path.exists() and (not kept.exists() or path.stat().st_size > kept.stat().st_size):
                self.by_name[path.name.lower()] = path

    def matching(self, pattern: str) -> Iterator[tuple[re.Match[str], Path]]:
        for path in self.by_name.values():
            if match := re.fullmatch(pattern, path.name, re.IGNORECASE):
                yield match, path

    def named(self, name: str) -> Path | None:
        return self.by_name.get(name.lower())

    def corpus(self, name: str, records: list[Record], protocols: dict[str, Protocol], **more: Any) -> Corpus:
        used = {path.name.lower() for r in records for path in (r.path, r.landmarks, r.colour) if path}
        used |= {each.removesuffix(".gz") for each in used}
        files = {
            path: "a second copy, or a namesake, of a file that is used"
            if path.name.lower() in used
            else f"not a file that {self.title}'s reader takes"
            for path in self.paths
        }
        source = f"{self.title} in {self.folder}"
        return Corpus(name, source, records, protocols, folder=self.folder, files=files | self.causes, **more)

    def checked(self, records: Iterable[Record]) -> list[Record]:
        """One record for each key, in key order."""
        unique = {record.key: record for record in records}
        if unique:
            return sorted(unique.values(), key=lambda record: record.key)
        archive = next((path for path in [self.folder, *self.paths] if path.name.lower().endswith(ARCHIVES)), None)
        state = (
            f"unpack {archive.name} first"
            if archive
            else "no scans there"
            if self.folder.is_dir()
            else "no such folder"
        )
        raise FacediError(
            f"{self.folder.absolute()}: {state}; expected {self.title} as {self.layout}. Ask for it at {self.contact}"
        )


def by_role(description: str) -> Protocol:
    return Protocol(description, lambda record: record.role == "gallery", lambda record: record.role == "probe")


def unreadable(record: Record, error: ScanError) -> str:
    return str(error) if error.source else f"{record.path or record.key}: {error}"
