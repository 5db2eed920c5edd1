"""Following every face from frame to frame."""

import itertools
from dataclasses import replace

import numpy as np

from facedi_tf.recognition.face import Face
from facedi_tf.recognition.live.mounting import Mounting
from facedi_tf.recognition.live.presence import head_near
from facedi_tf.recognition.live.track import FRAMES_TO_COUNT, ONE_HEAD_MM, Bars, Sighting, Track, apart
from facedi_tf.recognition.recognizer import Recognizer
from facedi_tf.scans import Scan
from facedi_tf.video.frames import USUAL_FPS

_SEARCH_SECONDS = 0.5  # between looks for newcomers, while someone is being followed
_NEW_FRAME_SECONDS = 0.06  # a sooner frame of a face is a near-copy, which adds no evidence
_GONE_SECONDS = 0.25  # with nothing where the head was
_LOST_SECONDS = 10.0  # with something there or in front of it, but no face
_LEAST_REACH_MM, _MOST_REACH_MM = 150, 450  # how far a face can be from where it is expected
_FASTEST_MM_PER_SECOND = 1500


class Tracker:
    def __init__(self, recognizer: Recognizer) -> None:
        self.tracks: list[Track] = []
        self.frame: Scan | None = None  # the latest that was looked at, upright
        self.now = 0.0  # that frame's time, in seconds of video
        self._clock = 0.0
        self._numbers = itertools.count(1)
        self._last_time: float | None = None
        self._searched_at = 0.0
        self.start_with(recognizer)

    def start_with(self, recognizer: Recognizer) -> list[Track]:
        """Take another model. That ends every track, and returns them."""
        self.recognizer, self._mounting = recognizer, Mounting(recognizer)
        self.bars = Bars.of(recognizer.calibration)
        ended, self.tracks = self.tracks, []
        return ended

    @property
    def in_view(self) -> list[Track]:
        """The tracks whose faces are in the latest frame, nearest first."""
        return sorted((track for track in self.tracks if track.last_seen == self.now), key=lambda t: -t.place[2])

    def see(self, scan: Scan) -> list[Track]:
        """Take the next frame, and return the tracks that have ended."""
        if not isinstance(scan, Scan):
            raise TypeError(f"expected Scans, such as `read_frames` gives, got {type(scan).__name__}")
        followed = self.in_view
        self._tick(scan)
        if followed and self._clock - self.now < _NEW_FRAME_SECONDS and all(map(_is_settled, followed)):
            return []
        self.now = self._clock
        ended = [track for track in self.tracks if self.now - track.last_seen > _LOST_SECONDS]
        turns = self._mounting.reading.turns
        faces = self._faces(scan, followed)
        if self._mounting.reading.turns != turns:
            ended = list(self.tracks)
        self.tracks = [track for track in self.tracks if track not in ended]
        ended += self._assign(faces)
        ended += [track for track in self.tracks if track.last_seen < self.now and self._has_gone(track)]
        self.tracks = [track for track in self.tracks if track not in ended]
        return ended

    def _tick(self, scan: Scan) -> None:
        """A source's clock may be missing, or start again, but ours always moves on."""
        if self.frame is not None:
            step = 0.0 if scan.time is None or self._last_time is None else scan.time - self._last_time
            self._clock += step if 1e-6 < step < np.inf else 1 / USUAL_FPS
        self._last_time = scan.time

    def _faces(self, scan: Scan, followed: list[Track]) -> list[Face]:
        self.frame = frame = self._mounting.upright(scan)
        if frame.cloud is not None and not len(frame.cloud):
            return []
        search_is_due = (
            self.now - self._searched_at >= _SEARCH_SECONDS or scan.sensor is None or not self._mounting.is_known
        )
        faces: list[Face] = []
        if followed and not search_is_due:
            self._follow(frame, followed, faces)
            if len(faces) == len(followed):
                return faces
        self._searched_at, reading = self.now, self._mounting.reading
        found = self._mounting.faces(scan, frame, expected=bool(followed))
        if self._mounting.reading != reading:
            self.frame = self._mounting.upright(scan)
            return found
        faces += [face for face in found if not _is_taken(face.nose_tip, faces)]
        if search_is_due and scan.sensor is not None:  # a search can miss a face that is easy to follow
            missed = [track for track in followed if not _is_taken(track.expected_at(self.now), faces)]
            self._follow(frame, missed, faces)
        return faces

    def _follow(self, frame: Scan, tracks: list[Track], faces: list[Face]) -> None:
        for track in tracks:
            face = self.recognizer.follow(frame, _moved(track.face, track.expected_at(self.now)))
            if face is not None and not _is_taken(face.nose_tip, faces):
                faces.append(face)

    def _assign(self, faces: list[Face]) -> list[Track]:
        """Give each face to a track, by looks and then by place. Returns those that someone else has taken over."""
        pairs = [(rank, track, face) for track in self.tracks for face in faces if (rank := self._rank(track, face))]
        free, replaced = list(faces), []
        for _, track, face in sorted(pairs, key=lambda pair: pair[0]):
            if face in free and track.last_seen < self.now:
                free.remove(face)
                if (successor := track.see(face, self.now)) is not None:
                    replaced.append(track)
                    new = self._start(face, successor.sightings)
                    new.name_before, new.may_be_same = track.name, successor.may_be_same
        for face in free:
            self._start(face, [Sighting.of(face, self.now)])
        return replaced

    def _rank(self, track: Track, face: Face) -> tuple[bool, float] | None:
        miss = apart(face.nose_tip, track.expected_at(self.now))
        reach = min(_LEAST_REACH_MM + _FASTEST_MM_PER_SECOND * (self.now - track.last_seen), _MOST_REACH_MM)
        likeness = track.likeness(face.embedding)
        return (likeness < self.bars.alike, miss) if miss <= reach or likeness >= self.bars.unmistakable else None

    def _start(self, face: Face, sightings: list[Sighting]) -> Track:
        self.tracks.append(Track(next(self._numbers), face, sightings, self.bars))
        return self.tracks[-1]

    def _has_gone(self, track: Track) -> bool:
        assert self.frame is not None
        place = head_near(self.frame, track.expected_at(self.now))
        track.velocity = np.zeros(3, np.float32)
        if place is None or _is_taken(place, [other.face for other in self.in_view]):
            track.frames_absent += 1
        else:
            track.place, track.last_present, track.frames_absent = place, self.now, 0
        waited = self.now - track.last_present
        return waited >= _GONE_SECONDS and (track.frames_absent >= FRAMES_TO_COUNT or waited >= 4 * _GONE_SECONDS)


def _is_settled(track: Track) -> bool:
    return track.frames >= 2 * FRAMES_TO_COUNT and not track.is_in_doubt


def _is_taken(place: np.ndarray, faces: list[Face]) -> bool:
    return any(apart(face.nose_tip, place) < ONE_HEAD_MM for face in faces)


def _moved(face: Face, nose_tip: np.ndarray) -> Face:
    return replace(face, nose_tip=nose_tip, middle=face.place + nose_tip - face.nose_tip)
