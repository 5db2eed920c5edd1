"""One `Visit` for each person who comes by."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field

from facedi_tf.recognition.gallery import Identification, NotEnrolled, Roster
from facedi_tf.recognition.live.searches import Searches
from facedi_tf.recognition.live.track import Move, State, Track
from facedi_tf.recognition.live.tracker import WITHIN_MM, Tracker
from facedi_tf.recognition.scoring import Evidence
from facedi_tf.scans import Scan

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Visit:
    """Times are in seconds since the first frame."""

    name: str | None  # None for a stranger
    score: float | None  # of the best candidate, in the search that came nearest to a name; None if nobody is enrolled
    threshold: float  # of that search
    arrived: float  # when the face was first seen
    decided: float  # when they were named, or a stranger's face was last seen
    frames: int  # that had shown the face by then
    source: str  # the last of those frames
    person: int | None = field(default=None, repr=False, compare=False)  # their key, which outlasts a rename

    def __bool__(self) -> bool:
        """`if visit:` must not let strangers in."""
        return self.name is not None


@dataclass
class _Inquiry:
    searches: Searches = field(default_factory=Searches)
    nearest: Identification | None = None  # to a name
    evidence: Evidence = field(default_factory=Evidence)  # of the last search


class Watcher:
    """Gives a visit as soon as someone is named, or when a stranger leaves. Only those `within` so many mm count."""

    def __init__(self, gallery: Roster, within: float | None = None) -> None:
        self._gallery, self._stamp = gallery, gallery.stamp
        self.tracker = Tracker(gallery.recognizer, gallery.comparator, WITHIN_MM if within is None else within)
        self._inquiries: dict[Track, _Inquiry] = {}

    def see(self, frame: Scan) -> list[Visit]:
        """If it raises, the next call or `finish` gives the visits that this one would have."""
        self.tracker.see(frame)
        self._follow_the_gallery()
        for track in self.tracker.in_view:
            if track.state is State.UNNAMED and not track.is_in_doubt:
                inquiry = self._inquiries.setdefault(track, _Inquiry())
                if (chances := inquiry.searches.next(self.tracker.now, track.worth)) is not None:
                    self._search(track, inquiry, chances)
        return self._visits()

    def finish(self) -> list[Visit]:
        """The visits of the strangers who are still in view, when there are no more frames."""
        self.tracker.end(self.tracker.tracks)
        if tried := self.tracker.mounting.tried():
            _log.warning("found nobody; %s", tried)
        return self._visits()

    def _search(self, track: Track, inquiry: _Inquiry, chances: float) -> None:
        inquiry.evidence = track.evidence()
        found = self._gallery.identify(inquiry.evidence, candidates=1, chances=chances)
        if self._gallery.stamp != self._stamp:  # perhaps to another model, which would make the answer meaningless
            return
        if found.name is not None and any(other.name == found.name for other in self.tracker.in_view):
            return  # nobody is in two places at once
        if inquiry.nearest is None or found or _margin(found) > _margin(inquiry.nearest):
            inquiry.nearest = found
        if found.name is not None:
            # Someone whose track was cut, or who was hidden and is back, is not announced twice.
            is_news = found.name not in (track.name_before, *(other.name for other in self.tracker.tracks))
            move = track.move(State.NAMED, found.name)
            self.tracker.moves += [move] * is_news

    def _follow_the_gallery(self) -> None:
        """Take in what any process has enrolled, removed, renamed or upgraded."""
        if not self.tracker.tracks or (stamp := self._gallery.stamp) == self._stamp:
            return
        recognizer, self.tracker.comparator = self._gallery.recognizer, self._gallery.comparator
        if recognizer.bundle.fingerprint != self.tracker.recognizer.bundle.fingerprint:
            self.tracker.start_with(recognizer)
        for track in self.tracker.tracks:
            if (inquiry := self._inquiries.get(track)) is not None:
                inquiry.searches.hasten()
                if track.name is not None:
                    self._check_name(track, track.name, inquiry)
        self._stamp = stamp

    def _check_name(self, track: Track, name: str, inquiry: _Inquiry) -> None:
        with suppress(NotEnrolled):
            if self._gallery.verify(name, inquiry.evidence):
                return
        track.move(State.UNNAMED)
        track.name_before, inquiry.nearest = None, self._gallery.identify(inquiry.evidence, candidates=1)
        if inquiry.nearest.name is not None:  # they were renamed, which is no new visit
            track.move(State.NAMED, inquiry.nearest.name)

    def _visits(self) -> list[Visit]:
        moves, self.tracker.moves = self.tracker.moves, []
        visits = [self._visit(move) for move in moves if move.before is State.UNNAMED]
        self._inquiries = {track: each for track, each in self._inquiries.items() if track.state is not State.GONE}
        return visits

    def _visit(self, move: Move) -> Visit:
        track, comparator = move.track, self.tracker.comparator
        found = self._inquiries.get(track, _Inquiry()).nearest
        score, threshold = (
            (found.score, found.threshold) if found is not None else (None, comparator.calibration.threshold)
        )
        times = round(track.first_seen, 3), round(track.last_seen, 3)
        person = found.person if found and found.name == track.name else None
        return Visit(track.name, score, threshold, *times, track.frames, track.face.scan.source, person)


def _margin(found: Identification) -> float:
    return -2.0 if found.score is None else found.score - found.threshold
