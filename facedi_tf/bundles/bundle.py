"""A model bundle: a folder with `bundle.json`, `model.tflite` and, for export and training, `weights.npz`.

The fingerprint is a digest of all that decides an embedding: the TFLite file, the kind and the settings. Format 2
ties the rest to it. `files` has a digest of the weights and of each exported TFLite file, and `checksum` covers
the whole manifest, with its threshold.
"""

import hashlib
import io
import json
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.bundles.calibration import Calibration
from facedi_tf.errors import FacediError, first_line
from facedi_tf.files import replacing

FORMAT_VERSION = 2
GENERATION = 3  # of the compact graph that models/compact/ builds
PRETRAINED = Path(__file__).parent / "pretrained"
SECOND = Path(__file__).parent / "earlier" / "second"
CABNETS = {name: Path(__file__).parent / "cabnets" / name for name in ("cabnet_c", "cabnet_fe")}
_MANIFEST, _MODEL, _WEIGHTS = "bundle.json", "model.tflite", "weights.npz"
_EXPORTS = [f"model_{precision}.tflite" for precision in ("float32", "float16", "dynamic", "int8")]  # best first


@dataclass(frozen=True, eq=False)
class Bundle:
    kind: str  # "compact" or "thesis"
    settings: dict[str, Any]
    fingerprint: str  # embeddings compare only between bundles that share it, or as `compatible_with` says
    calibration: Calibration | None = None
    tflite: bytes | None = field(default=None, repr=False)  # None where the model lives elsewhere
    folder: Path | None = None
    files: dict[str, str] = field(default_factory=dict)  # SHA-256 by name; format 1 has none
    trained_on: tuple[str, ...] = field(default=(), repr=False)  # the scans' marks, from corpora/marks.py
    compatible_with: tuple[str, ...] = ()  # earlier models' fingerprints, whose embeddings compare with this one's

    @classmethod
    def of(cls, kind: str, settings: dict[str, Any], tflite: bytes) -> Bundle:
        return cls(kind, settings, _digest(tflite, _canonical([kind, settings])), tflite=tflite)

    @property
    def generation(self) -> int:
        """Of a compact model's graph."""
        return self.settings.get("generation", 1)

    def compares_with(self, fingerprint: str) -> bool:
        """Whether this model's embeddings can be compared with those of the model that has this fingerprint."""
        return fingerprint == self.fingerprint or fingerprint in self.compatible_with

    @property
    def manifest(self) -> str:
        content = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "fingerprint": self.fingerprint,
            "calibration": self.calibration and asdict(self.calibration),
            "settings": self.settings,
            "files": self.files,
            "trained_on": self.trained_on,
        }
        if self.compatible_with:
            content["compatible_with"] = self.compatible_with
        return json.dumps(content | {"checksum": _digest(_canonical(content))}, indent=2) + "\n"

    @classmethod
    def parse(cls, manifest: str | bytes, tflite: bytes | None, source: object) -> Bundle:
        try:
            content = json.loads(manifest)
            if content["format_version"] > FORMAT_VERSION:
                raise FacediError(f"{source}: bundle format {content['format_version']} needs a newer facedi")
            checksum = content.pop("checksum", None)
            if (checksum or content["format_version"] != 1) and checksum != _digest(_canonical(content)):
                raise ValueError("it differs from its checksum; set a threshold with `facedi evaluate --calibrate`")
            bundle = cls(
                content["kind"],
                content["settings"],
                content["fingerprint"],
                content["calibration"] and Calibration(**content["calibration"]),
                files=content.get("files", {}),
                trained_on=tuple(content.get("trained_on", ())),
                compatible_with=tuple(content.get("compatible_with", ())),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise FacediError(f"{source}: {_MANIFEST} is damaged ({first_line(error)})") from None
        if tflite is not None and not (bundle._is_original(tflite) or _digest(tflite) in bundle.files.values()):
            raise FacediError(f"{source}: the model or its settings differ from the bundle's fingerprint")
        return replace(bundle, tflite=tflite)

    @classmethod
    def load(cls, folder: str | Path | None = None) -> Bundle:
        """From the folder of a bundle, a training run or an export, or from one TFLite file of an export.

        None and "pretrained" mean the shipped compact model. "second", "cabnet_c" and "cabnet_fe" are shipped too.
        """
        path = bundle_folder(folder)
        if path.suffix == ".tflite" and path.is_file():
            path, model = path.parent, path
        else:
            model = next((path / name for name in (_MODEL, *_EXPORTS) if (path / name).exists()), path / _MODEL)
        try:
            manifest, tflite = (path / _MANIFEST).read_bytes(), model.read_bytes()
        except OSError as error:
            raise FacediError(f"{path}: not a model bundle ({error.strerror}: {error.filename})") from None
        if model.name in _EXPORTS and model.name not in cls.parse(manifest, None, path).files:
            raise FacediError(f"{model}: {_MANIFEST} does not vouch for this file; export it again")
        return replace(cls.parse(manifest, tflite, path), folder=path)

    def weights(self) -> dict[str, np.ndarray]:
        content = self._weights_file()
        try:
            return dict(np.load(io.BytesIO(content)))
        except Exception as error:  # whatever zipfile and NumPy make of a damaged file
            raise FacediError(f"{self.folder}: cannot read {_WEIGHTS} ({first_line(error)})") from None

    def save(self, folder: Path, weights: dict[str, np.ndarray]) -> Bundle:
        """Returns the bundle as it would load from `folder`."""
        content = io.BytesIO()
        is_rounded = any(array.dtype == np.int8 for array in weights.values())  # floats hardly compress
        (np.savez_compressed if is_rounded else np.savez)(content, **weights)  # type: ignore[arg-type]
        return self._write(folder, content.getvalue())

    def copy_to(self, folder: Path) -> Bundle:
        """Save a loaded bundle elsewhere, as after a new threshold. An export has no weights to take along."""
        has_weights = self.folder is not None and (self.folder / _WEIGHTS).exists()
        return self._write(folder, self._weights_file() if has_weights else None)

    def save_manifest(self, folder: Path) -> None:
        """It vouches for the exported TFLite files in `folder`, so the caller has checked that they are this model."""
        exports = {name: _digest((folder / name).read_bytes()) for name in _EXPORTS if (folder / name).exists()}
        with replacing(folder / _MANIFEST) as manifest:
            manifest.write_text(replace(self, files=self.files | exports).manifest, "utf-8")

    def _is_original(self, tflite: bytes) -> bool:
        return self.of(self.kind, self.settings, tflite).fingerprint == self.fingerprint

    def _weights_file(self) -> bytes:
        try:
            content = (Path(self.folder or "") / _WEIGHTS).read_bytes()
        except OSError as error:
            raise FacediError(f"{self.folder}: cannot read {_WEIGHTS} ({error.strerror})") from None
        if _WEIGHTS in self.files and _digest(content) != self.files[_WEIGHTS]:
            raise FacediError(f"{self.folder}: {_WEIGHTS} is damaged, or holds another model's weights")
        return content

    def _write(self, folder: Path, weights: bytes | None) -> Bundle:
        """Every file is written before any takes its place, so a full disk leaves the old bundle whole."""
        assert self.tflite is not None
        saved = replace(self, folder=folder, files=self.files | ({_WEIGHTS: _digest(weights)} if weights else {}))
        contents = {_MANIFEST: saved.manifest.encode(), _MODEL: self.tflite, _WEIGHTS: weights}
        with ExitStack() as stack:
            for name, content in contents.items():
                if content is not None:
                    stack.enter_context(replacing(folder / name)).write_bytes(content)
        return saved


def bundle_folder(name: str | Path | None) -> Path:
    """Where a `--model` value points. A folder of the user's wins over a shipped model of the same name."""
    if name is None or name == "pretrained":
        return PRETRAINED
    path = Path(name).expanduser()
    if (path / "bundle").is_dir():
        return path / "bundle"
    return path if (path / _MANIFEST).exists() else (CABNETS | {"second": SECOND}).get(str(name), path)


def fingerprint_in(folder: Path) -> str | None:
    """Of the model that saving to `folder` would overwrite: None if there is none, and "" if it cannot be told."""
    if not any((folder / name).exists() for name in (_MANIFEST, _MODEL, _WEIGHTS)):
        return None
    try:
        return Bundle.load(folder).fingerprint
    except FacediError:
        return ""


def _canonical(content: object) -> bytes:
    return json.dumps(content, sort_keys=True).encode()


def _digest(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
