"""FRGC v2: laser scans with the torso in view, and no landmarks."""

import re
from pathlib import Path

from facedi_tf.corpora.corpus import Corpus, Delivery, Protocol, Record

_TRAINING_PART = "Spring2003"


def listing(folder: Path) -> Corpus:
    delivery = Delivery(folder, "FRGC v2", "nd1/Fall2003range/02463d546.abs.gz", "https://cvrl.nd.edu/projects/data/")
    # A scan may be there both packed and unpacked. The packed one sorts last and wins, as it has a checksum.
    found = sorted(delivery.matching(r"(\d{5})d(\d+)\.abs(\.gz)?"), key=lambda item: item[1].name.lower())
    records = delivery.checked(_record(delivery, match, path) for match, path in found)
    first: dict[str, str] = {}
    for record in records:
        if record.role != "unused":
            first.setdefault(record.subject, record.key)
    protocols = {
        "first_scan": Protocol(
            "each person's first scan against all their others",
            lambda r: first.get(r.subject) == r.key,
            lambda r: r.role != "unused",
        ),
        "roc3": Protocol(
            "Fall 2003 against Spring 2004, which only approximates the official ROC III mask",
            lambda r: r.session == "Fall2003",
            lambda r: r.session == "Spring2004",
        ),
    }
    return delivery.corpus("frgc", records, protocols, published={"people": 466, "scans": 4007})


def _record(delivery: Delivery, match: re.Match[str], path: Path) -> Record:
    subject, number = match[1], int(match[2])
    seasons = re.findall(r"(?:spring|fall)200[34]", str(path.absolute()), re.IGNORECASE)
    session = seasons[-1].capitalize() if seasons else ""
    colour = delivery.named(f"{subject}d{number + 1:0{len(match[2])}d}.ppm")
    role = "unused" if session == _TRAINING_PART else ""
    return Record(f"{subject}d{number:05d}", subject, session, role=role, path=path, colour=colour)
