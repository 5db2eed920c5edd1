"""The pretrained CABNets, the defaults for a user's own folder, and a researcher's own descriptor or network."""

import json
from dataclasses import replace

import keras
import numpy as np
import pytest

from facedi_tf import FacediError, Recognizer, Scan, read_scan
from facedi_tf.bundles import CABNETS, Bundle
from facedi_tf.bundles.lite import LiteModel
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.bundles import evaluate_bundle
from facedi_tf.evaluation.report import writing
from facedi_tf.evaluation.results import Results
from facedi_tf.exporting.bundling import keras_model
from facedi_tf.preprocessing import Preprocessing, depth_images
from facedi_tf.recognition.runners.thesis import thesis_face
from facedi_tf.synthesis.meshes import turn
from facedi_tf.training import train
from facedi_tf.training.cabnet import images, stages
from facedi_tf.training.cabnet_recipe import FRONTAL, recipe_for
from facedi_tf.training.config import Config
from facedi_tf.training.experiment import plan_experiment
from tests import faces
from tests.test_workbench import run_example

FUSED = "depth + 3dlbp + sigmoid"


@pytest.fixture(scope="module")
def turned(tmp_path_factory):
    """People who enrol from the front, and come back with their heads turned."""
    folder = tmp_path_factory.mktemp("turned")
    for person in range(4):
        for take, yaw in enumerate((0, 40, -35)):
            faces.save_frame(folder / f"person{person}" / f"take{take}.png", faces.shot(person, take, yaw=yaw))
    return folder


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    monkeypatch.setattr(writing, "charts_of", lambda results: [])  # tests/test_reports.py draws them


def image(scan, settings=FRONTAL):
    return depth_images(thesis_face(scan, settings), settings=settings)[0].astype(np.float32)


def test_they_fit_in_12_megabytes_with_their_cards():
    assert sum(path.stat().st_size for folder in CABNETS.values() for path in folder.iterdir()) <= 12e6
    assert all((folder / "MODEL_CARD.md").exists() for folder in CABNETS.values())


@pytest.mark.parametrize("name", CABNETS)
def test_they_load_by_name_recognise_and_match_their_weights(name, turned):
    recognizer, corpus = Recognizer.load(name), open_corpus("folder", turned)
    assert metrics.cmc(evaluate_bundle(recognizer, corpus, select(corpus)).methods["thesis"])[0] == 1
    assert recognizer.bundle.calibration is None and not recognizer.bundle.trained_on
    assert (
        keras_model(recognizer.bundle).embed(image(faces.scan()))["embedding"].numpy() @ recognizer.embed(faces.scan())
        > 0.995
    )


@pytest.mark.parametrize("part, least", [("near", 0.7), ("far", 0.5)])
def test_cabnet_fe_on_real_frames(data, part, least):
    corpus = open_corpus("rap3df", data / "rap3df" / "original")
    results = evaluate_bundle(Recognizer.load("cabnet_fe"), corpus, select(corpus, part))
    assert metrics.cmc(results.methods["thesis"])[0] >= least


def test_a_users_folder_starts_from_them_and_fine_tuning_keeps_the_features(turned, tmp_path):
    run = train(dataset="folder", manual_dir=turned, output_dir=tmp_path, fine_tune_epochs=3)
    report, corpus = json.loads((run / "report.json").read_bytes()), open_corpus("folder", turned)
    assert report["run"]["init"] == "cabnet_c" and report["run"]["pose_correction"]
    assert report["results"][FUSED]["rank_1"] == report["results"][f"{FUSED} (before fine-tuning)"]["rank_1"] == 1

    split = select(corpus)
    methods, tuned = Results.load(run, split.digest(corpus)).methods, Recognizer.load(run)
    probe, enrolled = read_scan(split.probes[0].path), [tuned.embed(read_scan(r.path)) for r in split.gallery]
    assert tuned.embed(probe) @ Recognizer.load("cabnet_c").embed(probe) > 0.97
    # The run found each face in its points, and the bundle finds it in the depth frame, so they differ a little.
    np.testing.assert_allclose(enrolled @ tuned.embed(probe), methods[f"{FUSED} (cosine)"].matrix[0], atol=0.06)
    scores = LiteModel(tuned.bundle.tflite)("embed_image", depth_image=image(probe))["scores"]
    np.testing.assert_allclose(scores, methods[FUSED].matrix[0], atol=0.06)


@pytest.mark.parametrize("flags", [{"init": "none"}, {"stretch": 1.0}, {"conv_layers": 2}, {"recipe": "thesis"}])
def test_flags_that_describe_other_networks_do_not_start_from_them(flags):
    assert recipe_for(Config.from_flags(dataset="folder", manual_dir="scans", **flags)).start is None
    assert recipe_for(Config.from_flags()).start is None  # and the demo really trains


@pytest.mark.parametrize("fixed_frame", [False, True])
def test_pose_correction_undoes_a_turn(fixed_frame):
    posed = FRONTAL if fixed_frame else Preprocessing(correct_pose=True)

    def likeness(settings):
        middles = [image(faces.scan(yaw=yaw, roll=yaw / 2), settings)[25:75, 25:75].ravel() for yaw in (0, 20)]
        return np.corrcoef(middles)[0, 1]

    assert likeness(posed) > 0.98 and likeness(Preprocessing()) < 0.8


def test_a_landmark_does_not_skip_the_search_for_axes():
    taken, z_up = faces.shot(), turn(0, 90, 0).round()
    centre = taken.nose_tip - [20, 30, 40]
    upright, lying = (
        replace(Scan.from_points((taken.points - centre) @ axes.T), nose_tip=(taken.nose_tip - centre) @ axes.T)
        for axes in (np.eye(3), z_up)
    )
    assert np.abs(image(upright, Preprocessing()) - image(lying, Preprocessing())).mean() < 3


def test_the_example_of_a_descriptor(turned, tmp_path, monkeypatch):
    results = run_example("own_descriptor.py", tmp_path, monkeypatch, turned, 40)
    assert list(results) == ["slopes", "CABNet-FE", "SVM", "compact"] and results["slopes"]["rank_1"] > 0.5
    history = json.loads((tmp_path / "runs" / "slopes" / "report.json").read_bytes())["learning_curves"]
    assert list(history) == ["slopes pretraining", "slopes fine-tuning"] and not list(tmp_path.glob("runs/*/bundle"))


def test_the_example_of_a_network(turned, tmp_path, monkeypatch):
    results = run_example("own_network.py", tmp_path, monkeypatch, turned, 40)
    history = json.loads((tmp_path / "runs" / "small" / "report.json").read_bytes())["learning_curves"]
    assert history["depth pretraining"][-1]["loss"] < 0.8 * history["depth pretraining"][0]["loss"]
    assert list(results) == ["mine", "CABNet-FE"] and results["mine"]["genuine_pairs"] == 8


def test_an_edited_network_is_another_one_and_wrong_results_are_explained():
    def built(network):
        config = Config.from_flags(network=network)
        pictures = np.ones((2, 100, 100, 1), np.uint8)
        return stages.Stages(config, recipe_for(config))._new_network("depth", pictures, 2, stages.State())[1]

    def dense(*more):
        return lambda shape: keras.Sequential(
            [keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(4), *more]
        )

    assert built(dense()) == built(dense()) != built(dense(keras.layers.Dropout(0.1)))
    with pytest.raises(FacediError, match="one vector each"):
        built(lambda shape: keras.Sequential([keras.Input(shape), keras.layers.ReLU()]))
    recipe = recipe_for(Config.from_flags(own_descriptors={"floats": lambda depth: depth / 255}))
    with pytest.raises(FacediError, match="'floats' must return uint8"):
        images.encoded("floats", np.zeros((1, 100, 100), np.uint8), recipe)


def test_a_folder_of_the_users_wins_over_the_name(tmp_path, monkeypatch):
    Bundle.load(faces.ROOT / "tests" / "fixtures" / "format_1" / "thesis").copy_to(tmp_path / "cabnet_c")
    monkeypatch.chdir(tmp_path)
    assert Bundle.load("cabnet_c").settings["descriptors"] == ["3dlbp"]


def test_people_whom_a_protocol_leaves_out_do_not_train_the_shipped_networks(turned, tmp_path):
    rows = [f"person{p}/take{take}.png,{role}" for p in (0, 1) for take, role in enumerate(("gallery", "probe"))]
    (tmp_path / "two.csv").write_text("\n".join(["path,role", *rows]), "utf-8")
    flags = {"dataset": "folder", "manual_dir": turned, "protocol": str(tmp_path / "two.csv"), "output_dir": tmp_path}
    assert not plan_experiment(Config.from_flags(mode="feature_extraction", **flags)).training
    assert len(plan_experiment(Config.from_flags(mode="feature_extraction", epochs=2, **flags)).training) == 6
