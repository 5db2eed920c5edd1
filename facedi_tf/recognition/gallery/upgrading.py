"""Moving a gallery to another model, which has to see every face again."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from facedi_tf.bundles import Bundle
from facedi_tf.bundles.calibration import FALSE_MATCH_RATE
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.files import files_under
from facedi_tf.recognition.gallery import roster
from facedi_tf.recognition.gallery.crops import scan_of
from facedi_tf.recognition.gallery.enrolment import evidence_of, examine, frame_of, without_repeats
from facedi_tf.recognition.gallery.names import BadName, clean_name, listed
from facedi_tf.recognition.gallery.store import Store
from facedi_tf.recognition.gallery.tables import Entry, Tables
from facedi_tf.recognition.recognizer import Recognizer, several_people
from facedi_tf.recognition.scoring import clearly_differ
from facedi_tf.scans import Scan, is_scan_file


@dataclass(frozen=True)
class Upgrade:
    people: int
    scans: int
    changed: bool = True  # False if the gallery had this model already
    dropped: dict[str, str] = field(default_factory=dict)  # a name, and why the new model has no scan of them


@dataclass(frozen=True)
class Source:
    """Where the new model finds a person's face: in their folder if they have one, or else in their kept crops."""

    new: Recognizer
    old: Recognizer | None  # to check that a folder shows whom it should
    folders: dict[str, list[Path]]
    read: Callable[[Path], Scan]
    keep_scans: bool

    def entries(self, stored: list[Entry]) -> list[Entry] | str:
        """The person's scans under the new model, or why there are none."""
        try:
            return self._from_folder(stored) if stored[0].name in self.folders else self._from_crops(stored)
        except ScanError as error:
            return str(error)

    def _from_folder(self, stored: list[Entry]) -> list[Entry]:
        name = stored[0].name
        entries, _ = examine(self.new, name, self._scans(name), self.keep_scans)
        if evidence_of(entries).shows_several_people(self.new.calibration):
            raise several_people("their folder")
        if self._shows_someone_else(stored):
            raise ScanError("their folder shows someone else")
        return without_repeats(entries)

    def _shows_someone_else(self, stored: list[Entry]) -> bool:
        if self.old is None:
            return False
        try:
            offered = self.old.evidence(self._scans(stored[0].name))
        except ScanError:  # the new model can use scans that the old one cannot
            return False
        return clearly_differ(offered, evidence_of(stored), self.old.calibration)

    def _scans(self, name: str) -> Iterator[Scan]:
        """A file that cannot be read stops this person, as nobody would notice that their scans had thinned."""
        paths = [path for folder in self.folders[name] for path in files_under(folder) if is_scan_file(path)]
        if not paths:
            raise ScanError("their folder has no scans")
        return map(self.read, paths)

    def _from_crops(self, stored: list[Entry]) -> list[Entry]:
        entries, failure = [], ScanError("no folder and no kept scans")
        for entry in stored:
            if entry.crop is not None:
                try:
                    entries.append(entry._replace(frame=frame_of(self.new.analyse(scan_of(entry.crop)))))
                except ScanError as error:
                    failure = error
        if not entries:
            raise failure
        return entries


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

    remade: dict[tuple[str, str], list[Entry] | str] = {}
    with store.transaction() as tables:
        people = _people(tables)
    for person in tqdm(people, "upgrading", unit="person", delay=1, leave=False, disable=None):
        with store.transaction() as tables:
            stored = list(tables.entries(person[0], crops=True))
        if stored:
            remade[person] = source.entries(stored)

    with store.transaction(write=True) as tables:
        state = tables.state
        if state.fingerprint == bundle.fingerprint and state.keep_scans == source.keep_scans:
            return Upgrade(state.people, state.scans, changed=False)
        outcomes = {
            name: remade.get((name, ids)) or source.entries(list(tables.entries(name, crops=True)))
            for name, ids in _people(tables)
        }
        missing = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, str)}
        if missing and (not drop_missing or len(missing) == len(outcomes)):
            raise FacediError(
                f"{store.path}: nothing was changed, as the new model has no usable scan of "
                f"{listed([f'{name!r} ({cause})' for name, cause in missing.items()])}; "
                "give a folder with a subfolder of scans for each name, or drop the missing people"
            )
        tables.db.execute("DELETE FROM scans")
        tables.save_entries(entry for outcome in outcomes.values() if isinstance(outcome, list) for entry in outcome)
        tables.save_bundle(bundle)
        # A threshold belongs to one model, but the rate that it was set for is the user's wish.
        if state.false_match_rate is None and state.calibration.false_match_rate != FALSE_MATCH_RATE:
            state.false_match_rate = state.calibration.false_match_rate
        state.fingerprint, state.calibration = bundle.fingerprint, source.new.calibration
        state.keep_scans = source.keep_scans
        roster.rebuild(tables)
    store.erase_traces("the gallery is upgraded, but traces of the old embeddings stay until someone is removed")
    return Upgrade(state.people, state.scans, dropped=missing)


def _people(tables: Tables) -> list[tuple[str, str]]:
    """Each name, with something that changes whenever their scans do."""
    return tables.db.execute("SELECT name, group_concat(id || ':' || checksum) FROM scans GROUP BY name").fetchall()
