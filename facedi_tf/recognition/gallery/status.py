"""What a gallery holds, and what to expect of it."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from facedi_tf.recognition.gallery.migration import FIRST_MODEL
from facedi_tf.recognition.gallery.search import Search
from facedi_tf.recognition.gallery.tables import Tables

_WHY_UPGRADE = (
    "it has the first model, on which people who share an oddity (a mask, a small head, a camera's error) look "
    "alike; adapting covers that only when most of the gallery shares it"
)


@dataclass(frozen=True)
class Status:
    people: int
    scans: int
    model: str  # its fingerprint
    keeps_scans: bool
    adapted: Literal["not yet", "to the mean", "to the camera"]
    people_with_several_poses: int  # among those whom it learned from
    threshold: float  # for one frame; several need a little more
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


def status_of(search: Search) -> Status:
    state, calibration = search.tables.state, search.calibration
    calibration.check(search.tables.path)
    scorer = search.index.scorer(search.tables) if state.people else None
    threshold, varied = search.strangers().threshold(state.people), scorer.varied_people if scorer else 0
    own_scores = np.array(scorer.trial.own_scores if scorer else ())
    return Status(
        people=state.people,
        scans=state.scans,
        model=state.fingerprint,
        keeps_scans=state.keep_scans,
        adapted="to the camera" if varied else "to the mean" if scorer and scorer.people else "not yet",
        people_with_several_poses=varied,
        threshold=threshold,
        false_match_rate=calibration.false_match_rate,
        stranger_rate=calibration.stranger_rate,
        named_from_one_frame=float(np.mean(own_scores >= threshold)) if len(own_scores) else None,
        why_upgrade=_WHY_UPGRADE if state.fingerprint == FIRST_MODEL else None,
    )


def stored_scans(tables: Tables, name: str | None) -> list[StoredScan]:
    kept = {scan_id for (scan_id,) in tables.db.execute("SELECT id FROM scans WHERE crop IS NOT NULL")}
    scans = []
    for entry in tables.entries(name):
        angle = math.degrees(math.acos(min(float(entry.frame.view[2]), 1))) if entry.enrolled else None
        quality = entry.frame.quality if entry.enrolled else None
        scans.append(
            StoredScan(entry.id or 0, entry.name, entry.enrolled, entry.file, angle, quality, entry.id in kept)
        )
    return scans
