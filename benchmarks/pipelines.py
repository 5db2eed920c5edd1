import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Row, in_a_process


def rows(folder: Path) -> Iterator[Row]:
    for mode in ("classification", "feature_extraction"):
        name, cost, _ = in_a_process(
            f"`train.py --mode={mode}`", "train.py", f"--mode={mode}", f"--output_dir={folder / mode}"
        )
        waiting = json.loads((folder / mode / "report.json").read_bytes())["run"]["waiting_for_input"]
        yield name, f"{cost}; training waits on input {waiting} of the time", ""
    yield in_a_process("`export.py`, the shipped model", "export.py", f"--output_dir={folder / 'exported'}")
