import gzip
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Row, in_a_process
from tests import delivered
from tests.faces import shot

_BUILD = """
import sys, tensorflow_datasets as tfds, facedi_datasets.frgc
config = tfds.download.DownloadConfig(manual_dir=sys.argv[1], try_download_gcs=False)
tfds.builder("frgc", data_dir=sys.argv[2]).download_and_prepare(download_config=config)
"""


def rows(folder: Path) -> Iterator[Row]:
    grid = delivered.planes(shot(distance=1500, field=640 * 1500 / 1100, finest_pixel=0.1))[:, 80:560]
    content = gzip.compress(delivered.abs_text(grid).encode())
    for count in (30, 300):
        for index in range(count):
            delivered.write(folder / str(count) / f"{index:05d}d1.abs.gz", content)
        yield in_a_process(
            f"Build {count} full-size FRGC files", "-c", _BUILD, folder / str(count), folder / f"built{count}"
        )
    for mode in ("classification", "feature_extraction"):
        name, cost, _ = in_a_process(
            f"`train.py --mode={mode}`", "train.py", f"--mode={mode}", f"--output_dir={folder / mode}"
        )
        waiting = json.loads((folder / mode / "report.json").read_text())["run"]["waiting_for_input"]
        yield name, f"{cost}; training waits on input {waiting} of the time", ""
    yield in_a_process("`export.py`, the shipped model", "export.py", f"--output_dir={folder / 'exported'}")
