"""What a frame costs a door, and what each source costs to read."""

import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row, duration, race
from facedi_tf import Camera, Gallery, Scan, read_frames
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.recognition.live import Watcher
from facedi_tf.synthesis.capture import Conditions
from facedi_tf.synthesis.procedural import procedural_model
from facedi_tf.synthesis.walkups import Pose, Walker, film
from facedi_tf.video.pictures import picture
from tests import faces, recordings

KINECT = Camera(640, 480, 575.8, 575.8, 319.5, 239.5)
FRAMES = 30  # one second, so that each figure includes the looks for newcomers and the gallery's searches


def door_frames() -> tuple[list[np.ndarray], list[np.ndarray]]:
    """A second of someone who sways 0.8 m from the camera, and a second of the corridor without them."""
    rng, model = np.random.default_rng(0), procedural_model()
    corridor = Conditions(room=True, field=640 * 800 / KINECT.fx)
    walker = Walker(faces.head(0), [Pose(0, away=800), Pose(1, away=800)], 0, replace(corridor, room=False))
    room = faces.shot(sensor="structured_light", distance=800, field=corridor.field, finest_pixel=0.1, room=True).depth
    room = np.where(room > 1000, room + 900, 2600)[80:560] + rng.normal(0, 6, (FRAMES, 480, 640))
    person = [frame.depth for frame in film(model, [walker], FRAMES, KINECT)][:FRAMES]
    return list(np.where(np.less(person, 1500), person, room).astype(np.uint16)), list(room.astype(np.uint16))


def watching(
    gallery: Gallery, frames: list[np.ndarray], camera: Camera, in_view: int, fps: int = 30
) -> Callable[[], None]:
    watcher, swaying = Watcher(gallery), itertools.cycle(frames + frames[::-1])

    times = itertools.count(0, 1 / fps)

    def thirty_frames() -> None:
        for raw in itertools.islice(swaying, FRAMES):
            watcher.see(replace(Scan.from_depth(raw, camera), time=next(times)))
        assert len(watcher.tracker.in_view) == in_view

    return thirty_frames


def rows(folder: Path) -> Iterator[Row]:
    from benchmarks.embedding import Led3dSized
    from facedi_tf.exporting.convert import to_tflite

    person, corridor = door_frames()
    sideways = [np.ascontiguousarray(np.rot90(frame)) for frame in person]
    led3d = partial(LiteModel(to_tflite(Led3dSized())), "forward", image=np.ones((1, 128, 128, 3), np.float32))
    with Gallery.open(folder / "staff.db") as gallery, threadpool_limits(1):
        faces.enrol_staff(gallery, 20)  # the person in view is a stranger, who is searched for as long as they stay
        embed = gallery.recognizer.embed
        rivals: dict[str, Callable[[], object]] = {
            "Led3D-sized forward pass": lambda: [led3d() for _ in range(FRAMES)],
            "one embed": lambda: [embed(Scan.from_depth(raw, KINECT)) for raw in person],
        }
        cases = {
            "a tracked face": watching(gallery, person, KINECT, 1),
            "a tracked face at 15 frames a second, when none is passed over": watching(gallery, person, KINECT, 1, 15),
            "an empty corridor": watching(gallery, corridor, KINECT, 0),
            "a tracked face, from a sideways camera": watching(gallery, sideways, KINECT.turned_left(), 1),
        }
        times = {name: second / FRAMES for name, second in race(cases | rivals, 7).items()}
    for case in cases:
        against = (f"{rival}: {duration(times[rival])} ({times[rival] / times[case]:.1f}x)" for rival in rivals)
        yield f"watching a 640 x 480 frame of {case}, one thread", duration(times[case]), "; ".join(against)

    for kind in ("folder", "tiff", "npy", "ros1", "ros2", "realsense"):
        source = recordings.WRITERS[kind](folder / kind, person * 4, KINECT)
        reading = race({kind: lambda source=source: deque(read_frames(source), 0)}, 2)[kind]
        yield f"reading a 640 x 480 frame: {kind}", duration(reading / (4 * FRAMES)), ""
    drawing = race({"": partial(picture, Scan.from_depth(person[0], KINECT))})[""]
    yield "drawing a 640 x 480 frame for the page", duration(drawing), ""
