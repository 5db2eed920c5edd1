"""Moving a gallery to another model. Unless their embeddings are compatible, it has to see every face again."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.calibration import FALSE_MATCH_RATE
from facedi_tf.errors import FacediError, ScanError, listed
from facedi_tf.files import files_under
from facedi_tf.recognition.gallery import derived
from facedi_tf.recognition.gallery.enrolment import BadName, Offer, clean_name, evidence_of
from facedi_tf.recognition.gallery.models import successors_calibration
from facedi_tf.recognition.gallery.people import Entry, Person, without_repeats
from facedi_tf.recognition.gallery.results import Upgrade
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.gallery.tables import Tables
from facedi_tf.recognition.recognizer import Recognizer
from facedi_tf.recognition.scoring import Comparator, Observation
from facedi_tf.scans import Scan, is_scan_file
from facedi_tf.scans.crops import scan_of


class Remade(NamedTuple):
    entries: list[Entry]
    loss: str = ""  # why some or all of the person's scans are not among them


@dataclass(frozen=True)
class Source:
    """Where the new model finds a person's face: in their folder if they have one, or else in the gallery."""

    new: Recognizer
    old: Recognizer | None  # to check that a folder shows whom it should
    folders: dict[str, list[Path]]
    read: Callable[[Path], Scan]
    keep_scans: bool
    force: bool
    keeps_embeddings: bool  # those that cannot be made again still serve

    def remake(self, person: Person) -> Remade:
        name, stored = clean_name(person.name or ""), person.entries
        try:
            return self._from_folder(name, stored) if name in self.folders else self._from_crops(stored)
        except ScanError as error:
            return Remade([], str(error))

    def _from_folder(self, name: str, stored: Sequence[Entry]) -> Remade:
        offer = Offer.of(self.new, self._scans(name), self.keep_scans)
        if self.force:
            return Remade(without_repeats(offer.entries))
        entries, _ = offer.of_one_person(Comparator(self.new.calibration))
        if self.old is not None:
            kept = {entry.file for entry in entries}
            offered = self.old.evidence(scan for scan in self._scans(name) if Path(scan.source).name in kept)
            comparator = Comparator(self.old.calibration)
            rate = comparator.rates.adding_to_a_name
            if not comparator.compare(offered.template, evidence_of(stored).template, rate).is_same:
                raise ScanError("their folder does not match their face; if it is them, force it")
        return Remade(without_repeats(entries))

    def _scans(self, name: str) -> Iterator[Scan]:
        """A file that cannot be read stops this person, as nobody would notice that their scans had thinned."""
        paths = [path for folder in self.folders[name] for path in files_under(folder) if is_scan_file(path)]
        if not paths:
            raise ScanError("their folder has no scans")
        return map(self.read, paths)

    def _from_crops(self, stored: Sequence[Entry]) -> Remade:
        entries, cause = [], ""
        for entry in stored:
            try:
                if entry.crop is None:
                    raise ScanError("no folder and no kept scan")
                entries.append(entry._replace(frame=Observation.of(self.new.analyse(scan_of(entry.crop)))))
            except ScanError as error:
                if self.keeps_embeddings:
                    entries.append(entry)
                else:
                    cause = error.cause
        lost = len(stored) - len(entries)
        return Remade(entries, f"{cause}, for {lost} of {len(stored)} scans" if lost and entries else cause)


def folders_by_name(folder: Path | None) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    try:
        for path in sorted(folder.iterdir()) if folder else ():
            with suppress(BadName):
                if path.is_dir():
                    found.setdefault(clean_name(path.name), []).append(path)
    except OSError as error:
        raise FacediError(f"{folder}: {error.strerror}") from None
    return found


def upgrade(store: Store, source: Source, bundle: Bundle, drop_missing: bool) -> Upgrade:
    """The slow part runs while others may still enrol. One transaction catches up with them and swaps it all."""
    from tqdm import tqdm  # slow to import

    remade: dict[tuple[int, str, str], Remade] = {}
    with store.transaction() as tables:
        people = _people(tables)
    for row in tqdm(people, "upgrading", unit="person", delay=1, leave=False, disable=None):
        with store.transaction() as tables:
            person = tables.people.get(row[0], crops=True)
        if person.entries:
            remade[row] = source.remake(person)

    with store.transaction(write=True) as tables:
        state = tables.state
        if state.fingerprint == bundle.fingerprint and state.keep_scans == source.keep_scans:
            return Upgrade(state.people, state.scans, changed=False)
        people = _people(tables)
        keys = {name: key for key, name, _ in people}
        outcomes = {row[1]: remade.get(row) or source.remake(tables.people.get(row[0], crops=True)) for row in people}
        losses = {name: outcome.loss for name, outcome in outcomes.items() if outcome.loss}
        dropped = {name: loss for name, loss in losses.items() if not outcomes[name].entries}
        if losses and (not drop_missing or len(dropped) == len(outcomes)):
            raise FacediError(
                f"{store.path}: nothing was changed, as the new model lacks scans of "
                f"{listed([f'{name!r} ({cause})' for name, cause in losses.items()])}; "
                "give a folder with a subfolder of scans for each name, or drop what is missing"
            )
        for name in dropped:
            tables.people.remove(keys[name])
        tables.db.execute("DELETE FROM scans")
        scans = [(keys[name], entry) for name, outcome in outcomes.items() for entry in outcome.entries]
        tables.people.append_scans(sorted(scans, key=lambda scan: scan[1].id or math.inf))
        for name in outcomes.keys() - dropped:
            tables.people.log("upgraded", keys[name])
        tables.save_bundle(bundle)
        # A threshold belongs to one model and those compatible with it, but its rate is the user's wish.
        if state.false_match_rate is None and state.calibration.false_match_rate != FALSE_MATCH_RATE:
            state.false_match_rate = state.calibration.false_match_rate
        calibration = source.new.calibration
        if bundle.compares_with(state.fingerprint):
            calibration = successors_calibration(state, calibration)
        state.fingerprint, state.calibration, state.keep_scans = bundle.fingerprint, calibration, source.keep_scans
        derived.rebuild(tables)
    thinned = {name: loss for name, loss in losses.items() if name not in dropped}
    return Upgrade(state.people, state.scans, dropped=dropped, thinned=thinned)


def _people(tables: Tables) -> list[tuple[int, str, str]]:
    """Each key and name, with something that changes whenever their scans do."""
    joined = "people JOIN names ON names.id = name_id JOIN scans ON person = people.key"
    query = f"SELECT person, name, group_concat(scans.id || hex(scans.checksum)) FROM {joined} GROUP BY name"
    return tables.db.execute(query).fetchall()
