"""What was measured, before it is written up; and the file through which a finished run is compared later."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.errors import FacediError, first_line
from facedi_tf.evaluation.scores import Scores
from facedi_tf.files import replacing

SAVED = "scores/all.npz"


@dataclass
class Results:
    """Each method's rows are the split's probes, or its sets of frames. The first method is the main one."""

    methods: dict[str, Scores] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)  # the cause, by record key
    histories: dict[str, list[dict[str, float]]] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # whatever else the reader should know
    notes: list[str] = field(default_factory=list)  # sentences that are shown first, and printed
    angles: dict[str, float] = field(default_factory=dict)  # how far each face is turned, by record key
    thresholds: dict[str, float] = field(default_factory=dict)  # by method
    fingerprint: str | None = None  # of the bundle that was tested or trained

    def save(self, folder: Path, tested: str) -> None:
        """`tested` is the split's digest."""
        about = {"tested": tested, "methods": list(self.methods)}
        about |= {name: getattr(self, name) for name in ("failures", "angles", "thresholds", "fingerprint")}
        arrays = {
            f"{index}.{part}": getattr(scores, part)
            for index, scores in enumerate(self.methods.values())
            for part in ("matrix", "probe_subjects", "gallery_subjects")
        }
        with replacing(folder / SAVED) as partial:
            np.savez(partial, about=json.dumps(about), **arrays)

    @classmethod
    def load(cls, folder: Path, tested: str) -> Results | None:
        """None unless the folder holds a finished run on the same split."""
        if not (folder / SAVED).exists():
            return None
        try:
            with np.load(folder / SAVED) as saved:
                about = json.loads(saved["about"].item())
                if about.pop("tested") != tested:
                    return None
                methods = {
                    name: Scores(*(saved[f"{i}.{part}"] for part in ("matrix", "probe_subjects", "gallery_subjects")))
                    for i, name in enumerate(about.pop("methods"))
                }
            return cls(methods, **about)
        except Exception as error:  # whatever zipfile and NumPy make of a damaged file
            raise FacediError(f"{folder / SAVED}: is damaged ({first_line(error)})") from None
