"""Rendered video of people who walk up to a door's camera."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from facedi_tf.scans import Camera, Scan
from facedi_tf.synthesis.capture import Conditions, capture
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.procedural import procedural_model

CAMERA = Camera(320, 240, 365.0, 365.0, 159.5, 119.5)  # the middle of a Kinect v2's frame
_WALL_MM = 2600
_AFTERWARDS_SECONDS = 0.6
_SWAY = np.array([8, 5, 14, 4, 3, 2])  # how much nobody can help moving, in the units of a Pose after `seconds`
_SWAY_HERTZ = (0.2, 0.9)
_EXPRESSION_SECONDS = 1.5


class Pose(NamedTuple):
    """Where a head is at one moment, in mm from the camera, and how it is turned from the camera, in degrees."""

    seconds: float
    right: float = 0
    up: float = 0
    away: float = 700
    yaw: float = 0
    pitch: float = 0
    roll: float = 0


@dataclass(frozen=True, eq=False)
class Walker:
    """One person's time in view. Their hair and clothes, and the sensor's steady errors, follow from `seed`."""

    shape: np.ndarray
    path: Sequence[Pose]
    seed: int
    conditions: Conditions = Conditions(field=440)
    expressions: Sequence[str] = ("neutral",)  # worn in turn
    speckled: bool = True  # whether the sensor's stray returns around them are kept

    def pose_at(self, seconds: float) -> Pose | None:
        times, *courses = np.array(self.path, float).T
        if not times[0] <= seconds <= times[-1]:
            return None
        rng = np.random.default_rng(self.seed)
        phases = rng.uniform(*_SWAY_HERTZ, len(_SWAY)) * seconds + rng.random(len(_SWAY))
        planned = [np.interp(seconds, times, course) for course in courses]
        return Pose(seconds, *(planned + _SWAY * np.sin(2 * np.pi * phases)))

    def delayed(self, seconds: float) -> Walker:
        return replace(self, path=[pose._replace(seconds=pose.seconds + seconds) for pose in self.path])


def walk_up(stay: float = 1.2, right: float = 0, up: float = 0, away: float = 700, side: int = 1) -> list[Pose]:
    """From 1.7 m to the camera at a walk, a pause, and off to one side."""
    arrived = (1700 - away) / 1000
    return [
        Pose(0, right, up, 1700),
        Pose(arrived, right, up, away),
        Pose(arrived + stay, right, up, away),
        Pose(arrived + stay + 0.7, right + side * 650, up, away, yaw=side * 75),
    ]


def look_around(**place: float) -> list[Pose]:
    """A walk-up in which they turn to each side, and up and down, as guided enrolment asks."""
    turns = [(0, 0), (28, 0), (-28, 0), (0, -20), (0, 20), (0, 0)]
    start, arrived, *leaving = walk_up(stay=0.9 * len(turns), **place)  # type: ignore[arg-type]
    held = [
        arrived._replace(seconds=arrived.seconds + 0.9 * step + pause, yaw=yaw, pitch=pitch)
        for step, (yaw, pitch) in enumerate(turns)
        for pause in (0.35, 0.85)
    ]
    return [start, arrived, *held, *leaving]


def film(model: FaceModel, walkers: Sequence[Walker], fps: float = 15, camera: Camera = CAMERA) -> Iterator[Scan]:
    """Frames until just after the last walker has gone. The camera must be no finer than the walkers' sensors."""
    end = max(walker.path[-1].seconds for walker in walkers) + _AFTERWARDS_SECONDS
    for seconds in np.arange(0, end, 1 / fps):
        depth = np.full((camera.height, camera.width), _WALL_MM, np.float32)
        for walker in walkers:
            if (pose := walker.pose_at(seconds)) is not None:
                _draw(model, walker, pose, camera, depth)
        yield Scan(depth=depth.round(), camera=camera, time=float(seconds))


def demo() -> Iterator[Scan]:
    """Three people. The first looks around, so that they can be enrolled, and then comes back beside the third."""
    model = procedural_model()
    first, second, third = model.shapes(np.random.default_rng(7).standard_normal((3, len(model.identity))))
    walker = partial(Walker, conditions=Conditions("laser", field=760), speckled=False)
    walkers = [
        walker(first, look_around(up=30), seed=1).delayed(0.5),
        walker(second, walk_up(stay=2, side=-1), seed=2).delayed(8.5),
        walker(first, walk_up(stay=2, right=-190, away=850, side=-1), seed=1).delayed(13),
        walker(third, walk_up(stay=2, right=200, up=50, away=900), seed=4).delayed(13.2),
    ]
    return film(model, walkers)


def _draw(model: FaceModel, walker: Walker, pose: Pose, camera: Camera, depth: np.ndarray) -> None:
    """Capture the walker through a window of the camera's frame, and put that in front of what is farther away."""
    distance = float(np.linalg.norm([pose.right, pose.up, pose.away]))
    bearing = np.degrees([np.arctan2(pose.right, pose.away), np.arcsin(pose.up / distance)])
    conditions = replace(
        walker.conditions,
        distance=distance,
        bearing=tuple(bearing),
        finest_pixel=distance / camera.fx,
        yaw=pose.yaw,
        pitch=pose.pitch,
        roll=pose.roll,
        expression=walker.expressions[int(pose.seconds / _EXPRESSION_SECONDS) % len(walker.expressions)],
    )
    window = capture(model, walker.shape, conditions, np.random.default_rng(walker.seed))
    top, left = round(camera.ppy - window.camera.ppy), round(camera.ppx - window.camera.ppx)
    (rows, window_rows), (columns, window_columns) = map(
        _overlap, (top, left), window.depth.shape, depth.shape, strict=False
    )
    near, behind = window.depth[window_rows, window_columns], depth[rows, columns]
    solid = window.materials[window_rows, window_columns] > 0
    near = near if walker.speckled else near * solid
    lost = solid & (near == 0)  # such as hair: no reading, and no wall either
    hidden = (behind > 0) & (behind < pose.away)
    np.copyto(behind, near, where=((near > 0) & ((near < behind) | (behind == 0))) | (lost & ~hidden))


def _overlap(start: int, length: int, limit: int) -> tuple[slice, slice]:
    """The part of a window that is inside the frame: in the frame's pixels, and in its own."""
    first = min(max(start, 0), limit)
    last = max(min(start + length, limit), first)
    return slice(first, last), slice(first - start, last - start)
