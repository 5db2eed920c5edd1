"""Finding a depth image's camera file, and parsing its JSON, YAML, matrix or RealSense metadata."""

import io
import itertools
import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from facedi_tf.errors import ScanError, first_line
from facedi_tf.scans import camera_fields, camera_tables, limits, record3d, tables
from facedi_tf.scans.camera import Camera
from facedi_tf.scans.camera_fields import Size
from facedi_tf.scans.damage import explained
from facedi_tf.scans.grid import NAMED_GRIDS, Grid
from facedi_tf.scans.images import read_npy
from facedi_tf.scans.named_cameras import CAMERA_NAMES, LISTED, named_camera

NO_CAMERA = "a depth image needs its intrinsics: pass a camera's file or name, or put camera.json beside it"
_NAMES = ("camera.json", "camera.yaml", "camera.yml", "camera_info.yaml")
_RECORD3D_NAME = "metadata.json"
_FOLDERS_SEARCHED = 3
_MOST_ALIASES, _MOST_NODES, _MOST_DOCUMENTS = 8, 20_000, 100  # of YAML, whose parser is slow


def camera_places(path: Path) -> list[Path]:
    """The places where a depth image's camera is looked for, in order."""
    folders = path.absolute().parents[:_FOLDERS_SEARCHED]
    own = {".raw": [_metadata_name(path)], ".exr": [folder / _RECORD3D_NAME for folder in folders[:2]]}
    return own.get(path.suffix.lower(), []) + [folder / name for folder in folders for name in _NAMES]


def viewer_metadata(path: Path) -> Path | None:
    """The file in which RealSense Viewer describes a snapshot."""
    return metadata if (metadata := _metadata_name(path)).is_file() else None


def _metadata_name(path: Path) -> Path:
    return path.with_name(f"{path.stem}_metadata.csv")


def camera_for(path: Path, camera: Camera | Grid | str | Path | None = None, size: Size | None = None) -> Camera | Grid:
    """The camera or grid that was given, or else the one that is kept near the depth image at `path`."""
    if isinstance(camera, Camera | Grid):
        return camera
    if camera:
        return _camera_or_grid(camera, size)
    nearby = filter(Path.is_file, camera_places(path))
    if (nearest := next(nearby, None)) is None:
        is_raw = path.suffix.lower() == ".raw"
        raise ScanError(f"needs RealSense Viewer's {_metadata_name(path).name}, or a camera" if is_raw else NO_CAMERA)
    if nearest.name == _RECORD3D_NAME:
        with explained(nearest, "Record3D's metadata"):
            metadata = record3d.metadata(_content(nearest, record3d.METADATA_BYTES))
            return metadata.camera(int(path.stem) if path.stem.isdecimal() else None)
    if nearest == _metadata_name(path) and (other := next(nearby, None)):  # the Viewer does not record its unit
        depth_scale = _interpret(camera_fields.depth_scale, _content(other), str(other))
        return replace(read_camera(nearest, size), depth_scale=depth_scale)
    return _camera_or_grid(nearest, size)


def read_camera(source: str | Path, size: Size | None = None) -> Camera:
    """Intrinsics from a camera file, or by a name such as "kinect-v2"; docs/files.md lists both.

    `size`, the image's (width, height), stands in for a size that the file omits, and chooses among its cameras.
    """
    return only_camera(_camera_or_grid(source, size))


def read_camera_bytes(content: bytes, name: str = "camera.json", size: Size | None = None) -> Camera:
    """As `read_camera`, for a file in memory; `name` gives its format."""
    return only_camera(_described(content, name, size))


def only_camera(found: Camera | Grid) -> Camera:
    if isinstance(found, Grid):
        raise ScanError("needs a camera; a range image's grid is only for single files on disk")
    return found


def _camera_or_grid(source: str | Path, size: Size | None) -> Camera | Grid:
    if isinstance(source, str) and source in CAMERA_NAMES:
        return named_camera(source, size)
    if source in NAMED_GRIDS:
        return NAMED_GRIDS[str(source)]
    if not (path := Path(source)).suffix and not path.exists():
        raise ScanError(f"no such file; {LISTED}", str(path))
    return _described(_content(path), str(path), size)


@lru_cache(maxsize=8)  # every frame of a folder asks again
def _described(content: bytes, name: str, size: Size | None) -> Camera | Grid:
    return _interpret(lambda document: camera_fields.camera_or_grid(document, size), content, name)


def _content(path: Path, most: int = limits.CAMERA_BYTES) -> bytes:
    with explained(path, "a camera file"), path.open("rb") as file:
        return file.read(most + 1)


def _interpret[Meaning](meaning: Callable[[Any], Meaning], content: bytes, name: str) -> Meaning:
    with explained(name, "a camera file"):
        if len(content) > limits.CAMERA_BYTES:
            raise ScanError(f"is larger than a camera file's limit of {limits.CAMERA_BYTES >> 20} MiB")
        return meaning(_document(content, PurePath(name).suffix.lower()))


def _document(content: bytes, suffix: str) -> Any:
    if suffix == ".json":
        return json.loads(content, object_pairs_hook=camera_fields.by_plain_key)
    if suffix == ".npy":
        return {"k": np.ravel(read_npy(io.BytesIO(content))).tolist()}
    text = tables.whole_text(content)
    if suffix == ".xml":
        raise ScanError("is XML; save the calibration as YAML or JSON, which OpenCV's FileStorage also writes")
    if suffix in (".csv", ".tsv"):
        return camera_tables.document(text)
    cells = re.findall(r"[^\s,;\[\]]+", re.sub(r"#.*", "", text))  # a matrix as NumPy or MATLAB prints it
    if cells and all(map(tables.NUMBER.fullmatch, cells)):
        return {"k": cells}
    return _from_yaml(text) if ":" in text else camera_tables.document(text)


def _from_yaml(text: str) -> list[Any]:
    import yaml

    class Loader(yaml.BaseLoader):
        """Leaves values as text, and passes over tags such as OpenCV's, so it builds no objects."""

        aliases = nodes = 0

        def compose_node(self, parent: Any, index: Any) -> Any:
            self.aliases += self.check_event(yaml.AliasEvent)
            if self.aliases > _MOST_ALIASES:  # each can double the document
                raise ScanError(f"has more YAML aliases than the limit of {_MOST_ALIASES}")
            self.nodes += 1
            if self.nodes > _MOST_NODES:
                raise ScanError("has too many fields to be a camera file")
            return super().compose_node(parent, index)

        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            return camera_fields.by_plain_key(self.construct_pairs(node, deep=True))

    text = re.sub(r"^%YAML.*", "", text.expandtabs(), flags=re.MULTILINE)  # OpenCV misspells this line
    try:
        return list(itertools.islice(yaml.load_all(text, Loader), _MOST_DOCUMENTS))  # `rostopic echo` prints many
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" on line {mark.line + 1}" if mark else ""
        raise ScanError(f"is not valid YAML{place} ({first_line(getattr(error, 'problem', error))})") from None
