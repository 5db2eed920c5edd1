"""RAP3DF: Kinect v2 frames from about 0.8 m (V1, `near`) and 1.2 m (V2, `far`)."""

import json
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from facedi_tf.corpora.corpus import SCAN_LIST, Corpus, Delivery, Protocol, Record
from facedi_tf.errors import FacediError

_NEAR_GALLERY = "k1_box_xyz_depth.data"
_FAR_VARIATIONS = ("front", "left", "right", "up", "down", "burned")
# Three people in V2 were recorded again under the next id. These pairs are model-labelled, and are not the authors'.
_FIRST_IDS = {"JTOQCQJROW": "9ZRBSP79OR", "29PDXCJR70": "QHLIZZYMRH", "XNO1H41YON": "HO0XR9WJXA"}


def listing(folder: Path) -> Corpus:
    layout = f"rap3df_data/<id>/{_NEAR_GALLERY} and rap3df_data_02/database.json"
    delivery = Delivery(folder, "RAP3DF", layout, "https://github.com/Piemontez/rap3df-database")
    records = delivery.checked([*_near(delivery), *_far(delivery)])
    development = set(files(__package__).joinpath("rap3df_development.txt").read_text("utf-8").split())
    everyone = {record.subject for record in records}
    groups = {"": everyone, "_development": development, "_held_out": everyone - development}
    protocols = {part + group: _protocol(part, people) for group, people in groups.items() for part in ("near", "far")}
    return delivery.corpus("rap3df", records, protocols)


def _protocol(part: str, people: set[str]) -> Protocol:
    return Protocol(
        f"each person's frontal {part} frame against their others",
        lambda r: r.session == part and r.subject in people and r.role == "gallery",
        lambda r: r.session == part and r.subject in people,
    )


def _near(delivery: Delivery) -> Iterator[Record]:
    for path in delivery.paths:
        if path.name == _NEAR_GALLERY:
            yield Record(f"near/{path.parent.name}/gallery", path.parent.name, "near", "gallery", "gallery", path)
        elif path.name.endswith(_NEAR_GALLERY) and path.parent.name == "tests":
            subject, frame = path.parents[1].name, path.name.removesuffix(_NEAR_GALLERY)
            yield Record(f"near/{subject}/test_{frame}", subject, "near", "test", "probe", path)


def _far(delivery: Delivery) -> Iterator[Record]:
    index = delivery.named("database.json")
    if index is None:
        return
    delivery.causes[index] = SCAN_LIST
    on_disk = {path.parts[-2:]: path for path in delivery.paths}
    try:
        for folder, frames in json.loads(index.read_bytes()).items():
            if not isinstance(frames, dict):
                continue
            if len(frames.get("burned") or []) > 1:
                cause = "its folder has two `burned` frames, and may hold two people"
                delivery.causes |= {path: cause for path in delivery.paths if path.parent.name == folder}
                continue
            subject = _FIRST_IDS.get(folder, folder)
            for variation in _FAR_VARIATIONS:
                for number, frame in enumerate(frames.get(variation) or []):
                    name = Path(frame["depth_data_with_bg"]).name
                    path = on_disk.get((folder, name), index.parent / folder / name)
                    role = "gallery" if (folder, variation, number) == (subject, "front", 0) else "probe"
                    yield Record(f"far/{folder}/{variation}_{path.stem[-3:]}", subject, "far", variation, role, path)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FacediError(f"{index}: is not RAP3DF's list of frames ({error!r})") from None
