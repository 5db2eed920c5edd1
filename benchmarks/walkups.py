"""A door on rendered walk-ups: `python -m benchmarks.walkups --face-model ict`.

Staff enrol with the guide, and come back once in new hair and clothes: alone, abreast of someone, or one behind the
other. Every stranger is a different person, and some linger for a minute. All share one camera's steady errors.
"""

import argparse
import itertools
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from facedi_tf import Gallery, Scan, ScanError
from facedi_tf.recognition.live import Watcher, guided_enrolment
from facedi_tf.synthesis.capture import Conditions
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.sources import load_face_model
from facedi_tf.synthesis.walkups import CAMERA, Pose, Walker, film, look_around, walk_up

WALKING_FPS, ENROLLING_FPS, LINGERING_FPS = 15, 7, 3  # rendering is most of the cost
EXPRESSIONS = {"neutral": 0.6, "smile": 0.2, "grin": 0.08, "frown": 0.06, "open_mouth": 0.06}
# In turn, until all the staff have come. "s" is one of them, and "x" a stranger; the first is on the left or in front.
GROUPS = ["alone s", "abreast ss", "queue sx", "alone s", "abreast sx", "queue ss", "alone s", "queue xs"]


@dataclass
class Scene:
    kind: str
    fps: float
    walkers: list[Walker]
    names: list[str | None]
    clear_from: list[float]  # when nobody stands in front of them any more


class Cast:
    def __init__(self, model: FaceModel, sensor: str, seed: int) -> None:
        self.model, self.sensor, self.seed = model, sensor, seed
        self.rng = np.random.default_rng(seed)
        self.strangers = itertools.count(10**6)

    def walker(self, person: int, path: list[Pose], is_enrolling: bool = False) -> Walker:
        own, rng = np.random.default_rng([self.seed, person]), self.rng
        shape = self.model.shapes(self.model.draw(own)[None])[0]
        glasses, beard = own.random() < 0.15, own.random() < 0.1
        hat = not is_enrolling and rng.random() < 0.05
        worn = "glasses" if glasses else "hat" if hat else None
        conditions = Conditions(self.sensor, occluder=worn, beard=beard, field=400, seed=self.seed, same_sensor=True)
        # Nobody faces a camera squarely, or is exactly its height.
        height, (yaw, pitch, roll) = rng.normal(0, 35), rng.normal(0, [4, 4, 3] if is_enrolling else [9, 8, 5])
        path = [p._replace(up=p.up + height, yaw=p.yaw + yaw, pitch=p.pitch + pitch, roll=roll) for p in path]
        moods = ["neutral"] if is_enrolling else rng.choice(list(EXPRESSIONS), 9, p=list(EXPRESSIONS.values())).tolist()
        return Walker(shape, path, int(rng.integers(2**31)), conditions, moods)

    def enrolment(self, person: int) -> Scene:
        walker = self.walker(person, look_around(away=self.rng.uniform(600, 800))[1:], is_enrolling=True)
        return Scene("enrolment", ENROLLING_FPS, [walker.delayed(-walker.path[0].seconds)], [str(person)], [0])

    def group(self, kind: str, people: list[int | None]) -> Scene:
        away, side = self.rng.uniform(600, 900), int(self.rng.choice([-1, 1]))
        paths, clear_from = [walk_up(away=away, side=side)], [0.0, 0.0]
        if kind == "abreast":
            paths = [walk_up(right=200 * way, away=self.rng.uniform(800, 950), side=way) for way in (-1, 1)]
        elif kind == "queue":  # the second waits just behind, and is in the first's place half a second after them
            clear_from[1] = leaves = paths[0][2].seconds
            waiting = [Pose(0.45, away=1700), Pose(0.45 + (1250 - away) / 1000, away=away + 450)]
            own = [pose._replace(seconds=pose.seconds - paths[0][1].seconds + leaves + 0.55) for pose in paths[0][1:]]
            paths.append([*waiting, Pose(leaves + 0.1, away=away + 450), *own])
        numbers = [next(self.strangers) if person is None else person for person in people]
        names = [None if person is None else str(person) for person in people]
        return Scene(kind, WALKING_FPS, list(map(self.walker, numbers, paths, strict=False)), names, clear_from)

    def lingerer(self) -> Scene:
        start, arrived, leaving, gone = walk_up(stay=60)
        times = np.arange(arrived.seconds + 2, leaving.seconds - 1, 2)
        wandering = [
            Pose(t, self.rng.normal(0, 60), 0, self.rng.uniform(550, 1000), *self.rng.normal(0, [18, 9])) for t in times
        ]
        walker = self.walker(next(self.strangers), [start, arrived, *wandering, leaving, gone])
        return Scene("linger", LINGERING_FPS, [walker], [None], [0])

    def scenes(self, staff: int, passing: int, lingering: int) -> Iterator[Scene]:
        yield from map(self.enrolment, range(staff))
        waiting = list(range(staff))
        for kind, who in map(str.split, itertools.cycle(GROUPS)):
            if not waiting:
                break
            yield self.group(kind, [waiting.pop() if letter == "s" and waiting else None for letter in who])
        yield from (self.group("alone", [None]) for _ in range(passing))
        yield from (self.lingerer() for _ in range(lingering))


@dataclass
class Tally:
    people: Counter = field(default_factory=Counter)  # by kind of scene, and whether they are staff
    named: Counter = field(default_factory=Counter)
    delays: list[float] = field(default_factory=list)
    misnamed_staff: int = 0
    names_passed: int = 0
    visits: int = 0
    extra_visits: int = 0
    missing_visits: int = 0

    def add(self, gallery: Gallery, scene: Scene, frames: list[Scan]) -> None:
        """A name counts against whoever it is shown on, in any frame, and not only when its visit is given."""
        watcher, visits = Watcher(gallery), []
        shown: list[dict[str, float]] = [{} for _ in scene.walkers]
        for frame in frames:
            visits += watcher.see(frame)
            for track in watcher.tracker.in_view:
                if track.name is not None and not track.is_in_doubt:
                    shown[_nearest(scene, frame.time, track.place)].setdefault(track.name, frame.time)
        visits += watcher.finish()
        self.visits += len(visits)
        self.extra_visits += max(len(visits) - len(scene.walkers), 0)
        self.missing_visits += max(len(scene.walkers) - len(visits), 0)
        for name, labels, clear_from in zip(scene.names, shown, scene.clear_from, strict=False):
            key = (scene.kind, "staff" if name else "strangers")
            self.people[key] += 1
            self.named[key] += name in labels if name else bool(labels)
            self.misnamed_staff += bool(name and labels.keys() - {name})
            self.names_passed += bool((labels.keys() - {name}) & set(scene.names))
            if name in labels:
                self.delays.append(max(labels[name] - clear_from, 0))

    def print(self) -> None:
        print("| Scene | Who | People | Named |\n|---|---|---|---|")
        for who in ("staff", "strangers"):
            keys = [key for key in self.people if key[1] == who]
            for key in keys:
                print(f"| {key[0]} | {who} | {self.people[key]} | {self.named[key]} |")
            people, named = (sum(counts[key] for key in keys) for counts in (self.people, self.named))
            print(f"| all | {who} | {people} | {named} ({named / max(people, 1):.1%}) |")
        median, slow = np.percentile(self.delays or [np.nan], [50, 95])
        print(f"\nSeconds from coming into view to a name: median {median:.2f}, 95th percentile {slow:.2f}")
        print(f"Staff given a wrong name: {self.misnamed_staff}. Names passed to a companion: {self.names_passed}")
        print(f"Visits: {self.visits}, with {self.extra_visits} too many and {self.missing_visits} too few")


def _nearest(scene: Scene, seconds: float, place: np.ndarray) -> int:
    poses = [walker.pose_at(seconds) for walker in scene.walkers]
    return int(np.argmin([np.inf if p is None else np.linalg.norm(place - [p.right, p.up, -p.away]) for p in poses]))


def frames_of(model: FaceModel, scene: Scene, kept: Path | None) -> list[Scan]:
    if kept is None or not kept.exists():
        depths = np.array([frame.depth for frame in film(model, scene.walkers, scene.fps)], np.uint16)
        if kept is not None:
            np.save(kept, depths)
    else:
        depths = np.load(kept)
    return [replace(Scan.from_depth(depth, CAMERA), time=index / scene.fps) for index, depth in enumerate(depths)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--face-model", default="procedural", help="procedural, ict, or the path of ICT-FaceKit")
    parser.add_argument(
        "--sensor", default="structured_light", choices=("structured_light", "time_of_flight", "stereo")
    )
    parser.add_argument("--staff", type=int, default=200)
    parser.add_argument("--passing", type=int, default=140, help="strangers who come alone")
    parser.add_argument("--lingering", type=int, default=100, help="strangers who stay for a minute")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, help="a folder to keep the frames in, for runs with the same options")
    arguments = parser.parse_args()

    if arguments.cache:
        arguments.cache.mkdir(parents=True, exist_ok=True)
    model, tally = load_face_model(arguments.face_model), Tally()
    cast = Cast(model, arguments.sensor, arguments.seed)
    with tempfile.TemporaryDirectory() as folder, Gallery.open(Path(folder) / "staff.db") as gallery:
        for index, scene in enumerate(cast.scenes(arguments.staff, arguments.passing, arguments.lingering)):
            frames = frames_of(model, scene, arguments.cache and arguments.cache / f"{index}.npy")
            if scene.kind != "enrolment":
                tally.add(gallery, scene, frames)
                continue
            with suppress(ScanError):  # they still come to the door, and count as a miss
                list(guided_enrolment(gallery, scene.names[0], frames))
        print(f"{arguments.sensor}: {len(gallery.names())} of {arguments.staff} staff enrolled\n")
    tally.print()


if __name__ == "__main__":
    main()
