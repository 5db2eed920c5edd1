"""A model bundle: a folder with `bundle.json`, `model.tflite` and, for export and training, `weights.npz`."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.bundles.calibration import Calibration
from facedi_tf.errors import FacediError, first_line
from facedi_tf.files import replacing

FORMAT_VERSION = 1
PRETRAINED = Path(__file__).parent / "pretrained"


@dataclass(frozen=True, eq=False)
class Bundle:
    kind: str  # "compact" or "thesis"
    settings: dict[str, Any]
    fingerprint: str  # embeddings can be compared only between bundles that share it
    calibration: Calibration | None = None
    tflite: bytes | None = field(default=None, repr=False)  # None where the model lives elsewhere
    folder: Path | None = None

    @classmethod
    def of(cls, kind: str, settings: dict[str, Any], tflite: bytes) -> "Bundle":
        digest = hashlib.sha256(tflite)
        digest.update(json.dumps([kind, settings], sort_keys=True).encode())
        return cls(kind, settings, digest.hexdigest(), tflite=tflite)

    @property
    def manifest(self) -> str:
        content = {
            "format_version": FORMAT_VERSION,
            "kind": self.kind,
            "fingerprint": self.fingerprint,
            "calibration": self.calibration and asdict(self.calibration),
            "settings": self.settings,
        }
        return json.dumps(content, indent=2) + "\n"

    @classmethod
    def parse(cls, manifest: str | bytes, tflite: bytes | None, source: object) -> "Bundle":
        try:
            content = json.loads(manifest)
            if content["format_version"] > FORMAT_VERSION:
                raise FacediError(f"{source}: bundle format {content['format_version']} needs a newer facedi")
            calibration = content["calibration"] and Calibration(**content["calibration"])
            bundle = cls(content["kind"], content["settings"], content["fingerprint"], calibration, tflite)
        except (ValueError, KeyError, TypeError) as error:
            raise FacediError(f"{source}: bundle.json is damaged ({first_line(error)})") from None
        if tflite is not None and cls.of(bundle.kind, bundle.settings, tflite).fingerprint != bundle.fingerprint:
            raise FacediError(f"{source}: the model or its settings differ from the bundle's fingerprint")
        return bundle

    @classmethod
    def load(cls, folder: str | Path | None = None) -> "Bundle":
        """From a bundle's folder or a training run's. None and "pretrained" mean the shipped bundle."""
        folder = PRETRAINED if folder is None or folder == "pretrained" else Path(folder)
        if (folder / "bundle").is_dir():
            folder = folder / "bundle"
        try:
            manifest, tflite = (folder / "bundle.json").read_bytes(), (folder / "model.tflite").read_bytes()
        except OSError as error:
            raise FacediError(f"{folder}: not a model bundle ({error.strerror}: {error.filename})") from None
        return replace(cls.parse(manifest, tflite, folder), folder=folder)

    def weights(self) -> dict[str, np.ndarray]:
        try:
            return dict(np.load(Path(self.folder or "") / "weights.npz"))
        except Exception as error:  # a missing file, or whatever zipfile and NumPy make of a damaged one
            raise FacediError(f"{self.folder}: cannot read weights.npz ({first_line(error)})") from None

    def save(self, folder: Path, weights: dict[str, np.ndarray]) -> None:
        assert self.tflite is not None
        with replacing(folder / "model.tflite") as tflite, replacing(folder / "weights.npz") as arrays:
            np.savez(arrays, allow_pickle=False, **weights)
            tflite.write_bytes(self.tflite)
        self.save_manifest(folder)

    def save_manifest(self, folder: Path) -> None:
        with replacing(folder / "bundle.json") as manifest:
            manifest.write_text(self.manifest)
