"""Which files, people and protocols each dataset has."""

from importlib import import_module
from pathlib import Path

from facedi_tf.corpora.corpus import Corpus, Loaded, Record
from facedi_tf.corpora.protocols import select
from facedi_tf.corpora.split import Split
from facedi_tf.errors import FacediError

NAMES = ("synthetic", "folder", "frgc", "bosphorus", "eurecom", "rap3df")

__all__ = ["NAMES", "Corpus", "Loaded", "Record", "Split", "open_corpus", "select"]


def open_corpus(name: str, folder: str | Path | None = None, face_model: str = "procedural") -> Corpus:
    """List a dataset without reading its scans. `synthetic` takes a size, as in `synthetic/large`."""
    kind, _, size = name.lower().partition("/")
    if kind not in NAMES or (size and kind != "synthetic"):
        raise FacediError(f"unknown dataset {name!r}; choose from {', '.join(NAMES)}")
    module = import_module(f"facedi_tf.corpora.{kind}")
    if kind == "synthetic":
        return module.listing(size or "demo", face_model)
    if folder is None:
        raise FacediError(f"the {kind} dataset needs the folder that holds it, such as --manual_dir=data/{kind}")
    return module.listing(Path(folder).expanduser())
