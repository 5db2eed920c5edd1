import gzip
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
