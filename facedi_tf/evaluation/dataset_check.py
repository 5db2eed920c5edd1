"""Reading a whole dataset to see whether it is what its reader expects."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from facedi_tf.corpora import Corpus, Record, select
from facedi_tf.corpora.corpus import NOSE_TIP, distance_to, unreadable
from facedi_tf.corpora.inventory import Inventory, inventory
from facedi_tf.corpora.marks import Marks, scan_mark
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.evaluation.embedding import in_parallel
from facedi_tf.recognition import Face
from facedi_tf.recognition.runners.thesis import locate
from facedi_tf.scans import Scan

_MOST_NAMED_FILES = 10  # for each cause
_MOST_NOSE_GAP_MM = 25
_SAMPLED_POINTS, _SAME_POINT_MM = 4, 0.1
_FACE_CENTRE, _FACE_RADIUS_MM = np.array([0, 0, -50]), 135  # in the head frame


class _Finding(NamedTuple):
    points: int
    units: str
    axes: str
    has_nose: bool
    problems: list[str]
    mark: str


def check(corpus: Corpus) -> dict[str, Any]:
    facts: dict[str, Any] = {"dataset": corpus.source}
    problems = []
    for name, count in corpus.counts().items():
        published = corpus.published.get(name)
        facts[name] = f"{count} (published: {published})" if published else count
        if published and published != count:
            problems.append(f"{count} {name}, where the published dataset has {published}")
    for name in corpus.protocols:
        try:
            split = select(corpus, name)
            facts[f"protocol {name}"] = f"{len(split.gallery)} gallery scans, {len(split.probes)} probes"
        except FacediError:
            facts[f"protocol {name}"] = "too few scans"

    findings, seen, failed = [], Marks(), set()
    outcomes = in_parallel(lambda record: _examine(corpus, record), corpus.records, "reading")
    for record, outcome in zip(corpus.records, outcomes, strict=True):
        if isinstance(outcome, ScanError):
            problems.append(unreadable(record, outcome))
            failed.add(record.key)
        else:
            findings.append(outcome)
            problems += outcome.problems
            if original := seen.find(outcome.mark):
                problems.append(f"{record.path or record.key}: is the same scan as {original}")
            seen.add(outcome.mark, record.key)
    facts["unreadable files"] = len(corpus.records) - len(findings)
    facts["median points a scan"] = int(np.median([finding.points for finding in findings] or [0]))
    facts["scans with a usable nose landmark"] = sum(finding.has_nose for finding in findings)
    for name in ("units", "axes"):
        counts = Counter(getattr(finding, name) for finding in findings)
        facts[name] = ", ".join(f"{value} ({count} scans)" for value, count in counts.most_common())
    return {"facts": facts, "files": inventory(corpus, failed), "problems": problems}


def file_lines(files: Inventory) -> Iterator[str]:
    if used := files["used"]:
        kinds = ", ".join(f"{kind} ({len(names)})" for kind, names in used.items())
        yield f"files used: {sum(map(len, used.values()))}: {kinds}"
    for cause, names in files["passed_over"].items():
        yield f"files passed over, {cause}: {len(names)}"
        yield from (f"  {name}" for name in names[:_MOST_NAMED_FILES])
        if len(names) > _MOST_NAMED_FILES:
            yield "  (--json lists the rest)"


def _face_in(scan: Scan) -> Face:
    """Other units and axes are tried too, even where the format is documented."""
    try:
        return locate(scan)
    except ScanError:
        return locate(replace(scan, axes_known=scan.depth is not None, other_scales=(10.0, 1000.0)))


def _examine(corpus: Corpus, record: Record) -> _Finding:
    scan, landmarks, landmark_problems = corpus.read(record)
    problems, where, has_nose = list(landmark_problems), record.path or record.key, scan.nose_tip is not None
    try:
        face = _face_in(scan)
    except ScanError as error:
        problems.append(f"{where}: {error.cause}")
        return _Finding(len(scan.points), "unknown", "unknown", has_nose, problems, scan_mark(scan))

    # The face may have been found among fewer points, with the stray ones left out.
    scale = 10.0 ** round(np.log10(np.linalg.norm(face.scan.points.std(0)) / np.linalg.norm(scan.points.std(0))))
    sample = face.scan.points[:: len(face.scan.points) // _SAMPLED_POINTS + 1]
    as_read = all(distance_to(scan, point / scale) * scale < _SAME_POINT_MM for point in sample)
    if corpus.published and (abs(scale - 1) > 0.01 or not as_read):
        problems.append(f"{where}: the face shows best in other units or axes than this dataset's format gives")
    elif as_read:
        off = [
            name
            for name, point in landmarks.items()
            if np.linalg.norm((point - face.nose_tip) @ face.pose - _FACE_CENTRE) > _FACE_RADIUS_MM
        ]
        if has_nose and np.linalg.norm(landmarks[NOSE_TIP] - face.nose_tip) > _MOST_NOSE_GAP_MM:
            off.append(NOSE_TIP)
        if off:
            problems.append(
                f"{where}: these landmarks are off the face, or off the nose: {', '.join(sorted(set(off)))}"
            )
    units = f"{scan.unit_mm * scale:.3g} mm a unit"
    axes = "upright as read" if as_read else "needed turning"
    return _Finding(len(scan.points), units, axes, has_nose, problems, scan_mark(scan))
