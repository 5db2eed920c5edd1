"""The gallery as its users see it."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from facedi_tf.bundles import Bundle, Calibration
from facedi_tf.bundles.calibration import check_rate
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import merging, roster, upgrading
from facedi_tf.recognition.gallery.enrolment import Enrolment, admit, examine
from facedi_tf.recognition.gallery.index import Index
from facedi_tf.recognition.gallery.migration import FIRST_CALIBRATION
from facedi_tf.recognition.gallery.names import NotEnrolled, clean_name
from facedi_tf.recognition.gallery.search import Identification, Search
from facedi_tf.recognition.gallery.status import Status, StoredScan, status_of, stored_scans
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.gallery.tables import State, Tables
from facedi_tf.recognition.recognizer import Frames, Recognizer, Shown
from facedi_tf.scans import Camera, read_scan

Model = Recognizer | str | Path | None
Answer = TypeVar("Answer")


class _ModelChanged(FacediError):
    """Another process upgraded the gallery while frames were being embedded."""


class Roster:
    """People's embeddings in one file. Several threads and processes may use it at once."""

    def __init__(self, store: Store, asked: Recognizer | None) -> None:
        self._store, self._index = store, Index()
        self._asked = self._recognizer = asked
        self._unsaved: dict[str, Any] = {}  # settings that a read-only or empty file could not take
        self._start: Callable[[], None] | None = None

    @classmethod
    def open(
        cls,
        path: str | Path,
        model: Model = None,
        *,
        keep_scans: bool | None = None,
        false_match_rate: float | None = None,
        create: bool = True,
    ) -> Self:
        """Open or create a gallery. It uses the model that it was made with; `model` picks a new one's.

        A `false_match_rate`, and the calibration of a `model` that was calibrated anew, are stored in the gallery.
        With `keep_scans`, a new gallery keeps a crop of each face, so that `upgrade` needs nothing else. Without
        it, an upgrade needs your own folder of everyone's scans, or everyone to enrol again.
        """
        asked = _loaded(model)
        if asked is not None:
            asked.calibration  # noqa: B018  (a gallery made without a threshold could never identify)
        if false_match_rate is not None:
            check_rate(false_match_rate)
        store = Store(Path(path), create)
        gallery = cls(store, asked)

        def start() -> None:
            if create and store.is_empty():
                store.create(_with_local_copy(asked), bool(keep_scans))
            gallery._configure(keep_scans, false_match_rate)

        try:
            if create and not store.made_the_file and store.is_empty():
                # It may be a copy that failed, so only an enrolment makes it a gallery.
                gallery._start = start
                gallery._unsaved = {"false_match_rate": false_match_rate} if false_match_rate else {}
            else:
                start()
        except BaseException:
            store.close()
            raise
        return gallery

    @property
    def recognizer(self) -> Recognizer:
        """The gallery's model, with the gallery's calibration."""
        with self._store.transaction() as tables:
            known = self._recognizer
            if known is None or known.bundle.fingerprint != tables.state.fingerprint:
                self._check_model(tables.state)
                if (bundle := tables.bundle()).tflite is None:
                    raise FacediError(
                        f"{tables.path}: holds no copy of its model, which is large or served; pass that model"
                    )
                known = Recognizer(bundle)
            self._recognizer = known.calibrated(self._calibration(tables.state))
            return self._recognizer

    def enroll(self, name: str, scan: Frames, force: bool = False) -> Enrolment:
        """Add a scan, a face or a list of them, of a new or known person. They are on disk when this returns.

        Raises `ScanError` if no frame is good enough, and unless `force`, if they are not one person or not this one.
        """
        name = clean_name(name)
        if start := self._start:
            start()
            self._start = None

        def attempt(recognizer: Recognizer) -> Enrolment:
            entries, refused = examine(recognizer, name, scan, self._state().keep_scans)
            with self._search(recognizer, write=True) as search:
                new, outcome = admit(search, name, entries, force)
                roster.add(search.tables, new)
            return replace(outcome, refused=refused)

        outcome = self._with_the_model(attempt, scan)
        if outcome.already_enrolled_as:
            warnings.warn(f"the face of {name!r} is already enrolled as {outcome.already_enrolled_as!r}", stacklevel=2)
        return outcome

    def identify(self, scan: Shown, candidates: int = 5, chances: float = 1) -> Identification:
        """Who a scan, a face or a list of them shows. If one stranger gets several tries, `chances` says how many."""
        if not 1 <= chances < float("inf"):
            raise FacediError(f"chances must be 1 or more, got {chances}")

        def attempt(recognizer: Recognizer) -> Identification:
            evidence = recognizer.evidence(scan)
            with self._search(recognizer) as search:
                return search.identify(evidence, candidates, chances)

        return self._with_the_model(attempt, scan)

    def names(self) -> list[str]:
        return list(self.scan_counts())

    def scan_counts(self) -> dict[str, int]:
        with self._store.transaction() as tables:
            return tables.scan_counts()

    def scans(self, name: str | None = None) -> list[StoredScan]:
        """One person's scans, or everyone's."""
        with self._store.transaction() as tables:
            scans = stored_scans(tables, None if name is None else clean_name(name))
        if name is not None and not scans:
            raise NotEnrolled(f"{self._store.path}: nobody named {name!r} is enrolled")
        return scans

    def status(self) -> Status:
        with self._search() as search:
            return status_of(search)

    def rename(self, name: str, new_name: str, force: bool = False) -> None:
        """If `new_name` is taken, the two become one person, provided that their faces match or `force` is set."""
        with self._search(write=True) as search:
            merging.rename(search, clean_name(name), clean_name(new_name), force)

    def remove(self, name: str) -> None:
        """Erase a person, leaving none of their bytes in the file and no part of them in the adaptation."""
        name = clean_name(name)
        self._erase(lambda tables: name if tables.delete_person(name) else None, f"nobody named {name!r} is enrolled")

    def remove_scan(self, scan_id: int) -> None:
        """Erase one scan, by its id in `scans`. A person goes with their last scan."""
        self._erase(lambda tables: tables.delete_scan(scan_id), f"there is no scan {scan_id}")

    def merge(self, other: str | Path, force: bool = False) -> merging.Merge:
        """Add all of another gallery's people, or none. That file is not changed.

        A name that is in both must have matching faces, unless `force` is set.
        """
        fingerprint, entries = merging.read_whole(Path(other), crops=self._state().keep_scans)
        with self._search(write=True) as search:
            return merging.merge(search, Path(other), fingerprint, entries, force)

    def upgrade(
        self,
        scans: str | Path | None = None,
        model: Model = None,
        *,
        drop_missing: bool = False,
        keep_scans: bool | None = None,
        camera: Camera | str | Path | None = None,
        units: str | None = None,
    ) -> upgrading.Upgrade:
        """Move everyone to the shipped model, or to `model`: from `scans`/<name>/, or else from their kept crops.

        If someone has neither, nothing is changed, unless `drop_missing` erases them. A folder enrols nobody new.
        """
        new, state = _loaded(model) or Recognizer.load(), self._state()
        keep = state.keep_scans or bool(keep_scans)
        if new.bundle.fingerprint == state.fingerprint and keep == state.keep_scans:
            return upgrading.Upgrade(state.people, state.scans, changed=False)
        new.calibration  # noqa: B018
        old = None
        with suppress(FacediError):  # the gallery may hold no copy of its model
            old = self.recognizer
        folders = upgrading.folders_by_name(None if scans is None else Path(scans))
        source = upgrading.Source(new, old, folders, partial(read_scan, camera=camera, units=units), keep)
        try:
            return upgrading.upgrade(self._store, source, _with_local_copy(new), drop_missing)
        finally:
            if self._state().fingerprint == new.bundle.fingerprint:
                self._asked, self._recognizer = new if model else None, new
                self._unsaved.pop("calibration", None)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _state(self) -> State:
        with self._store.transaction() as tables:
            return tables.state

    def _calibration(self, state: State) -> Calibration:
        settings = vars(state) | self._unsaved
        calibration, rate = settings["calibration"], settings["false_match_rate"]
        calibration.check(self._store.path)
        return calibration.at_rate(rate) if rate else calibration

    @contextmanager
    def _search(self, recognizer: Recognizer | None = None, write: bool = False) -> Iterator[Search]:
        with self._store.transaction(write) as tables:
            if recognizer is not None and recognizer.bundle.fingerprint != tables.state.fingerprint:
                raise _ModelChanged(f"{tables.path}: was upgraded to another model just now; try again")
            yield Search(tables, self._index, self._calibration(tables.state))

    def _with_the_model(self, attempt: Callable[[Recognizer], Answer], frames: object) -> Answer:
        try:
            return attempt(self.recognizer)
        except _ModelChanged:
            if isinstance(frames, Iterator):  # which is spent
                raise
            return attempt(self.recognizer)

    def _erase(self, delete: Callable[[Tables], str | None], absent: str) -> None:
        with self._store.transaction(write=True) as tables:
            if (whose := delete(tables)) is not None:
                roster.forget(tables, whose)
        # This runs even if nothing was found, so that asking again finishes a removal that was cut short.
        self._store.erase_traces(f"{absent} now, but remove again to erase all traces")
        if whose is None:
            raise NotEnrolled(f"{self._store.path}: {absent}")

    def _check_model(self, state: State) -> None:
        if self._asked is not None and self._asked.bundle.fingerprint != state.fingerprint:
            raise FacediError(
                f"{self._store.path}: was made with model {state.fingerprint[:12]}, not "
                f"{self._asked.bundle.fingerprint[:12]}; leave the model out to use the gallery's own, "
                "or move to the other with `facedi upgrade`"
            )

    def _configure(self, keep_scans: bool | None, false_match_rate: float | None) -> None:
        with self._store.transaction() as tables:
            state, made_with = tables.state, tables.bundle(with_model=False).calibration
        self._check_model(state)
        self._unsaved = {}
        settings: dict[str, Any] = {"keep_scans": keep_scans, "false_match_rate": false_match_rate}
        if self._asked is not None and (given := self._asked.calibration) != state.calibration:
            # A model as it was shipped, or as a server has it, must not undo a calibration that was given since.
            is_served = self._asked.bundle.tflite is None
            as_it_came = (FIRST_CALIBRATION, Bundle.load().calibration, made_with if is_served else None)
            settings["calibration"] = None if given in as_it_came else given
        changes = {key: value for key, value in settings.items() if value not in (None, getattr(state, key))}
        if "keep_scans" in changes and state.scans:
            raise FacediError(
                f"{self._store.path}: was made to keep {'its' if state.keep_scans else 'no'} scans, which is chosen "
                "once" + ("" if state.keep_scans else "; `facedi upgrade --keep-scans` makes it again from a folder")
            )
        try:
            if changes:
                with self._store.transaction(write=True) as tables:
                    tables.state = replace(tables.state, **changes)
                    tables.save_state()
        except FacediError as error:
            if "keep_scans" in changes:
                raise
            warnings.warn(f"{error}; the threshold holds only until the gallery is closed", stacklevel=4)
            self._unsaved = changes


def _loaded(model: Model) -> Recognizer | None:
    return model if model is None or isinstance(model, Recognizer) else Recognizer.load(model)


def _with_local_copy(asked: Recognizer | None) -> Bundle:
    """A server does not send its model, but it is usually the shipped one."""
    if asked is not None and asked.bundle.tflite is not None:
        return asked.bundle
    shipped = Bundle.load()
    if asked is None or asked.bundle.fingerprint == shipped.fingerprint:
        return replace(shipped, calibration=asked.calibration) if asked else shipped
    return asked.bundle
