"""Lists of pairs, tables of roles, and tables of embeddings."""

import json

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, roc_curve

from facedi_tf import FacediError, read_scan
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation import compare, handed_in
from facedi_tf.evaluation.report import as_lines, writing
from tests import faces
from tests.delivered import write

KEYS = [f"person{person}/take{take}.png" for person in range(6) for take in range(3)]
VECTORS = np.repeat(np.eye(6), 3, 0) + np.random.default_rng(0).normal(0, 0.4, (18, 6))
VECTORS /= np.linalg.norm(VECTORS, axis=1, keepdims=True)
PAIRS = [(a, b) for a in range(18) for b in range(a) if (a + b) % 5]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return faces.folder_dataset(tmp_path_factory.mktemp("protocols") / "scans", people=6, takes=3)


def table(path, header, rows):
    return write(path, "\n".join([header, *(",".join(map(str, row)) for row in rows)]))


def pair_list(folder):
    return table(
        folder / "pairs.csv", "fold,second,first", [(n % 3, KEYS[b], KEYS[a]) for n, (a, b) in enumerate(PAIRS)]
    )


def test_only_the_listed_pairs_are_scored_and_each_threshold_comes_from_the_other_folds(scans, tmp_path):
    np.savez(tmp_path / "vectors.npz", paths=KEYS, embeddings=VECTORS)
    scores = np.array([VECTORS[a] @ VECTORS[b] for a, b in PAIRS])
    given = table(
        tmp_path / "scores.csv", "first,second,score", [(KEYS[b], KEYS[a], VECTORS[a] @ VECTORS[b]) for a, b in PAIRS]
    )
    methods = {"vectors": tmp_path / "vectors.npz", "scores": given}
    report = compare(methods, scans, protocol=pair_list(tmp_path), output=tmp_path / "out")

    same, fold_of, accuracies = np.array([a // 3 == b // 3 for a, b in PAIRS]), np.arange(len(PAIRS)) % 3, []
    for fold in range(3):
        tested, others = fold_of == fold, fold_of != fold
        thresholds = roc_curve(same[others], scores[others], drop_intermediate=False)[2]
        best = max(thresholds, key=lambda threshold: accuracy_score(same[others], scores[others] >= threshold))
        accuracies.append(accuracy_score(same[tested], scores[tested] >= best))
    false, true, _ = roc_curve(same, scores, drop_intermediate=False)
    for name, row in report["results"].items():
        assert (row["genuine_pairs"], row["impostor_pairs"]) == (same.sum(), (~same).sum()) and "rank_1" not in row
        assert row["tar_at_far_0.1"] == pytest.approx(true[false <= 0.1].max())
        assert [fold["accuracy"] for fold in report["folds"][name]["folds"]] == pytest.approx(accuracies)
        assert row["intervals"]["accuracy"][0] < row["accuracy"] == pytest.approx(np.mean(accuracies))
        assert report["folds"][name]["deviations"]["accuracy"] == pytest.approx(np.std(accuracies, ddof=1))
    assert "Rank" not in "".join(as_lines(report)) + (tmp_path / "out" / "report.html").read_text("utf-8")
    assert sorted(path.stem for path in (tmp_path / "out" / "figures").iterdir()) == ["det", "distributions", "roc"]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "out" / "scores" / "vectors.scores")[:, 1], scores, atol=1e-6)
    assert "False accept" in (tmp_path / "out" / "failures.html").read_text("utf-8")

    again = compare({"run": tmp_path / "out"}, scans, protocol=tmp_path / "out" / "protocol.csv", output=tmp_path / "2")
    assert again["results"]["run"] == report["results"]["vectors"]


def test_a_bundle_on_pairs_and_a_scan_that_fails(tmp_path, recognizer):
    scans = faces.folder_dataset(tmp_path / "scans", people=6, takes=3)
    write(scans / KEYS[0], b"not a picture")
    result = faces.facedi("evaluate", scans, "--protocol", pair_list(tmp_path), "--output", tmp_path / "out", "--json")
    report = json.loads(result.stdout)
    vectors = [recognizer.embed(read_scan(scans / key)) for key in KEYS[1:]]
    genuine = [
        b > 0 and vectors[a - 1] @ vectors[b - 1] >= recognizer.calibration.threshold
        for a, b in PAIRS
        if a // 3 == b // 3
    ]
    assert report["run"]["at_the_bundles_threshold"]["true_accept_rate"] == np.mean(genuine) < 1
    assert report["results"]["compact"]["accuracy"] <= np.mean([b > 0 for _, b in PAIRS]) + 0.01
    assert list(report["failed_scans"]) == KEYS[:1]


@pytest.mark.parametrize(
    "content, cause",
    [
        ("first,second\n{0},{1}\n{0},nobody.png", "line 3: 'nobody.png' matches 0 scans"),
        ("first,second\n{0},{1}", "needs genuine and impostor pairs"),
        ("first,second,fold\n{0},{1},1\n{0},{3},", "line 3: has no fold"),
        ("first,second,fold\n{0},{1},1\n{0},{3},n/a", "line 3: its fold of 'n/a' is not a number"),
        ("first,second,fold\n{0},{1},1\n{0},{3},1.0", "needs 2 to 100 different values"),
        ("path,role\n{0},gallery\n{0},probe", "line 3: .* has two roles"),
        ("path,role\n{0},enrol", "line 2: has the role 'enrol'"),
        ("path,role,fold\n{0},gallery,1\n{1},probe,2", "line 3: 'person0' has two folds"),
    ],
)
def test_a_wrong_protocol_is_refused_with_its_line(scans, tmp_path, content, cause):
    with pytest.raises(FacediError, match=f"mine.csv: .*{cause}"):
        select(open_corpus("folder", scans), write(tmp_path / "mine.csv", content.format(*KEYS)))


def test_a_protocols_variations_break_the_results_down_and_other_columns_are_named(scans, tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "charts_of", lambda results: [])
    rows = [(key, *[("gallery", ""), ("probe", "smile"), ("probe", "hat")][n % 3], 30) for n, key in enumerate(KEYS)]
    protocol = table(tmp_path / "split.csv", "path,role,variation,age", rows)
    report = compare({"shipped": "pretrained"}, scans, protocol=protocol, output=tmp_path / "out")
    assert {name: group["probes"] for name, group in report["conditions"]["variation"].items()} == {
        "hat": 6,
        "smile": 6,
    }
    assert report["notes"] == ["These columns of split.csv are not used: age."]
    written = select(open_corpus("folder", scans), tmp_path / "out" / "protocol.csv")
    assert written.label(written.probes[0], "variation") == "smile"


@pytest.mark.parametrize(
    "header", ["path e0 e1 e2", "e2 e0 path e1", "e0 e1 e2 path", "id e0 subject e1 path notes e2"]
)
def test_an_embeddings_columns_may_come_in_any_order(scans, tmp_path, header):
    columns = {"path": KEYS, "id": range(18), "subject": np.arange(18) // 3, "notes": ["fine"] * 18}
    columns |= {f"e{axis}": VECTORS[:, axis] for axis in range(3)}
    path = table(tmp_path / "mine.csv", header.replace(" ", ","), zip(*map(columns.get, header.split()), strict=True))
    corpus, unit = open_corpus("folder", scans), VECTORS[:, :3] / np.linalg.norm(VECTORS[:, :3], axis=1, keepdims=True)
    matrix = handed_in.read_results(path, corpus, select(corpus)).methods["mine"].matrix
    np.testing.assert_allclose(matrix, np.delete(unit, np.s_[::3], 0) @ unit[::3].T, atol=1e-6)
