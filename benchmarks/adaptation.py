"""What several frames and adapting are worth, through `Gallery` itself.

    python -m benchmarks.adaptation real RAP3DF [--model BUNDLE]
    python -m benchmarks.adaptation oddities FOLDER [--model BUNDLE]
    python -m benchmarks.adaptation door [--face-model ict] [--model BUNDLE]

`oddities` takes a folder dataset of depth frames. A frame or a list that is refused counts as a miss.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from facedi_tf import Recognizer, Scan
from facedi_tf.synthesis.capture import Conditions, capture
from facedi_tf.synthesis.sources import load_face_model
from tests import gallery_protocols as protocols
from tests import oddities
from tests.gallery_protocols import among_the_alike, gallery_of, shares, tried

STAFF, STRANGERS, WALK_FRAMES = 200, 2000, 10
ENROLMENT_POSES = ((0, 0), (25, 0), (-25, 0), (0, 18), (0, -18))


def door(recognizer: Recognizer, face_model: str, staff: int = STAFF, strangers: int = STRANGERS) -> dict[str, float]:
    """Rendered people before a time-of-flight camera. Staff enrol in five poses, and everyone walks up to it."""
    model = load_face_model(face_model)

    def frames(person: int, walking: bool) -> Iterator[Scan]:
        head = model.shapes(model.draw(np.random.default_rng([10, person]))[None])[0]
        rng = np.random.default_rng([10, person, 1 + walking])
        views = [(750.0, *pose) for pose in ENROLMENT_POSES]
        expression = str(rng.choice(["neutral", "neutral", "smile"])) if walking else "neutral"
        if walking:
            gaze = rng.normal(0, (12, 8))
            views = [(distance, *gaze) for distance in np.linspace(1100, 650, WALK_FRAMES)]
        for distance, *angles in views:
            yaw, pitch, roll = rng.normal([*angles, 0], 5)
            conditions = Conditions("time_of_flight", distance, yaw, pitch, roll, expression, field=250, finest_pixel=2)
            taken = capture(model, head, conditions, rng)
            yield Scan.from_depth(taken.depth, taken.camera)

    with gallery_of(((str(person), frames(person, False)) for person in range(staff)), recognizer) as gallery:
        visits = ((str(person), frames(person, True)) for person in range(staff + strangers))
        return shares(tried(gallery, visits, [str(person) for person in range(staff)]))


def _print(title: str, figures: dict[str, float]) -> None:
    print(title, *(f"  {name}: {100 * value:.2f}%" for name, value in figures.items()), sep="\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("real", "oddities", "door"))
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--model")
    parser.add_argument("--face-model", default="ict")
    arguments = parser.parse_args()
    recognizer = Recognizer.load(arguments.model)
    if arguments.what == "door":
        _print("A synthetic door", door(recognizer, arguments.face_model))
    if arguments.what == "oddities":
        frames = oddities.frontal_frames(recognizer, arguments.folder)
        for condition in oddities.TRAINED:
            _print(condition, among_the_alike(frames, condition, recognizer))
    for part in ("near_development", "far_development") if arguments.what == "real" else ():
        people = protocols.people_in(arguments.folder, part, recognizer)
        for use in (protocols.one_frame, protocols.poses_then_one_frame, protocols.one_frame_then_poses):
            _print(f"{part}, {use.__name__}", protocols.naming(people, use, recognizer))
        _print(f"{part}, verifying", protocols.verifying(people, recognizer))
        _print(f"{part}, single frames", protocols.single_frames(people, recognizer))


if __name__ == "__main__":
    main()
