"""EURECOM KinectFaceDB: two sessions of nine variations through a Kinect v1, with landmarks."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from facedi_tf.corpora.corpus import NOSE_TIP, Corpus, Delivery, Landmarks, Protocol, Reader, Record
from facedi_tf.scans import Scan, read_scan

_UNCOVERED = ("Neutral", "Smile", "LightOn", "OpenMouth")
_FRONTAL = (*_UNCOVERED, "OcclusionEyes", "OcclusionMouth", "OcclusionPaper")
_VARIATIONS = {name.lower(): name for name in (*_FRONTAL, "LeftProfile", "RightProfile")}
_LANDMARKS = ("left eye", "right eye", NOSE_TIP, "left mouth corner", "right mouth corner", "chin")


def listing(folder: Path) -> Corpus:
    delivery = Delivery(folder, "EURECOM", "0001/s1/3DObj/depth_0001_s1_Neutral.obj", "http://rgb-d.eurecom.fr/")
    records = delivery.checked(
        Record(
            f"{match[1]}_{match[2].lower()}_{_VARIATIONS[match[3].lower()]}",
            match[1],
            match[2].lower(),
            _VARIATIONS[match[3].lower()],
            path=path,
            landmarks=delivery.named(f"{path.stem}_Points_OBJ.txt"),
            colour=delivery.named(f"rgb_{match[1]}_{match[2]}_{match[3]}.bmp"),
        )
        for match, path in delivery.matching(rf"depth_(\d{{4}})_(s[12])_({'|'.join(_VARIATIONS)})\.obj")
    )
    session_1 = _of("s1", _FRONTAL)
    protocols = {
        "all": Protocol("session 1 against session 2, seven frontal variations each", session_1, _of("s2", _FRONTAL)),
        "uncovered": Protocol(
            "session 1 against Neutral, Smile, LightOn and OpenMouth", session_1, _of("s2", _UNCOVERED)
        ),
        "uncovered_3": Protocol("session 1 against Neutral, Smile and LightOn", session_1, _of("s2", _UNCOVERED[:3])),
        "neutral": Protocol("session 1 against Neutral", session_1, _of("s2", ("Neutral",))),
        "ablation": Protocol(
            "session 1 against session 2, without paper", _of("s1", _FRONTAL[:-1]), _of("s2", _FRONTAL[:-1])
        ),
        "second_paper": Protocol(
            "Smile, LightOn and OpenMouth against Neutral, both sessions pooled",
            _of("s", _UNCOVERED[1:]),
            _of("s", ("Neutral",)),
        ),
    }
    published = {"people": 52, "scans": 936}
    return delivery.corpus("eurecom", records, protocols, read=_Reader(read_points), published=published)


def _of(session: str, variations: tuple[str, ...]) -> Callable[[Record], bool]:
    return lambda record: record.session.startswith(session) and record.variation in variations


class _Reader(Reader):
    def scan(self, record: Record) -> Scan:
        """Its clouds are documented as millimetres with y up, the frame that its landmarks are in."""
        assert record.path is not None
        return replace(read_scan(record.path, units="mm"), axes_known=True)


def read_points(path: Path) -> Landmarks:
    rows = [line.split() for line in path.read_text("latin-1").splitlines() if line.strip()]
    return dict(zip(_LANDMARKS, np.array(rows, float).reshape(len(_LANDMARKS), 3), strict=True)) if rows else {}
