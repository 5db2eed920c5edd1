"""Enrolled people, and "who is this?"."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from facedi_tf.bundles import Bundle
from facedi_tf.errors import FacediError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.index import Index
from facedi_tf.recognition.recognizer import Recognizer, Shown
from facedi_tf.recognition.scoring import Scorer
from facedi_tf.recognition.store import Store
from facedi_tf.scans import Scan

_LONGEST_NAME = 256


class NotEnrolled(FacediError):
    """The gallery has no such person or scan."""


class BadName(FacediError):
    """A name that cannot be used."""


class Candidate(NamedTuple):
    name: str
    score: float


@dataclass(frozen=True)
class Identification:
    name: str | None  # None for a stranger
    score: float | None  # of the best candidate; None if nobody is enrolled
    threshold: float
    candidates: list[Candidate]

    def __bool__(self) -> bool:
        """`if gallery.identify(scan):` must not let strangers in."""
        return self.name is not None


class Gallery:
    """People's embeddings in one file. Several threads and processes may use it at once."""

    def __init__(self, store: Store, recognizer: Recognizer) -> None:
        self.recognizer = recognizer
        self._store = store
        self._index = Index(store)

    @classmethod
    def open(cls, path: str | Path, model: Recognizer | str | Path | None = None) -> "Gallery":
        """Open or create a gallery. It uses the model that it was made with; `model` picks a new one's."""
        asked = model if model is None or isinstance(model, Recognizer) else Recognizer.load(model)
        if asked is not None:
            asked.calibration  # noqa: B018  (a gallery made without a threshold could never identify)
        store = Store(Path(path))
        try:
            if (stored := store.bundle()) is None:
                store.create(_with_local_copy(asked))
                stored = store.bundle()
            assert stored is not None
            return cls(store, _recognizer_for(stored, asked, store.path))
        except BaseException:
            store.close()
            raise

    def enroll(self, name: str, scan: Scan | Face | Iterable[Scan | Face], force: bool = False) -> None:
        """Add scans of a new or known person. They are on disk when this returns; poor ones raise `ScanError`."""
        name = clean_name(name)
        faces = self.recognizer.seen_in(scan)
        self.recognizer.fuse(faces).best.check_enrolment()
        self._store.add([(name, face.embedding) for face in faces])

    def identify(self, scan: Shown, candidates: int = 5, chances: float = 1) -> Identification:
        best, size = self._index.search(self.recognizer.evidence(scan).embedding, max(candidates, 1))
        threshold = Scorer(self.recognizer.calibration).threshold(size, chances)
        if not best:
            return Identification(None, None, threshold, [])
        name, score = best[0]
        ranked = [Candidate(*row) for row in best[:candidates]]
        return Identification(name if score >= threshold else None, score, threshold, ranked)

    def names(self) -> list[str]:
        return list(self.scan_counts())

    def scan_counts(self) -> dict[str, int]:
        return self._store.names()

    def remove(self, name: str) -> None:
        """Erase a person, leaving none of their bytes in the file."""
        if not self._store.remove(clean_name(name)):
            raise NotEnrolled(f"{self._store.path}: nobody named {name!r} is enrolled")
        self._index = Index(self._store)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> "Gallery":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _with_local_copy(asked: Recognizer | None) -> Bundle:
    """A server does not send its model, but it is usually the shipped one."""
    if asked is not None and asked.bundle.tflite is not None:
        return asked.bundle
    shipped = Bundle.load()
    return shipped if asked is None or asked.bundle.fingerprint == shipped.fingerprint else asked.bundle


def _recognizer_for(stored: Bundle, asked: Recognizer | None, path: Path) -> Recognizer:
    if asked is None and stored.tflite is None:
        raise FacediError(f"{path}: holds no copy of its model, which is large or served; pass that model")
    if asked is not None and asked.bundle.fingerprint != stored.fingerprint:
        raise FacediError(
            f"{path}: was made with model {stored.fingerprint[:12]}, not {asked.bundle.fingerprint[:12]}; "
            "leave the model out to use the gallery's own, or enrol the scans again in a new gallery"
        )
    return asked or Recognizer(stored)


def clean_name(name: str) -> str:
    """One spelling for names that look the same."""
    cleaned = unicodedata.normalize("NFC", name).strip()
    if not 0 < len(cleaned) <= _LONGEST_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in cleaned):
        raise BadName(f"a name needs 1 to {_LONGEST_NAME} characters and no control codes, got {name[:40]!r}")
    return cleaned
