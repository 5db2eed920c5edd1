"""Finding a depth image's camera file, and parsing its JSON, YAML, matrix or RealSense metadata."""

import io
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from facedi_tf.errors import ScanError, first_line
from facedi_tf.scans import camera_fields, disparity, limits, tables
from facedi_tf.scans.camera import Camera
from facedi_tf.scans.camera_fields import Size
from facedi_tf.scans.damage import explained
from facedi_tf.scans.images import read_npy

NO_CAMERA = "a depth image needs its intrinsics: pass a camera file, or put camera.json beside it"
_NAMES = ("camera.json", "camera.yaml", "camera.yml", "camera_info.yaml")
_FOLDERS_SEARCHED = 3
_MOST_ALIASES = 8
_METADATA_ROW = re.compile(r'^"?([A-Za-z][^,;\t"\r\n]*)"?[,;\t]([^\r\n]*)', re.MULTILINE)


def camera_places(path: Path) -> list[Path]:
    """The places where a depth image's camera is looked for, in order."""
    beside = [_metadata_name(path)] if path.suffix.lower() == ".raw" else []
    return beside + [folder / name for folder in path.absolute().parents[:_FOLDERS_SEARCHED] for name in _NAMES]


def viewer_metadata(path: Path) -> Path | None:
    """The file in which RealSense Viewer describes a snapshot."""
    return metadata if (metadata := _metadata_name(path)).is_file() else None


def _metadata_name(path: Path) -> Path:
    return path.with_name(f"{path.stem}_metadata.csv")


def camera_for(path: Path, camera: Camera | str | Path | None = None, size: Size | None = None) -> Camera:
    """The camera that was given, or else the one that is kept near the depth image at `path`."""
    if isinstance(camera, Camera):
        return camera
    if camera:
        return read_camera(camera, size)
    nearby = filter(Path.is_file, camera_places(path))
    if (nearest := next(nearby, None)) is None:
        is_raw = path.suffix.lower() == ".raw"
        raise ScanError(f"needs RealSense Viewer's {_metadata_name(path).name}, or a camera" if is_raw else NO_CAMERA)
    found = read_camera(nearest, size)
    if nearest == _metadata_name(path) and (other := next(nearby, None)):  # the Viewer does not record its unit
        return replace(found, depth_scale=_interpret(camera_fields.depth_scale, _content(other), str(other)))
    return found


def read_camera(path: str | Path, size: Size | None = None) -> Camera:
    """Read intrinsics from a camera file; docs/files.md lists the forms.

    `size`, the image's (width, height), stands in for a size that the file omits, and chooses among its cameras.
    """
    return read_camera_bytes(_content(Path(path)), str(path), size)


@lru_cache(maxsize=8)  # every frame of a folder asks again
def read_camera_bytes(content: bytes, name: str = "camera.json", size: Size | None = None) -> Camera:
    """As `read_camera`, for a file in memory; `name` gives its format."""
    return _interpret(lambda document: camera_fields.camera(document, size), content, name)


def _content(path: Path) -> bytes:
    with explained(path, "a camera file"), path.open("rb") as file:
        return file.read(limits.CAMERA_BYTES + 1)


def _interpret[Meaning](meaning: Callable[[Any], Meaning], content: bytes, name: str) -> Meaning:
    with explained(name, "a camera file"):
        if len(content) > limits.CAMERA_BYTES:
            raise ScanError(f"is larger than a camera file's limit of {limits.CAMERA_BYTES >> 20} MiB")
        return meaning(_document(content, PurePath(name).suffix.lower()))


def _document(content: bytes, suffix: str) -> Any:
    if suffix == ".json":
        return json.loads(content, object_pairs_hook=camera_fields.by_plain_key)
    if suffix == ".npy":
        return {"k": np.asarray(read_npy(io.BytesIO(content))).tolist()}
    text = "".join(tables.decoded(io.BytesIO(content))).rstrip()
    if suffix == ".xml":
        raise ScanError("is XML; save the calibration as YAML or JSON, which OpenCV's FileStorage also writes")
    if suffix == ".csv" and (rows := _METADATA_ROW.findall(text)):
        return _from_metadata(rows)
    cells = re.findall(r"[^\s,;\[\]]+", re.sub(r"#.*", "", text))
    return {"k": cells} if cells and all(map(tables.NUMBER.fullmatch, cells)) else _from_yaml(text)


def _from_metadata(rows: list[tuple[str, str]]) -> dict[str, Any]:
    """A spreadsheet may have saved it again, with padding or decimal commas."""
    fields = camera_fields.by_plain_key((key, value.strip(tables.BLANKS).replace(",", ".")) for key, value in rows)
    stored = fields.get("format", "Z16")
    if "disparity" in stored.lower():
        raise ScanError(f"describes a disparity image ({stored}); {disparity.ADVICE}, or save the Z16 stream")
    if stored.upper() != "Z16":
        raise ScanError(f"describes a picture in {stored[:20]}, not depth; take the snapshot of the Depth stream")
    fields["model"] = fields.pop("distorsion", None) or fields.pop("distortion", None)  # its coefficients are not saved
    return fields


def _from_yaml(text: str) -> list[Any]:
    import yaml

    class Loader(yaml.BaseLoader):
        """Leaves values as text, and passes over tags such as OpenCV's, so it builds no objects."""

        aliases = 0

        def compose_node(self, parent: Any, index: Any) -> Any:
            self.aliases += self.check_event(yaml.AliasEvent)
            if self.aliases > _MOST_ALIASES:  # each can double the document
                raise ScanError(f"has more YAML aliases than the limit of {_MOST_ALIASES}")
            return super().compose_node(parent, index)

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            return camera_fields.by_plain_key(self.construct_pairs(node, deep=True))

    text = re.sub(r"^%YAML.*", "", text.expandtabs(), flags=re.MULTILINE)  # OpenCV misspells this line
    try:
        return list(yaml.load_all(text, Loader))  # `rostopic echo` prints several documents
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" on line {mark.line + 1}" if mark else ""
        raise ScanError(f"is not valid YAML{place} ({first_line(getattr(error, 'problem', error))})") from None
