from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import kinect_frame
from benchmarks.timing import Row, in_a_process
from tests.faces import folder_dataset, save_frame


def rows(folder: Path) -> Iterator[Row]:
    frame, gallery = save_frame(folder / "door.png", kinect_frame()), ("--gallery", folder / "people.db")
    people = folder_dataset(folder / "people", people=100, takes=3)
    for name, *arguments in [
        ("embed", frame),
        ("verify", frame, frame),
        ("enroll", *gallery, "Ada", frame),
        ("identify", *gallery, frame),
        ("list", *gallery),
        ("remove", *gallery, "Ada"),
        ("inspect", frame, "--output", folder / "seen.jpg"),
        ("embed, 300 scans", people),
        ("evaluate, 300 scans", people, "--output", folder),
        ("check-dataset, 300 scans", people),
    ]:
        command = name.partition(",")[0]
        yield in_a_process(f"`facedi` {name}", "-c", "from facedi_tf.cli.main import main; main()", command, *arguments)
