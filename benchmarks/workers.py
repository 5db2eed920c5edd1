"""How much of an epoch two workers spend outside its steps: sharing statistics, logging and checkpointing."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.timing import Row, duration
from tests.workers import start_workers

# train.py, which also notes when each epoch's steps began and ended.
WORKER = """
import os, sys, time
from facedi_tf.cli import train
from facedi_tf.cli.console import prepare_for_training
prepare_for_training()
from facedi_tf.training import loop

def timed(*arguments, real=loop._epoch, log=open(sys.argv.pop(), "w", 1)):
    start, figures = time.perf_counter(), real(*arguments)
    print([start, time.perf_counter()], file=log)
    return figures

loop._epoch = timed
loop.fit = lambda *arguments, real=loop.fit: (real(*arguments), time.sleep(2), os._exit(0))  # no test, no export
train.main()
"""


def rows(folder: Path) -> Iterator[Row]:
    workers = start_workers(WORKER, folder, "--dataset=synthetic/tiny", "--epochs=100")  # short epochs: the worst case
    assert [worker.wait() for worker in workers] == [0, 0]
    starts, ends = np.transpose([json.loads(line) for line in (folder / "worker0").read_bytes().splitlines()])
    # The first epoch is left out, as it traces the functions.
    epoch, steps = np.diff(starts)[1:].mean(), (ends - starts)[1:-1].mean()
    yield "An epoch on two workers", duration(1000 * epoch), f"Outside its steps: {1 - steps / epoch:.0%}"
