import json
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from facedi_tf import Recognizer
from facedi_tf.bundles import Bundle
from facedi_tf.training import config as configuration
from facedi_tf.training import data, images, loop
from facedi_tf.training.compact.stages import train_compact
from facedi_tf.training.config import Config, Stage
from facedi_tf.training.experiment import plan_experiment
from facedi_tf.training.run import train_and_evaluate
from facedi_tf.training.tables import TABLES, Workbench
from tests import delivered, faces

BRIEF = {"epochs": 1, "fine_tune_epochs": 1, "descriptors": ("3dlbp",)}


def test_classification_learns_and_its_bundle_recognises(classifier):
    report = json.loads((classifier / "report.json").read_text())
    assert {"depth", "3dlbp + sigmoid", "depth + 3dlbp + sigmoid (cosine)"} <= set(report["results"])
    assert report["data"]["synthetic"] and report["run"]["recipe"] == "quick"
    losses = [epoch["loss"] for epoch in report["learning_curves"]["depth fine-tuning"]]
    assert losses[-1] < losses[0]
    assert list((classifier / "tensorboard").rglob("events.*"))
    assert np.linalg.norm(Recognizer.load(classifier).embed(faces.scan())) == pytest.approx(1, abs=1e-4)  # no landmark


def test_a_bad_scan_is_listed_and_counts_as_a_miss(tmp_path):
    folder = faces.folder_dataset(tmp_path / "faces")
    (folder / "person2" / "take1.png").write_bytes(b"not a picture")
    config = Config("feature_extraction", "cabnet_fe", tmp_path / "run", dataset="folder", manual_dir=folder, **BRIEF)
    report = train_and_evaluate(config, with_bundle=False)
    assert (
        list(report["failed_scans"]) == ["person2/take1.png"]
        and "damaged" in report["failed_scans"]["person2/take1.png"]
    )
    assert report["data"]["probes"] == 2 and report["results"]["3dlbp"]["rank_10"] == 0.5


@pytest.mark.parametrize("mode", configuration.MODES)
@pytest.mark.parametrize("datasets", ["one folder", "the same folder twice", "synthetic", "frgc"])
def test_probes_never_train(tmp_path, mode, datasets):
    if datasets == "frgc":
        for index in range(8):
            delivered.write(tmp_path / "Fall2003range" / f"0000{index // 2}d{index}.abs", b"")
    sources = {
        "one folder": {"dataset": "folder"},
        "the same folder twice": {
            "dataset": "folder",
            "eval_dataset": "folder",
            "eval_manual_dir": tmp_path / "person0" / "..",
        },
        "synthetic": {"dataset": "synthetic/large", "eval_dataset": "synthetic"},
        "frgc": {"dataset": "frgc"},
    }[datasets] | ({} if datasets == "synthetic" else {"manual_dir": faces.folder_dataset(tmp_path)})
    experiment = plan_experiment(Config(mode, "cabnet_c", tmp_path / "run", **sources))
    assert experiment.training and not {r.key for r in experiment.training} & {r.key for r in experiment.split.probes}
    assert mode == "classification" or not set(experiment.training_people) & set(experiment.split.people)


def test_preprocessing_is_cached(tmp_path, monkeypatch):
    config = Config("classification", "cabnet_c", tmp_path, dataset="synthetic/tiny")
    experiment = plan_experiment(config)
    first = images.network_inputs(experiment.test_data, experiment.split.probes, "3dlbp", config, augment=False)
    monkeypatch.setattr(data.tf, "numpy_function", None)
    again = images.network_inputs(
        plan_experiment(config).test_data, experiment.split.probes, "3dlbp", config, augment=False
    )
    assert first.values.shape == (6, 1, 100, 100, 4) and np.array_equal(first.values, again.values)


def test_an_interrupted_run_ends_with_the_same_weights(tmp_path, monkeypatch):
    arrays = {"x": np.random.default_rng(0).normal(size=(40, 3)).astype(np.float32)}

    def train(name):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input((3,)), keras.layers.Dropout(0.5), keras.layers.Dense(3)])
        history = loop.fit(
            model,
            lambda model, batch: {"loss": tf.reduce_mean((model(batch["x"], training=True) - batch["x"]) ** 2)},
            arrays,
            keras.optimizers.SGD(0.05, momentum=0.5),
            loop.Plan(6, 4, 10, seed=0, keep_lowest_loss=True),
            tmp_path / f"{name}.npz",
            tmp_path / name,
        )
        return [epoch["loss"] for epoch in history], model.get_weights()[0].tolist()

    def save_then_stop(path, history, *rest, save=loop._save):
        save(path, history, *rest)
        if len(history) == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop, "_save", save_then_stop)
        train("stopped")
    assert train("stopped") == train("whole") == train("whole")


@pytest.mark.parametrize("name", delivered.WRITERS)
def test_each_builder_goes_from_delivered_files_to_a_report(tmp_path, name):
    folder = delivered.WRITERS[name](tmp_path / "delivered", people=2)
    descriptors = ("3dlbp",) if name == "rap3df" else ("3dlbp", "rgb")
    options = {"epochs": 0, "fine_tune_epochs": 1, "descriptors": descriptors}
    report = train_and_evaluate(
        Config("classification", "cabnet_c", tmp_path, dataset=name, manual_dir=folder, **options), False
    )
    assert set(descriptors) <= set(report["results"]) and report["data"]["people"] == 2
    assert not report["failed_scans"] and not report["data"]["is_published_set"]


def test_tfds_load(tmp_path):
    import tensorflow_datasets as tfds

    import facedi_datasets.bosphorus  # noqa: F401

    download = tfds.download.DownloadConfig(manual_dir=delivered.bosphorus(tmp_path / "in", 1), try_download_gcs=False)
    scans = tfds.load(
        "bosphorus", split="scans", data_dir=tmp_path, download_and_prepare_kwargs={"download_config": download}
    )
    example = min(scans.as_numpy_iterator(), key=lambda example: example["key"])
    assert (example["subject"], example["variation"]) == (b"bs000", b"E_HAPPY")
    assert example["landmark_names"].tolist() == [b"chin middle", b"nose tip"]
    assert np.linalg.norm(example["points"] - example["nose_tip"], axis=1).min() < 4


def test_tables_run_the_second_paper_and_reuse_finished_runs(tmp_path, monkeypatch):
    folders = {"eurecom": delivered.eurecom(tmp_path / "eurecom", people=3, variations=("Neutral", "LightOn"))}
    tables = {table["table"]: table for table, _ in Workbench(folders, "quick", tmp_path / "out").write(["I", "IV"])}
    assert all(
        None not in row["measured"] and row["published"] is None for table in tables.values() for row in table["rows"]
    )
    assert tables["IV"]["rows"][0]["measured"][0] > 60 and "6 probes" in (tmp_path / "out" / "tables.md").read_text()

    monkeypatch.setattr("facedi_tf.training.tables.train_and_evaluate", None)
    workbench = Workbench(folders, "quick", tmp_path / "out")
    workbench.corpora["eurecom"].published.update(people=3, scans=12)
    ((_, lines),) = workbench.write(["III"])
    assert "(68.3)" in "".join(lines)


def test_every_table_describes_runs_that_exist(tmp_path):
    for table in TABLES.values():
        for row in table["rows"]:
            config = Config(**table["run"] | row.get("run", {}), output_dir=tmp_path)
            assert len(row.get("published", table["columns"])) == len(table["columns"])
            assert "(cosine)" not in row["method"] or config.mode == "classification"


def test_the_compact_model_trains_from_nothing(tmp_path, monkeypatch):
    tiny = replace(
        configuration.RECIPES["quick"],
        finder=Stage(200, 30),
        locator=Stage(500, 150),
        embedder=Stage(150, 20),
        verifier=Stage(30, 10),
    )
    monkeypatch.setitem(configuration.RECIPES, "quick", tiny)
    results, model = train_compact(plan_experiment(Config("feature_extraction", "compact", tmp_path)))
    assert results.histories["locator"][-1]["error_mm"] < 30 and results.histories["embedder"][-1]["accuracy"] > 0
    assert model.arrays().keys() == Bundle.load().weights().keys()


def test_fine_tuning_changes_only_the_embedder(tmp_path):
    folder = faces.folder_dataset(tmp_path / "faces", people=6, takes=3)
    config = Config("feature_extraction", "compact", tmp_path, dataset="folder", manual_dir=folder, init="pretrained")
    report = train_and_evaluate(config)
    assert report["data"]["people"] == 3 and report["results"]["compact"]["rank_1"] == 1
    before, after = Bundle.load().weights(), Bundle.load(tmp_path).weights()
    assert {name.split(".")[0] for name in before if not np.array_equal(before[name], after[name])} == {"embedder"}
    assert Bundle.load(tmp_path).calibration is None
