"""Which frames may be stored, and under which name."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import PurePath

import numpy as np

from facedi_tf.errors import ScanError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.gallery.crops import crop_of
from facedi_tf.recognition.gallery.search import Search
from facedi_tf.recognition.gallery.tables import Entry
from facedi_tf.recognition.recognizer import Frames, Recognizer, each_of, several_people
from facedi_tf.recognition.scoring import Evidence, Observation, clearly_differ

_REPEATED = 0.9995  # the cosine of one scan with itself, after another format or another machine
_STRANGERS_SPREADS = 1  # a score this near to the strangers' mean is theirs


@dataclass(frozen=True)
class Enrolment:
    name: str
    stored: int
    repeated: int = 0  # frames that were stored already
    already_enrolled_as: str | None = None  # another name with this face; neither is given while both are there
    weak_match: bool = False  # with this name's earlier scans: not clearly someone else, but not a match either
    refused: list[ScanError] = field(default_factory=list)  # frames of a list that were left out


class PoorScans(ScanError):
    """No frame would do. It reads as the first frame's error, and `refused` has all of them."""

    def __init__(self, cause: str, source: str = "", code: str = "no_face", refused: Sequence[ScanError] = ()) -> None:
        super().__init__(cause, source, code)  # type: ignore[arg-type]
        self.refused = list(refused) or [self]


def examine(recognizer: Recognizer, name: str, frames: Frames, keep_scans: bool) -> tuple[list[Entry], list[ScanError]]:
    """The frames to store, and why the others are not. Turned ones are kept if another would do alone."""
    entries, errors, anchored = [], [], False
    enrolled = datetime.now(UTC).isoformat(timespec="seconds")
    for item in each_of(frames):
        try:
            face = recognizer.face_in(item)
            try:
                face.check_enrolment()
                anchored = True
            except ScanError as error:
                if error.code != "turned":
                    raise
                errors.append(error.with_traceback(None))
            file = PurePath(face.scan.source).name.encode(errors="replace").decode() or None
            entries.append(Entry(name, frame_of(face), enrolled, file, crop_of(face) if keep_scans else None))
        except ScanError as error:
            errors.append(error.with_traceback(None))
    if not anchored:
        first = errors[0] if errors else ScanError("no frames were given", code="no_face")
        raise PoorScans(first.cause, first.source, first.code, errors)
    return entries, [error for error in errors if error.code != "turned"]


def frame_of(face: Face) -> Observation:
    return Observation(face.embedding, face.view, face.distance, face.quality)


def evidence_of(entries: Iterable[Entry]) -> Evidence:
    return Evidence(entry.frame for entry in entries)


def without_repeats(entries: Sequence[Entry], stored: Iterable[Entry] = ()) -> list[Entry]:
    earlier = [entry.frame.embedding for entry in stored]
    embeddings = np.array(earlier + [entry.frame.embedding for entry in entries])
    return [
        entry
        for row, entry in enumerate(entries, len(earlier))
        if not (embeddings[:row] @ embeddings[row] >= _REPEATED).any()
    ]


def admit(search: Search, name: str, entries: Sequence[Entry], force: bool) -> tuple[list[Entry], Enrolment]:
    """The entries that are new. Raises `ScanError` if they are clearly not the person who has this name."""
    stored, offered = list(search.tables.entries(name)), evidence_of(entries)
    source = entries[0].file or "" if len(entries) == 1 else ""
    if offered.shows_several_people(search.calibration) and not force:
        raise several_people()
    new, found = without_repeats(entries, stored), search.identify(offered)
    resembled = (other for other, _ in found.candidates if other != name and (found or found.ambiguous))
    other = None if found.name == name else next(resembled, None)
    matches = True
    if stored and new:
        known, strangers = evidence_of(stored), search.strangers(offered)
        score = search.score(offered, known)
        as_a_stranger = score < math.tanh(strangers.centre + _STRANGERS_SPREADS * strangers.spread)
        plainly = offered.embedding @ known.embedding >= search.calibration.threshold
        matches = bool(score >= strangers.threshold(1) or (plainly and not as_a_stranger and not other))
        if not (matches or force) and (other or as_a_stranger or clearly_differ(offered, known, search.calibration)):
            instead = f", but matches {other!r}" if other else ""
            cause = f"not enrolled: this face is not the one enrolled as {name!r}{instead}"
            raise ScanError(f"{cause}; if it is the same person, force it", source, "mismatch")
    return new, Enrolment(name, len(new), len(entries) - len(new), other, not matches)
