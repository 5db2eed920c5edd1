"""The enrolled people as programs see them."""

import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Self

from facedi_tf.bundles.calibration import check_rate
from facedi_tf.errors import FacediError
from facedi_tf.recognition.gallery import enrolment, upgrading
from facedi_tf.recognition.gallery.enrolment import NotEnrolled, Offer, clean_name
from facedi_tf.recognition.gallery.models import Model, Models, loaded
from facedi_tf.recognition.gallery.results import Enrolment, Identification, Status, StoredScan, Upgrade
from facedi_tf.recognition.gallery.search import Index, Search
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.gallery.tables import State, Tables
from facedi_tf.recognition.recognizer import Frames, Recognizer, Shown, Verification
from facedi_tf.recognition.scoring import Comparator
from facedi_tf.scans import Camera, read_scan


class _ModelChanged(FacediError):
    """Another process upgraded the gallery while frames were being embedded."""


class Roster:
    """People's embeddings in one file. Several threads and processes may use it at once."""

    def __init__(self, store: Store, models: Models) -> None:
        self._store, self._models, self._index = store, models, Index()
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
        """Open or create a gallery. `model` picks a new one's; an existing one knows its own.

        A `false_match_rate` is stored. With `keep_scans`, a new gallery keeps a crop of each face, so that
        `upgrade` needs nothing else, whatever the model.
        """
        models = Models(loaded(model))
        if false_match_rate is not None:
            check_rate(false_match_rate)
        store = Store(Path(path), create)
        gallery = cls(store, models)

        def start() -> None:
            if create and store.is_empty():
                store.create(models.for_a_new_gallery(), bool(keep_scans))
            gallery._configure(keep_scans, false_match_rate)

        try:
            if create and not store.made_the_file and store.is_empty():
                gallery._start = start  # it may be a copy that failed, so only an enrolment makes it a gallery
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
            return self._models.recognizer(tables)

    @property
    def comparator(self) -> Comparator:
        """As the gallery compares now, with what it has learned from its people."""
        with self._search() as search:
            return search.comparator

    @property
    def stamp(self) -> object:
        """Something cheap that changes whenever the file does."""
        return self._store.stamp()

    def enroll(self, name: str, scan: Frames, force: bool = False, *, tracked: bool = False) -> Enrolment:
        """Add a scan, a face or a list of them, of a new or known person. They are on disk when this returns.

        Raises `ScanError` if no frame is good enough. Unless `force`, it also does if the face does not match this
        name or has another, and frames that do not match the rest are left out. `tracked` frames were matched to
        one another already, by an unbroken track.
        """
        name = self._known_as(name) if self._start is None else clean_name(name)
        if start := self._start:
            start()
            self._start = None

        def attempt(recognizer: Recognizer) -> Enrolment:
            offer = Offer.of(recognizer, scan, self._state().keep_scans)
            entries, refused = offer.entries, offer.refused
            if not (force or tracked) and len(entries) > 1:
                entries, refused = offer.of_one_person(self.comparator)
            with self._search(recognizer, write=True) as search:
                new, outcome = enrolment.weigh(search, name, entries)
                if not force:
                    enrolment.refuse_if_in_doubt(outcome, offer.sources[0] if len(offer.sources) == 1 else "")
                search.tables.people.enrol(name, new)
            return replace(outcome, refused=refused)

        return self._with_the_model(attempt, scan)

    def identify(self, scan: Shown, candidates: int = 5, chances: float = 1) -> Identification:
        """Who a scan, a face or a list of them shows. If one stranger gets several tries, `chances` says how many."""
        if not 1 <= chances < math.inf:
            raise FacediError(f"chances must be 1 or more, got {chances}")

        def attempt(recognizer: Recognizer) -> Identification:
            evidence = recognizer.evidence(scan)
            with self._search(recognizer) as search:
                return search.identify(evidence, candidates, chances)

        return self._with_the_model(attempt, scan)

    def verify(self, name: str, scan: Shown) -> Verification:
        """Whether a scan, a face or a list of them shows the person who claims this name, as by a badge or a PIN."""
        name = self._known_as(name)

        def attempt(recognizer: Recognizer) -> Verification:
            evidence = recognizer.evidence(scan)
            with self._search(recognizer) as search:
                if (comparison := search.verify(name, evidence)) is None:
                    raise self._nobody(name)
            return Verification.of(comparison)

        return self._with_the_model(attempt, scan)

    def names(self) -> list[str]:
        return list(self.scan_counts())

    def scan_counts(self) -> dict[str, int]:
        with self._store.transaction() as tables:
            return tables.people.scan_counts()

    def scans(self, name: str | None = None) -> list[StoredScan]:
        """One person's scans, or everyone's."""
        with self._store.transaction() as tables:
            names = tables.people.scan_counts() if name is None else [self._stored_name(tables, name)]
            scans = [scan for each in names for scan in tables.people.stored_scans(each)]
        if name is not None and not scans:
            raise self._nobody(name)
        return scans

    def status(self) -> Status:
        with self._search() as search:
            return search.status(self._models.fingerprint(search.tables.state))

    def set_threshold(self, model: Model = None, false_match_rate: float | None = None) -> None:
        """Store the calibration of a newly calibrated `model`, a wanted rate, or both."""
        given = loaded(model)
        if false_match_rate is not None:
            check_rate(false_match_rate)
        with self._store.transaction(write=True) as tables:
            if given is not None:
                Models(given).check(tables)
                tables.state.calibration = given.calibration
            tables.state.false_match_rate = false_match_rate or tables.state.false_match_rate
            tables.save_state()

    def rename(self, name: str, new_name: str, force: bool = False) -> None:
        """If `new_name` is taken, the two become one person, provided that their faces match or `force` is set."""
        with self._search(write=True) as search:
            enrolment.rename(search, self._stored_name(search.tables, name), clean_name(new_name), force)

    def remove(self, name: str) -> None:
        """Erase a person, leaving none of their bytes in the file and no part of them in the adaptation."""
        with self._store.transaction(write=True) as tables:
            if not (keys := tables.people.named(self._stored_name(tables, name))):
                raise self._nobody(name)
            tables.people.remove(keys[0])

    def remove_scan(self, scan_id: int) -> None:
        """Erase one scan, by its id in `scans`. A person goes with their last scan."""
        with self._store.transaction(write=True) as tables:
            if not tables.people.remove_scan(scan_id):
                raise NotEnrolled(f"{tables.path}: there is no scan {scan_id}")

    def upgrade(
        self,
        scans: str | Path | None = None,
        model: Model = None,
        *,
        drop_missing: bool = False,
        force: bool = False,
        keep_scans: bool | None = None,
        camera: Camera | str | Path | None = None,
        units: str | None = None,
    ) -> Upgrade:
        """Move everyone to the shipped model, or to `model`: from `scans`/<name>/, or else from what is stored.

        If a scan cannot be carried over, nothing is changed, unless `drop_missing` erases it. A folder enrols nobody
        new, and must match its person unless `force` is set.
        """
        new, state = Models(loaded(model)), self._state()
        recognizer, keep = new.asked or Recognizer.load(), state.keep_scans or bool(keep_scans)
        if recognizer.bundle.fingerprint == state.fingerprint and keep == state.keep_scans:
            return Upgrade(state.people, state.scans, changed=False)
        old = None
        with suppress(FacediError):  # the gallery may hold no copy of its model
            old = self.recognizer
        source = upgrading.Source(
            new=recognizer,
            old=old,
            folders=upgrading.folders_by_name(None if scans is None else Path(scans)),
            read=partial(read_scan, camera=camera, units=units),
            keep_scans=keep,
            force=force,
            keeps_embeddings=keep == state.keep_scans and recognizer.bundle.compares_with(state.fingerprint),
        )
        try:
            return upgrading.upgrade(self._store, source, new.for_a_new_gallery(), drop_missing)
        finally:
            if self._state().fingerprint == recognizer.bundle.fingerprint:
                self._models = replace(new, unsaved_rate=self._models.unsaved_rate)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _state(self) -> State:
        with self._store.transaction() as tables:
            return tables.state

    def _nobody(self, name: str) -> NotEnrolled:
        return NotEnrolled(f"{self._store.path}: nobody named {name!r} is enrolled")

    def _known_as(self, name: str) -> str:
        with self._store.transaction() as tables:
            return self._stored_name(tables, name)

    @staticmethod
    def _stored_name(tables: Tables, name: str) -> str:
        """Earlier releases stored doubled spaces, and such a name must still reach its person."""
        cleaned = clean_name(name)
        return name if name != cleaned and tables.people.named(name) else cleaned

    @contextmanager
    def _search(self, recognizer: Recognizer | None = None, write: bool = False) -> Iterator[Search]:
        with self._store.transaction(write) as tables:
            if recognizer is not None and recognizer.bundle.fingerprint != self._models.fingerprint(tables.state):
                raise _ModelChanged(f"{tables.path}: was upgraded to another model just now; try again")
            yield Search(tables, self._index, self._models.calibration(tables))

    def _with_the_model[Answer](self, attempt: Callable[[Recognizer], Answer], frames: object) -> Answer:
        try:
            return attempt(self.recognizer)
        except _ModelChanged:
            if isinstance(frames, Iterator):  # which is spent
                raise
            return attempt(self.recognizer)

    def _configure(self, keep_scans: bool | None, false_match_rate: float | None) -> None:
        with self._store.transaction() as tables:
            self._models.check(tables)
            state = tables.state
        if keep_scans not in (None, state.keep_scans):
            with self._store.transaction(write=True) as tables:
                if tables.state.scans:
                    advice = "; `facedi upgrade --keep-scans` makes it again from a folder" * bool(keep_scans)
                    kept = "no" if keep_scans else "its"
                    raise FacediError(f"{tables.path}: was made to keep {kept} scans, which is chosen once{advice}")
                tables.state.keep_scans = bool(keep_scans)
                tables.save_state()
        if false_match_rate not in (None, state.false_match_rate):
            try:
                self.set_threshold(false_match_rate=false_match_rate)
            except FacediError as error:
                warnings.warn(f"{error}; the rate holds only until the gallery is closed", stacklevel=4)
                self._models.unsaved_rate = false_match_rate
