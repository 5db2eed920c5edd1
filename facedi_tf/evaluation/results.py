"""What was measured, before it is written up; and the file through which a finished run is compared later."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.errors import FacediError, first_line
from facedi_tf.evaluation.scores import Scores, Trials
from facedi_tf.files import replacing

SAVED = "scores/all.npz"
_ABOUT = ("failures", "angles", "thresholds", "fingerprint", "citations")


@dataclass
class Results:
    """Each method's rows are the split's probes, its sets of frames or its pairs. The first method is the main one."""

    methods: dict[str, Trials] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by record key
    histories: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # whatever else the reader should know
    notes: list[str] = field(default_factory=list)  # sentences that are shown first, and printed
    angles: dict[str, float] = field(default_factory=dict)  # how far each face is turned, by record key
    thresholds: dict[str, float] = field(default_factory=dict)  # by method
    fingerprint: str | None = None  # of the bundle that was tested or trained
    citations: list[str] = field(default_factory=list)  # keys in corpora/citations.bib

    def save(self, folder: Path, tested: str) -> None:
        """`tested` is the split's digest."""
        about = {"tested": tested, "methods": list(self.methods)} | {name: getattr(self, name) for name in _ABOUT}
        arrays: dict[str, Any] = {}
        for index, scores in enumerate(self.methods.values()):
            arrays |= _arrays(scores, f"{index}.")
        with replacing(folder / SAVED) as partial:
            np.savez(partial, about=json.dumps(about), **arrays)

    @classmethod
    def load(cls, folder: Path, tested: str) -> Results | None:
        """None unless the folder holds a finished run on the same split, which says what its methods saw."""
        if not (folder / SAVED).exists():
            return None
        try:
            with np.load(folder / SAVED) as saved:
                about = json.loads(saved["about"].item())
                if about.pop("tested") != tested or "0.saw_gallery" not in saved:
                    return None
                methods = {name: _scores(saved, f"{index}.") for index, name in enumerate(about.pop("methods"))}
            return cls(methods, **about)
        except Exception as error:  # whatever zipfile and NumPy make of a damaged file
            raise FacediError(f"{folder / SAVED}: is damaged ({first_line(error)})") from None


def _arrays(scores: Trials, prefix: str) -> dict[str, Any]:
    arrays = {prefix + part.name: getattr(scores, part.name) for part in fields(scores)}
    embedding = arrays.pop(f"{prefix}embedding", None)
    return arrays | (_arrays(embedding, f"{prefix}embedding.") if embedding else {})


def _scores(saved: Mapping[str, np.ndarray], prefix: str) -> Any:
    matrix, probes, gallery = (saved[prefix + name] for name in ("matrix", "probe_subjects", "gallery_subjects"))
    saw_gallery = bool(saved[f"{prefix}saw_gallery"])
    if matrix.ndim == 1:
        return Trials(matrix, probes, gallery, saw_gallery)
    embedding = _scores(saved, f"{prefix}embedding.") if f"{prefix}embedding.matrix" in saved else None
    return Scores(matrix, probes, gallery, saw_gallery, bool(saved[f"{prefix}classifies"]), embedding)
