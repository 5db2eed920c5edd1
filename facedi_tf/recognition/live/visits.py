"""One `Visit` for each person who comes by."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from facedi_tf.recognition.gallery import Identification, Roster
from facedi_tf.recognition.live.searches import Searches
from facedi_tf.recognition.live.track import FRAMES_TO_COUNT, Track
from facedi_tf.recognition.live.tracker import Tracker
from facedi_tf.scans import Scan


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

    def __bool__(self) -> bool:
        """`if visit:` must not let strangers in."""
        return self.name is not None


def watch(gallery: Roster, frames: Iterable[Scan]) -> Iterator[Visit]:
    """A visit as soon as someone is named, or when a stranger leaves."""
    watcher = Watcher(gallery)
    try:
        for frame in frames:
            yield from watcher.see(frame)
    except Exception, KeyboardInterrupt:  # whoever is in view still came by
        yield from watcher.finish()
        raise
    yield from watcher.finish()


@dataclass
class _Inquiry:
    searches: Searches = field(default_factory=Searches)
    nearest: Identification | None = None  # to a name


class Watcher:
    """`watch`, one frame at a time, for a program that also shows who is in view."""

    def __init__(self, gallery: Roster) -> None:
        self.tracker = Tracker(gallery.recognizer)
        self._gallery = gallery
        self._inquiries: dict[Track, _Inquiry] = {}

    def see(self, frame: Scan) -> list[Visit]:
        strangers = self._close(self.tracker.see(frame))
        named: list[Visit] = []
        for track in self.tracker.in_view:
            if (chances := self._chances_if_due(track)) is None:
                continue
            found = self._search(track, chances)
            if found is None:  # the gallery has been upgraded
                return strangers + named + self._close(self.tracker.start_with(self._gallery.recognizer))
            if self._takes_name(track, found):
                named.append(_visit(track, found))
        return strangers + named

    def finish(self) -> list[Visit]:
        """The visits of the strangers who are still in view, when there are no more frames."""
        ended, self.tracker.tracks = self.tracker.tracks, []
        return self._close(ended)

    def reconsider(self) -> None:
        """After an enrolment: whoever is in view is searched for afresh, so the newcomer gets their name."""
        for inquiry in self._inquiries.values():
            inquiry.searches = Searches()

    def forget(self, name: str) -> None:
        """After a removal: whoever is in view under this name starts again as a newcomer."""
        forgotten = [track for track in self.tracker.tracks if track.name == name]
        self.tracker.tracks = [track for track in self.tracker.tracks if track not in forgotten]
        self._close(forgotten)

    def _close(self, tracks: list[Track]) -> list[Visit]:
        closed = [(track, self._inquiries.pop(track, _Inquiry()).nearest) for track in tracks]
        return [_visit(track, found) for track, found in closed if found is not None and _is_stranger(track, found)]

    def _chances_if_due(self, track: Track) -> float | None:
        if track.name is not None or track.is_in_doubt or track.frames < FRAMES_TO_COUNT:
            return None
        return self._inquiries.setdefault(track, _Inquiry()).searches.next(self.tracker.now, track.worth)

    def _search(self, track: Track, chances: float) -> Identification | None:
        """None if the gallery's model is no longer the one that made the evidence."""
        inquiry = self._inquiries[track]
        if not self._has_our_model():
            return None
        found = self._gallery.identify(track.evidence(), candidates=1, chances=chances)
        if not self._has_our_model():
            return None
        if inquiry.nearest is None or _margin(found) > _margin(inquiry.nearest):
            inquiry.nearest = found
        return found

    def _has_our_model(self) -> bool:
        return self._gallery.recognizer.bundle.fingerprint == self.tracker.recognizer.bundle.fingerprint

    def _takes_name(self, track: Track, found: Identification) -> bool:
        """Name the track if it has been found, and say whether that is news."""
        if found.name is None or any(other.name == found.name for other in self.tracker.in_view):
            return False  # nobody is in two places at once
        already_here = found.name in (track.name_before, *(other.name for other in self.tracker.tracks))
        track.name = found.name
        return not already_here


def _is_stranger(track: Track, nearest: Identification) -> bool:
    """Not someone who was named a moment ago, and has only pulled a face since."""
    resembles_them = any(name == track.name_before for name, _ in nearest.candidates)
    return track.name is None and not (track.may_be_same and resembles_them)


def _margin(found: Identification) -> float:
    return -2.0 if found.score is None else found.score - found.threshold


def _visit(track: Track, found: Identification) -> Visit:
    times = round(track.first_seen, 3), round(track.last_seen, 3)
    return Visit(track.name, found.score, found.threshold, *times, track.frames, track.face.scan.source)
