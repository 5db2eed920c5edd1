"""Which scans may be stored, and under which name. Unless forced, each must positively match."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import PurePath

from facedi_tf.errors import FacediError, ScanError
from facedi_tf.recognition.face import flaws
from facedi_tf.recognition.gallery.people import Entry, new_key, without_repeats
from facedi_tf.recognition.gallery.results import Enrolment
from facedi_tf.recognition.gallery.search import Search
from facedi_tf.recognition.recognizer import Frames, Recognizer, each_of, several_people
from facedi_tf.recognition.scoring import Comparator, Evidence, Observation
from facedi_tf.recognition.scoring.evidence import template_of
from facedi_tf.scans.crops import crop_of

_LONGEST_NAME = 256
_UNVOUCHED = "not enrolled: this frame does not match the others; add the poses in between, or force it"


class NotEnrolled(FacediError):
    """The gallery has no such person or scan."""


class BadName(FacediError):
    """A name that cannot be used."""


class AlreadyEnrolled(ScanError):
    """The face belongs to the person called `name`."""

    name: str


def clean_name(name: str) -> str:
    """One spelling for names that look the same."""
    trimmed = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(trimmed) <= _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in trimmed):
        raise BadName(f"a name needs 1 to {_LONGEST_NAME} characters and no control codes, got {name[:40]!r}")
    return " ".join(trimmed.split())


@dataclass(frozen=True)
class Offer:
    """The frames that were given for one person."""

    entries: list[Entry]
    sources: list[str]  # of the entries
    anchors: list[int]  # the entries with no flaw at all; the others are turned
    refused: list[ScanError]

    @classmethod
    def of(cls, recognizer: Recognizer, frames: Frames, keep_scans: bool) -> Offer:
        """Raises the first frame's `ScanError` if none would do alone."""
        offer, errors, now = cls([], [], [], []), [], datetime.now(UTC).isoformat(timespec="seconds")
        for item in each_of(frames):
            try:
                face = recognizer.face_in(item)
                found = flaws(face)
                crop = crop_of(face.scan, face.nose_tip) if keep_scans else None
            except ScanError as error:
                found = [error.with_traceback(None)]
            errors += found[:1]
            if unbearable := [flaw for flaw in found if flaw.code != "turned"]:
                offer.refused.append(unbearable[0])
                continue
            offer.anchors.extend([] if found else [len(offer.entries)])
            file = PurePath(face.scan.source).name.encode(errors="replace").decode() or None
            offer.entries.append(Entry(Observation.of(face), new_key(), now, file, crop))
            offer.sources.append(face.scan.source)
        if not offer.anchors:
            first = errors[0] if errors else ScanError("no frames were given", code="no_face")
            raise ScanError(first.cause, first.source, first.code, errors)
        return offer

    def of_one_person(self, comparator: Comparator) -> tuple[list[Entry], list[ScanError]]:
        """The entries that match one another, and the errors of every other frame."""
        frames = [entry.frame for entry in self.entries]
        if comparator.shows_several_people(Evidence(frames)):
            raise several_people()
        group = comparator.one_person(frames, self.anchors)
        if 2 * len(group.intersection(self.anchors)) < len(self.anchors):
            raise ScanError("not enrolled: most of the frames do not match each other", code="several_people")
        others = [ScanError(_UNVOUCHED, source, "mismatch") for i, source in enumerate(self.sources) if i not in group]
        return [self.entries[index] for index in sorted(group)], self.refused + others


def evidence_of(entries: Iterable[Entry]) -> Evidence:
    return Evidence(entry.frame for entry in entries)


def can_join(comparator: Comparator, these: Iterable[Entry], those: Iterable[Entry]) -> bool:
    templates = (template_of([entry.frame for entry in side]) for side in (these, those))
    return comparator.compare(next(templates), next(templates), comparator.rates.adding_to_a_name).is_same


def weigh(search: Search, name: str, entries: Sequence[Entry]) -> tuple[list[Entry], Enrolment]:
    """The entries that are new, and what storing them under `name` would do."""
    stored = known.entries if (known := search.tables.people.find(name)) else ()
    if not (new := without_repeats(entries, stored)):
        return new, Enrolment(name, 0, len(entries))
    # A repeat of a stored scan must not vouch for the frames that come with it.
    found = search.identify(evidence_of(new))
    resembled = (other for other, _ in found.candidates if other != name and (found or found.ambiguous))
    other = None if found.name == name else next(resembled, None)
    is_weak = bool(stored) and not can_join(search.comparator, new, stored)
    return new, Enrolment(name, len(new), len(entries) - len(new), other, is_weak)


def refuse_if_in_doubt(outcome: Enrolment, source: str) -> None:
    name, other = outcome.name, outcome.already_enrolled_as
    if outcome.weak_match:
        instead = f", but matches {other!r}" if other else ""
        cause = f"not enrolled: this face is not the one enrolled as {name!r}{instead}"
        raise ScanError(
            f"{cause}; if it is the same person, try a nearer, frontal view or force it", source, "mismatch"
        )
    if other is not None:
        cause = f"not enrolled: this face is already enrolled as {other!r}; rename them, or force it if it is another's"
        error = AlreadyEnrolled(cause, source, "already_enrolled")
        error.name = other
        raise error


def rename(search: Search, name: str, new_name: str, force: bool) -> None:
    people = search.tables.people
    if (person := people.find(name)) is None:
        raise NotEnrolled(f"{people.path}: nobody named {name!r} is enrolled")
    if new_name == name:
        return
    if (namesake := people.find(new_name)) is not None:
        # Without the adaptation: it has learned to tell these two apart.
        if not (force or can_join(Comparator(search.comparator.calibration), person.entries, namesake.entries)):
            cause = f"{new_name!r} is the name of someone whose face does not match; if they are one person, force it"
            raise ScanError(cause, str(people.path), "mismatch")
        person = namesake.joined(person)
    people.save(person._replace(name=new_name, renames=person.renames + 1))
