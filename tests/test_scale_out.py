import json
import time
import tracemalloc

import numpy as np

from facedi_tf.training.cabnet import images
from facedi_tf.training.cabnet_recipe import recipe_for
from facedi_tf.training.config import Config
from facedi_tf.training.experiment import plan_experiment
from tests import delivered
from tests.workers import start_workers

# train.py, which also leaves each worker's final weights for the test to compare.
WORKER = """
import sys
import numpy as np
from facedi_tf.cli import train
from facedi_tf.models.thesis import ThesisModel

def arrays(self, real=ThesisModel.arrays, path=sys.argv.pop()):
    np.savez(path, **real(self))
    return real(self)

ThesisModel.arrays = arrays
train.main()
"""


def test_beam_builds_the_same_examples(tmp_path):
    folder = delivered.bosphorus(tmp_path / "delivered", people=2)
    (folder / "BosphorusDB_p1" / "bs001" / "bs001_N_N_1.bnt").write_bytes(b"cut")
    built = []
    for options in ((), ("--runner=FnApiRunner", "--direct_num_workers=2", "--direct_running_mode=multi_processing")):
        output = tmp_path / str(len(options))
        config = Config(
            "classification",
            "cabnet_c",
            output,
            dataset="bosphorus",
            manual_dir=folder,
            beam_options=options,
            correct_pose=False,
        )
        data = plan_experiment(config).test_data
        examples = {example["key"]: example for example in data.builder.as_dataset("scans").as_numpy_iterator()}
        assert {len(example.pop("depth_images")) for example in examples.values()} == ({0, 13} if options else {0})
        built.append(
            (
                examples,
                np.array(images.network_inputs(data, data.corpus.records, "depth", recipe_for(config), False).values),
            )
        )
    assert len(built[0][0]) == 8
    np.testing.assert_equal(*built)


def test_building_does_not_hold_the_dataset_in_memory(tmp_path):
    points = np.random.default_rng(0).normal(0, 60, (100_000, 3)).astype(np.float32)
    for index in range(100):
        (tmp_path / "scans" / str(index // 2)).mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / "scans" / str(index // 2) / f"{index}.npy", points + index)
    config = Config(
        "feature_extraction", "cabnet_c", tmp_path / "run", init="none", dataset="folder", manual_dir=tmp_path / "scans"
    )
    data = plan_experiment(config).test_data
    tracemalloc.start()
    try:
        assert data.builder.info.splits["scans"].num_bytes > 100 * points.nbytes
        assert tracemalloc.get_traced_memory()[1] < 50 * points.nbytes
    finally:
        tracemalloc.stop()


def stop(workers):
    for worker in workers:
        worker.kill()
        worker.wait()


def test_two_workers_agree_and_resume_after_one_is_stopped(tmp_path):
    flags = ("--dataset=synthetic/tiny", "--epochs=60")
    workers, deadline = start_workers(WORKER, tmp_path, *flags), time.monotonic() + 400
    try:
        while not (checkpoints := list(tmp_path.glob("cache/checkpoints/[!.]*.npz"))):
            assert time.monotonic() < deadline and all(worker.poll() is None for worker in workers)
            time.sleep(0.05)
        workers[1].kill()
        time.sleep(1)
    finally:
        stop(workers)
    before = json.loads(np.load(checkpoints[0])["history"].item())
    assert 0 < len(before) < 60

    workers = start_workers(WORKER, tmp_path, *flags)
    try:
        assert [worker.wait(400) for worker in workers] == [0, 0]
    finally:
        stop(workers)
    np.testing.assert_equal(*(dict(np.load(tmp_path / f"worker{index}.npz")) for index in range(2)))
    history = json.loads((tmp_path / "report.json").read_bytes())["learning_curves"]["depth pretraining"]
    assert history[: len(before)] == before and len(history) == 60
    assert history[-1]["loss"] < 0.7 * history[0]["loss"]
