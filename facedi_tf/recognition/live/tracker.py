"""Following every face from frame to frame."""

import itertools
import math
from dataclasses import replace

import numpy as np

from facedi_tf.errors import FacediError
from facedi_tf.recognition.face import Face
from facedi_tf.recognition.live.clock import Clock
from facedi_tf.recognition.live.mounting import Mounting
from facedi_tf.recognition.live.presence import head_near
from facedi_tf.recognition.live.track import FRAMES_TO_COUNT, Move, Sighting, State, Track
from facedi_tf.recognition.recognizer import Recognizer
from facedi_tf.recognition.scoring import Comparator, Verdict
from facedi_tf.scans import Scan

WITHIN_MM = 2000
_SEARCH_SECONDS = 0.5  # between searches for newcomers, while someone is being followed
_NEW_FRAME_SECONDS = 0.06  # a sooner frame of a face is a near-copy, which adds no evidence
_GONE_SECONDS = 0.25  # with nothing where the head was
_LOST_SECONDS = 10.0  # with something there or in front of it, but no face
_STALL_SECONDS = 1.0  # a longer wait for a frame counts as only this long, as it shows nobody leaving
_LONGEST_STALL_SECONDS = 600.0  # after which it is another recording
_ONE_HEAD_MM = 100  # two nose tips cannot be nearer than this
_LEAST_REACH_MM, _MOST_REACH_MM = 150, 450  # how far a face can be from where it is expected
_FASTEST_MM_PER_SECOND = 1500
_UNMATCHED_COST, _IMPOSSIBLE_COST = 1e4, 1e8  # beside distances in mm


class Tracker:
    def __init__(self, recognizer: Recognizer, comparator: Comparator, within: float = WITHIN_MM) -> None:
        if not within > 0:
            raise FacediError(f"the zone must reach more than 0 mm from the camera, got {within}")
        self.tracks: list[Track] = []
        self.frame: Scan | None = None  # the latest that was looked at, upright
        self.now = 0.0  # that frame's time, in seconds of video
        self.moves: list[Move] = []  # of the tracks that have ended, until someone takes them
        self.comparator = comparator
        self._within_mm = within
        self._clock = Clock()
        self._numbers = itertools.count(1)
        self._searched_at = 0.0
        self.start_with(recognizer)

    def start_with(self, recognizer: Recognizer) -> None:
        """Take another model, which ends every track."""
        self.recognizer, self.mounting = recognizer, Mounting(recognizer)
        self.end(self.tracks)

    @property
    def in_view(self) -> list[Track]:
        """The tracks whose faces are in the latest frame, nearest first."""
        return sorted((track for track in self.tracks if track.last_seen == self.now), key=lambda t: -t.place[2])

    def end(self, tracks: list[Track]) -> None:
        self.moves += [track.move(State.GONE) for track in tracks]
        self.tracks = [track for track in self.tracks if track.state is not State.GONE]

    def see(self, scan: Scan) -> None:
        if not isinstance(scan, Scan):
            raise TypeError(f"expected Scans, such as `read_frames` gives, got {type(scan).__name__}")
        followed = self.in_view
        if not self._clock.tick(scan.time):
            return
        if (step := self._clock.now - self.now) < _NEW_FRAME_SECONDS and followed and all(map(_is_settled, followed)):
            return
        self.now = self._clock.now
        if step > _STALL_SECONDS:
            for track in self.tracks:
                track.velocity = np.zeros(3, np.float32)
        turns = self.mounting.reading.turns
        faces = self._faces(scan, followed)
        if step > _LONGEST_STALL_SECONDS or self.mounting.reading.turns != turns:
            self.end(self.tracks)
        self._assign(faces)
        unseen = [track for track in self.tracks if track.last_seen < self.now]
        self.end([track for track in unseen if self._has_gone(track, min(step, _STALL_SECONDS))])

    def _faces(self, scan: Scan, followed: list[Track]) -> list[Face]:
        self.frame = frame = self.mounting.upright(scan)
        if frame.cloud is not None and not len(frame.cloud):
            return []
        search_is_due = (
            self.now - self._searched_at >= _SEARCH_SECONDS or scan.sensor is None or not self.mounting.is_known
        )
        faces: list[Face] = []
        if followed and not search_is_due:
            self._follow(frame, followed, faces)
            if len(faces) == len(followed):
                return faces
        self._searched_at, reading = self.now, self.mounting.reading
        found = self.mounting.faces(scan, frame, expected=bool(followed))
        if self.mounting.reading != reading:
            self.frame = self.mounting.upright(scan)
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

    def _assign(self, faces: list[Face]) -> None:
        """Give each face to a track: to one that it matches if there is one, and then by place."""
        from scipy.optimize import linear_sum_assignment  # slow to import, and `identify` has no use for it

        sightings, tracks = [Sighting.of(face, self.now) for face in faces], list(self.tracks)
        verdicts = [[track.verdict(each.template, self.comparator) for each in sightings] for track in tracks]
        costs = np.zeros((len(tracks), len(faces)))
        for row, column in np.ndindex(costs.shape):
            costs[row, column] = self._cost(tracks[row], faces[column], verdicts[row][column])
        pairs = {column: row for row, column in zip(*linear_sum_assignment(costs), strict=True)}
        for column, (face, sighting) in enumerate(zip(faces, sightings, strict=True)):
            if (row := pairs.get(column)) is None or costs[row, column] >= _IMPOSSIBLE_COST:
                self._start(face, [sighting])
            elif newcomer := tracks[row].see(face, sighting, verdicts[row][column], self.comparator):
                self.end([tracks[row]])
                self._start(face, newcomer).name_before = tracks[row].name

    def _start(self, face: Face, sightings: list[Sighting]) -> Track:
        self.tracks.append(Track(next(self._numbers), face, sightings, self._within_mm))
        return self.tracks[-1]

    def _cost(self, track: Track, face: Face, verdict: Verdict) -> float:
        miss = _apart(face.nose_tip, track.expected_at(self.now))
        if verdict is Verdict.SAME:
            return miss
        reach = min(_LEAST_REACH_MM + _FASTEST_MM_PER_SECOND * (self.now - track.last_seen), _MOST_REACH_MM)
        return miss + _UNMATCHED_COST if miss <= reach else _IMPOSSIBLE_COST

    def _has_gone(self, track: Track, seconds: float) -> bool:
        assert self.frame is not None
        place = head_near(self.frame, track.expected_at(self.now))
        track.velocity, track.seconds_unseen = np.zeros(3, np.float32), track.seconds_unseen + seconds
        if place is None or _is_taken(place, [other.face for other in self.in_view]):
            track.seconds_absent, track.frames_absent = track.seconds_absent + seconds, track.frames_absent + 1
        else:
            track.place, track.seconds_absent, track.frames_absent = place, 0, 0
        # A frame or two may be blank by a camera's fault, unless frames are so rare that they are all there is.
        patience = _GONE_SECONDS if track.frames_absent >= FRAMES_TO_COUNT else 2 * _STALL_SECONDS
        return track.seconds_absent >= patience or track.seconds_unseen > _LOST_SECONDS


def _is_settled(track: Track) -> bool:
    return track.frames >= 2 * FRAMES_TO_COUNT and not track.is_in_doubt


def _is_taken(place: np.ndarray, faces: list[Face]) -> bool:
    return any(_apart(face.nose_tip, place) < _ONE_HEAD_MM for face in faces)


def _apart(one: np.ndarray, other: np.ndarray) -> float:
    return math.dist(one.tolist(), other.tolist())


def _moved(face: Face, nose_tip: np.ndarray) -> Face:
    return replace(face, nose_tip=nose_tip, middle=face.place + nose_tip - face.nose_tip)
