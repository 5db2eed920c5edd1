import json
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from facedi_tf.bundles import Bundle
from facedi_tf.training.cache import code_in
from facedi_tf.training.compact.identity import Embedded, pair_loss
from facedi_tf.training.compact.pretraining import Pretraining
from facedi_tf.training.compact.recipe import RECIPES, CompactRecipe, Stage
from facedi_tf.training.config import Config
from facedi_tf.training.run import train_and_evaluate
from tests import faces

PEOPLE = np.arange(32).reshape(2, 16) // 4  # two sites of four people


def embedded(shared, weights=1.0):
    """Each person has a direction of their own, and the first site's people share another."""
    vectors = np.eye(9, dtype=np.float32)[PEOPLE]
    vectors[0, :, -1] = shared
    return Embedded(tf.math.l2_normalize(vectors, -1), PEOPLE, weights)


def test_the_loss_punishes_strangers_who_share_something():
    apart, alike = (pair_loss(scans, scans) for scans in (embedded(0), embedded(2)))
    assert (apart["true_accepts"], apart["false_matches"]) == (1, 0)
    assert (alike["true_accepts"], alike["false_matches"]) == (1, 0.5)
    assert alike["loss"] > 100 * apart["loss"]


def test_a_covered_scan_need_not_match_its_owner_but_is_still_an_impostor():
    bare = embedded(0)
    covered = Embedded(bare.embeddings[:, ::-1], PEOPLE, np.zeros(PEOPLE.shape, np.float32))  # as someone else
    nobody = covered._replace(embeddings=tf.zeros_like(bare.embeddings))
    assert pair_loss(nobody, bare)["loss"] < 0.01 < 1 < pair_loss(nobody._replace(weights=1.0), bare)["loss"]
    assert pair_loss(covered, bare)["loss"] > 1


def test_every_stage_learns_from_nothing_and_is_kept_until_its_code_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("facedi_tf.training.compact.pretraining._STEPS_PER_EPOCH", 10)
    stages = Stage(50, 20, 32), Stage(400, 200, 32), Stage(20, 20, 32), Stage(1, 20, 2), Stage(1, 20, 2)
    monkeypatch.setitem(RECIPES, "quick", CompactRecipe(*stages))
    pretraining = Pretraining(Config("feature_extraction", "compact", tmp_path))
    assert pretraining.run().arrays().keys() == Bundle.load().weights().keys()
    assert set(pretraining.histories) == {"finder", "locator", "embedder", "finishing", "verifier"}
    for first, *_, last in pretraining.histories.values():
        assert last["loss"] < 0.9 * first["loss"]

    # As if a researcher had edited the embedder's loss. A history holds its times, so one that is equal was loaded.
    monkeypatch.setattr(
        "facedi_tf.training.compact.pretraining.code_in",
        lambda *places: code_in(*places) + "edited" * ("training/compact/identity.py" in places),
    )
    again = Pretraining(pretraining.config)
    again.run()
    retrained = {name for name, history in again.histories.items() if history != pretraining.histories[name]}
    assert retrained == {"embedder", "finishing"}


@pytest.fixture(scope="module")
def fine_tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fine_tuned")
    scans = faces.folder_dataset(folder / "faces", people=6, takes=3)
    config = Config("feature_extraction", "compact", folder, dataset="folder", manual_dir=scans, init="pretrained")
    train_and_evaluate(replace(config, fine_tune_epochs=1))
    return folder


def test_fine_tuning_changes_only_the_embedder(fine_tuned):
    before, after = Bundle.load().weights(), Bundle.load(fine_tuned).weights()
    assert {name.split(".")[0] for name in before if not np.array_equal(before[name], after[name])} == {"embedder"}
    assert Bundle.load(fine_tuned).calibration is None


def test_fine_tuning_reports_before_and_after_on_other_people(fine_tuned):
    report = json.loads((fine_tuned / "report.json").read_text("utf-8"))
    assert report["data"]["people"] == 3
    assert report["results"]["compact"]["rank_1"] == report["results"]["compact before fine-tuning"]["rank_1"] == 1
