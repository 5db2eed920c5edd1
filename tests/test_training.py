import json
import shutil
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

from facedi_tf import FacediError, Recognizer, read_scan
from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation import compare
from facedi_tf.evaluation.report import as_lines, writing
from facedi_tf.evaluation.results import Results
from facedi_tf.preprocessing import Preprocessing, depth_images
from facedi_tf.recognition.runners.thesis import thesis_face
from facedi_tf.training import cabnet_recipe as recipe
from facedi_tf.training import cache, data, loop, tables
from facedi_tf.training import config as configuration
from facedi_tf.training.cabnet import images, stages
from facedi_tf.training.config import Config
from facedi_tf.training.experiment import folds_of, plan_experiment
from facedi_tf.training.run import train_and_evaluate
from facedi_tf.training.tables import TABLES, Workbench
from tests import delivered, faces

FORMAT_1 = faces.ROOT / "tests" / "fixtures" / "format_1"


def test_classification_learns_and_its_bundle_gives_the_reported_scores(classifier):
    report = json.loads((classifier / "report.json").read_bytes())
    assert {"depth", "3dlbp + sigmoid", "depth + 3dlbp + sigmoid (cosine)"} <= set(report["results"])
    assert report["data"]["synthetic"] and report["run"]["recipe"] == "quick"
    losses = [epoch["loss"] for epoch in report["learning_curves"]["depth fine-tuning"]]
    assert losses[-1] < losses[0] and len(report["learning_curves"]["depth pretraining"]) == 2
    assert list((classifier / "tensorboard").rglob("events.*"))

    corpus, graph = open_corpus("synthetic/tiny"), LiteModel(Bundle.load(classifier).tflite)
    split = select(corpus)
    clouds = (thesis_face(corpus.read(record).scan, Preprocessing()) for record in split.probes)
    scores = [graph("embed_image", depth_image=depth_images(cloud)[0].astype("f4"))["scores"] for cloud in clouds]
    reported = Results.load(classifier, split.digest(corpus)).methods["depth + 3dlbp + sigmoid"]
    np.testing.assert_allclose(scores, reported.matrix, atol=0.01)
    assert np.ptp(reported.matrix, axis=0).min() > 0.1


def test_one_network_as_a_classifier_and_as_an_embedding_verifies_alike(classifier, tmp_path):
    methods = {"classifier": classifier, "embedding": Recognizer.load(classifier), "shipped": "pretrained"}
    report = compare(methods, dataset="synthetic/tiny", output=tmp_path)
    assert [row["saw"] for row in report["results"].values()] == ["gallery", "gallery", "nothing"]
    (difference,) = report["differences"]
    assert difference["eer"] == pytest.approx(0, abs=0.05) and not difference["significant"]
    assert list(report["references"]) == ["cardia_thesis", "ict_facekit", "facedi"]


@pytest.mark.parametrize("mode", configuration.MODES)
def test_a_protocols_train_rows_are_what_trains(tmp_path, mode):
    roles = {f"person{p}/take{t}.png": "train" if p < 2 else ("gallery", "probe")[t] for p in range(5) for t in (0, 1)}
    protocol = delivered.write(tmp_path / "split.csv", "\n".join(["path,role", *map(",".join, roles.items())]))
    data = {"dataset": "folder", "manual_dir": faces.folder_dataset(tmp_path / "faces", people=6)}
    experiment = plan_experiment(Config.from_flags(mode=mode, protocol=protocol, output_dir=tmp_path, **data))
    assert [record.key for record in experiment.training] == [key for key in roles if roles[key] == "train"]
    assert len(experiment.split.people) == 3 and not experiment.pretrains_on_tested_people()


def test_folds_test_everyone_once_on_networks_that_never_saw_them(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "charts_of", lambda results: [])
    data = {"dataset": "folder", "manual_dir": faces.folder_dataset(tmp_path / "faces"), "output_dir": tmp_path / "run"}
    config = Config.from_flags(mode="feature_extraction", descriptors="depth", epochs=1, folds=2, **data)
    plans = [plan_experiment(config, fold) for fold in folds_of(config)]
    assert [(plan.split.people, plan.training_people) for plan in plans] == [
        (["person0", "person2"], ["person1", "person3"]),
        (["person1", "person3"], ["person0", "person2"]),
    ]
    report = train_and_evaluate(config, with_bundle=False)
    runs = [json.loads((tmp_path / "run" / f"fold_{n}" / "report.json").read_bytes()) for n in (1, 2)]
    rates, row = [run["results"]["depth"]["eer"] for run in runs], report["folds"]["depth"]
    assert (row["eer"], row["deviations"]["eer"]) == pytest.approx((np.mean(rates), np.std(rates, ddof=1)))
    assert "4 people" in as_lines(report)[0] and "±" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_bfloat16_is_for_training_alone(tmp_path, monkeypatch):
    monkeypatch.setitem(recipe.RECIPES, "thesis", replace(recipe.RECIPES["thesis"], width=1 / 32))
    config = Config.from_flags(
        recipe="thesis", bfloat16=True, batch_size=3, dataset="synthetic/tiny", output_dir=tmp_path
    )
    experiment, thesis = plan_experiment(config), recipe.recipe_for(config)
    inputs = images.network_inputs(experiment.test_data, experiment.split.gallery, "depth", thesis, augment=False)
    kinds = []
    monkeypatch.setattr(loop, "fit", lambda network, *_: kinds.append(stages.features_of(network, inputs.flat).dtype))
    network = stages.Stages(config, thesis).on_scans("depth", "training", stages.State(), inputs, 1).network
    assert [*map(str, kinds), str(stages.features_of(network, inputs.flat).dtype)] == ["bfloat16", "float32"]


def test_a_bad_scan_is_listed_and_counts_as_a_miss(tmp_path):
    folder = faces.folder_dataset(tmp_path / "faces")
    (folder / "person2" / "take1.png").write_bytes(b"not a picture")
    config = Config("feature_extraction", "cabnet_fe", tmp_path / "run", dataset="folder", manual_dir=folder)
    report = train_and_evaluate(replace(config, descriptors=("3dlbp",)), with_bundle=False)
    assert (
        list(report["failed_scans"]) == ["person2/take1.png"]
        and "damaged" in report["failed_scans"]["person2/take1.png"]
    )
    assert report["data"]["probes"] == 4 and report["results"]["3dlbp"]["rank_10"] == 0.75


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
    experiment = plan_experiment(Config(mode, "cabnet_c", tmp_path / "run", "thesis", **sources))
    assert experiment.training and not {r.key for r in experiment.training} & {r.key for r in experiment.split.probes}
    assert mode == "classification" or not set(experiment.training_people) & set(experiment.split.people)


def test_preprocessing_is_cached(tmp_path, monkeypatch):
    config = Config("classification", "cabnet_c", tmp_path, dataset="synthetic/tiny")
    experiment, quick = plan_experiment(config), recipe.recipe_for(config)
    first = images.network_inputs(experiment.test_data, experiment.split.probes, "3dlbp", quick, augment=False)
    monkeypatch.setattr(data.tf, "numpy_function", None)
    again = images.network_inputs(
        plan_experiment(config).test_data, experiment.split.probes, "3dlbp", quick, augment=False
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
        patch.setattr(loop, "_CHECKPOINT_SPACING", 0)
        patch.setattr(loop, "_save", save_then_stop)
        train("stopped")
    assert train("stopped") == train("whole") == train("whole")


@pytest.mark.parametrize("name", delivered.WRITERS)
def test_each_builder_goes_from_delivered_files_to_a_report(tmp_path, name):
    folder = delivered.WRITERS[name](tmp_path / "delivered", people=2)
    descriptors = ("3dlbp",) if name == "rap3df" else ("3dlbp", "rgb")
    options = {"init": "none", "epochs": 0, "fine_tune_epochs": 1, "descriptors": descriptors}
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
    assert tables["IV"]["rows"][0]["measured"][0] > 60 and "6 probes" in (tmp_path / "out" / "tables.md").read_text(
        "utf-8"
    )

    monkeypatch.setattr("facedi_tf.training.tables.train_and_evaluate", None)
    workbench = Workbench(folders, "quick", tmp_path / "out")
    workbench.corpora["eurecom"].published.update(people=3, scans=12)
    ((_, lines),) = workbench.write(["III"])
    assert "(68.3)" in "".join(lines)


def test_a_thesis_table_runs_from_delivered_files(tmp_path, monkeypatch):
    monkeypatch.setitem(recipe.RECIPES, "quick", replace(recipe.RECIPES["quick"], fine_tune_epochs=1))
    monkeypatch.setitem(TABLES, "depth", TABLES["depth"] | {"rows": TABLES["depth"]["rows"][2::3]})
    folders = {"eurecom": delivered.eurecom(tmp_path / "eurecom", people=3, variations=("Neutral",))}
    ((table, lines),) = Workbench(folders, "quick", tmp_path / "out").write(["depth"])
    (run,) = (tmp_path / "out").glob("*cabnet_c*/report.json")
    report = json.loads(run.read_bytes())
    expected = [round(100 * report["results"][name]["rank_1"], 2) for name in ("3dlbp", "depth")]
    assert [row["measured"] for row in table["rows"]] == [expected[:1], expected[1:], [100]]  # the last is ours
    assert report["run"]["pose_correction"] is False and list(report["learning_curves"])[0] == "depth fine-tuning"
    assert "not run" not in "".join(lines) and "100.0" in (tmp_path / "out" / "tables" / "depth.tex").read_text("utf-8")


def test_every_table_describes_runs_that_exist():
    for name, table in TABLES.items():
        tables.check_table(name, table)
        assert all(len(row.get("published", table["columns"])) == len(table["columns"]) for row in table["rows"])


@pytest.mark.parametrize("name, method", [("6.1", "3dlpb"), ("6.1", "3dlbp (cosine)"), ("IV", "acdnp")])
def test_a_mistyped_method_in_a_table_is_an_error(name, method, tmp_path, monkeypatch):
    monkeypatch.setitem(TABLES, name, TABLES[name] | {"rows": [{"method": method}]})
    delivered.write(tmp_path / "depth_0001_s1_Neutral.obj", b"")
    with pytest.raises(FacediError, match="has no method"):
        list(Workbench({"eurecom": tmp_path}, "quick", tmp_path).write([name]))


@pytest.mark.parametrize(
    "flags",
    [
        {"model": "compact", "init": "pretrained", **flag}
        for flag in ({"epochs": 5}, {"stretch": 0.7593}, {"descriptors": ("depth",)}, {"correct_pose": False})
    ]
    + [{"model": "svm", **flag} for flag in ({"epochs": 0}, {"seed": 1}, {"init": "x"}, {"recipe": "thesis"})]
    + [{"model": "cabnet_fe", "conv_layers": 3}, {"mode": "feature_extraction", "fine_tune_epochs": 3}],
    ids=str,
)
def test_a_flag_that_the_model_does_not_use_is_an_error(flags):
    with pytest.raises(FacediError, match=f"--{list(flags)[-1]}"):
        Config.from_flags(**flags)


def test_the_thesis_recipe_is_as_published(tmp_path):
    ours = recipe.recipe_for(Config.from_flags(recipe="thesis", dataset="folder", manual_dir=tmp_path))
    assert (ours.width, ours.dropout, ours.rate, ours.batch_size, ours.jitter) == (1, 0.5, 0.01, 50, 0)
    assert (ours.epochs, ours.fine_tune_epochs, ours.stretch, ours.rendered_epochs) == (200, 100, 0.7593, 0)
    assert ours.as_published and ours.augment_training and ours.start is None and ours.preprocessing == Preprocessing()


def test_init_keeps_the_bundles_stretch_and_pose_correction(tmp_path):
    first = Bundle.load(FORMAT_1 / "thesis")
    settings = first.settings | {
        "stretch": 0.3,
        "preprocessing": {"radius_mm": 70.0, "fill": None, "correct_pose": True},
    }
    Bundle.of("thesis", settings, first.tflite).save(tmp_path / "start", first.weights())
    flags = {"init": str(tmp_path / "start"), "dataset": "synthetic/tiny", "epochs": 0, "output_dir": tmp_path}
    train_and_evaluate(Config.from_flags(**flags, fine_tune_epochs=1))
    after = Bundle.load(tmp_path)
    assert after.settings["stretch"] == 0.3 and after.settings["preprocessing"]["correct_pose"]
    assert len(after.trained_on) == 3  # the gallery
    for contrary in ({"stretch": 0.5}, {"correct_pose": False}):
        with pytest.raises(FacediError, match="was trained with"):
            recipe.recipe_for(Config.from_flags(**flags, **contrary))


@pytest.mark.parametrize("mode", configuration.MODES)
@pytest.mark.parametrize("converted", [False, True])
def test_a_copy_of_the_test_folder_cannot_train(tmp_path, mode, converted):
    folder = faces.folder_dataset(tmp_path / "test")
    for number, path in enumerate(sorted(folder.glob("*/*.png"))):
        copy = tmp_path / "copy" / f"renamed{number // 2}" / str(number)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if converted:  # to text in metres, with z up and the points in another order
            np.savetxt(copy.with_suffix(".xyz"), read_scan(path).points[::-1, [0, 2, 1]] * [1e-3, -1e-3, 1e-3], "%.4f")
        else:
            shutil.copy(path, copy.with_suffix(".png"))
            shutil.copy(path.with_name("camera.json"), copy.parent)
    sources = {
        "dataset": "folder",
        "manual_dir": tmp_path / "copy",
        "eval_dataset": "folder",
        "eval_manual_dir": folder,
    }
    with pytest.raises(FacediError, match="is the same scan as .*renamed"):
        plan_experiment(Config(mode, "cabnet_c", tmp_path / "run", init="none", **sources))


def test_a_probe_that_copies_a_gallery_scan_is_left_out_of_classification(tmp_path):
    folder = faces.folder_dataset(tmp_path / "faces")
    shutil.copy(folder / "person1" / "take0.png", folder / "person1" / "take0_copy.png")
    experiment = plan_experiment(
        Config.from_flags(model="svm", dataset="folder", manual_dir=folder, output_dir=tmp_path)
    )
    assert len(experiment.split.probes) == 4 and experiment.copies == (str(folder / "person1" / "take0_copy.png"),)


def test_a_changed_loss_sensor_or_recipe_does_not_reload_the_old_checkpoint(tmp_path, monkeypatch):
    source = shutil.copytree(
        cache.PACKAGE, tmp_path / "source", ignore=shutil.ignore_patterns("*.npz", "*.tflite", "*.pyc")
    )
    monkeypatch.setattr(cache, "PACKAGE", source)
    monkeypatch.setattr(loop, "fit", lambda *arguments: arguments[5].name)  # the checkpoint, in place of a history
    config = Config.from_flags(dataset="synthetic/tiny", output_dir=tmp_path, init=str(FORMAT_1 / "thesis"))

    def checkpoint(edited=None, **changes):
        if edited:
            (source / edited).write_bytes((source / edited).read_bytes() + b"CHANGED = 1\n")
        cache.code_in.cache_clear()
        experiment, ours = plan_experiment(config), replace(recipe.recipe_for(config), as_published=True, **changes)
        training = stages.Stages(config, ours)
        inputs = images.network_inputs(experiment.test_data, experiment.training[2:4], "3dlbp", ours, False)
        training.on_scans("3dlbp", "pretraining", stages.State(), inputs, 1)
        return training.histories["3dlbp pretraining"]

    try:
        first = checkpoint()
        assert checkpoint(fine_tune_epochs=3) == first
        changed = [checkpoint(jitter=1), checkpoint(batch_size=7)]
        changed += [checkpoint("training/cabnet/objectives.py"), checkpoint("synthesis/sensors.py")]
        assert len({first, *changed}) == 5
    finally:
        cache.code_in.cache_clear()
