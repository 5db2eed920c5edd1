"""What a gallery's methods return."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from facedi_tf.errors import ScanError
from facedi_tf.recognition.face import Face


class Candidate(NamedTuple):
    name: str
    score: float


@dataclass(frozen=True)
class Identification:
    name: str | None  # None for a stranger
    score: float | None  # of the best candidate; None if nobody is enrolled
    threshold: float
    candidates: list[Candidate]
    ambiguous: bool = False  # the score would have done, had it not been for others nearly as high
    face: Face | None = field(default=None, repr=False, compare=False)  # of several frames, the fullest view
    person: int | None = field(default=None, repr=False, compare=False)  # the key of whoever is named

    def __bool__(self) -> bool:
        """`if gallery.identify(scan):` must not let strangers in."""
        return self.name is not None


@dataclass(frozen=True)
class Enrolment:
    name: str
    stored: int
    repeated: int = 0  # frames that were stored already
    already_enrolled_as: str | None = None  # it was forced, though another name has this face
    weak_match: bool = False  # it was forced, though it does not match this name's earlier scans
    refused: list[ScanError] = field(default_factory=list)  # frames of a list that were left out


@dataclass(frozen=True)
class Upgrade:
    people: int
    scans: int
    changed: bool = True  # False if the gallery had this model already
    dropped: dict[str, str] = field(default_factory=dict)  # a name, and why the new model has no scan of them
    thinned: dict[str, str] = field(default_factory=dict)  # a name, and why it has only some of their scans


@dataclass(frozen=True)
class Status:
    people: int
    scans: int
    model: str  # the fingerprint of the one that embeds its probes
    keeps_scans: bool
    adapted: Literal["not yet", "to the mean", "to the camera"]
    people_with_several_poses: int  # among those whom it learned from
    threshold: float
    false_match_rate: float  # between two people
    stranger_rate: float  # the most strangers that a search should name
    named_from_one_frame: float | None  # of enrolled people, by their own scans; None until enough have several
    why_upgrade: str | None


@dataclass(frozen=True)
class StoredScan:
    id: int
    name: str
    enrolled: str | None  # an ISO time; None, like the angle and quality, for a scan from format 1
    file: str | None
    angle: float | None
    quality: float | None
    kept: bool
