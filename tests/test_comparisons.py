"""Which rows a report compares, and how often luck passes for a difference."""

import csv

import numpy as np
import pytest
from scipy.special import softmax

from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.evaluation import compare, intervals
from facedi_tf.evaluation.report import Results, as_lines, content, write_report, writing
from facedi_tf.evaluation.scores import Scores
from tests import faces

PEOPLE, PROBES = 30, 3
SPLIT = Split(
    "default",
    "",
    [Record(f"{person:02}/0", f"{person:02}") for person in range(PEOPLE)],
    [Record(f"{person:02}/{take}", f"{person:02}") for person in range(PEOPLE) for take in range(1, 1 + PROBES)],
)
CORPUS = Corpus("folder", "random", SPLIT.gallery + SPLIT.probes, {})


@pytest.fixture(autouse=True)
def no_pictures(monkeypatch):
    monkeypatch.setattr(writing, "charts_of", lambda results: [])
    monkeypatch.setattr(
        "facedi_tf.evaluation.report.misses.in_parallel", lambda work, items, title: [None] * len(items)
    )


def method(rng, separation=2.5):
    """It finds some people harder than others, and some enrolled faces more like everyone."""
    person = np.repeat(np.arange(PEOPLE), PROBES)
    ease, allure = rng.normal(separation, 0.7, PEOPLE), rng.normal(0, 0.5, PEOPLE)
    matrix = rng.normal(size=(len(person), PEOPLE)) + allure + np.eye(PEOPLE)[person] * ease
    return Scores(matrix, np.array([record.subject for record in SPLIT.probes]), np.array(SPLIT.people))


def differences(methods):
    return content.content_of(CORPUS, SPLIT, Results(methods))["differences"]


def test_few_reports_on_five_equally_good_methods_mark_a_difference(monkeypatch):
    monkeypatch.setattr(intervals, "_DRAWS", 200)  # a difference's interval takes only their deviation
    reports = (differences({name: method(rng) for name in "abcde"}) for rng in map(np.random.default_rng, range(200)))
    assert np.mean([any(each["significant"] for each in report) for report in reports]) <= 0.07


def test_a_better_method_is_marked_and_more_comparisons_widen_its_interval():
    rng = np.random.default_rng(0)
    two = {"good": method(rng, 3.5), "poor": method(rng, 1)}
    (alone,), among = differences(two), differences(two | {name: method(rng) for name in "abc"})[0]
    assert {"rank_1", "eer"} <= set(among["significant"]) and among["eer"] == alone["eer"] < 0
    assert np.ptp(among["intervals"]["eer"]) > 1.2 * np.ptp(alone["intervals"]["eer"])


def test_a_classifier_is_verified_by_its_embedding_and_compared_only_with_its_like(tmp_path):
    cosines = method(np.random.default_rng(0))
    probabilities = softmax(5 * cosines.matrix, 1)
    methods = {
        "classifier": Scores.of_classifier(probabilities, SPLIT, cosines),
        "plain": cosines,
        "tuned": Scores(cosines.matrix, cosines.probe_subjects, cosines.gallery_subjects, saw_gallery=True),
        "svm": Scores.of_classifier(probabilities, SPLIT),
    }
    write_report(tmp_path / "first", CORPUS, SPLIT, Results(methods))
    report = write_report(tmp_path, CORPUS, SPLIT, Results.load(tmp_path / "first", SPLIT.digest(CORPUS)))
    rows = report["results"]
    assert rows["classifier"]["eer"] == rows["plain"]["eer"] and rows["svm"]["eer"] is None
    assert [
        (each["method"], each["minus"], each.get("eer"), each["significant"]) for each in report["differences"]
    ] == [
        ("classifier", "tuned", 0, []),
        ("classifier", "svm", None, []),
        ("tuned", "svm", None, []),
    ]
    labels, values = np.loadtxt(tmp_path / "scores" / "classifier.scores").T
    np.testing.assert_allclose(values[labels == 1], cosines.genuine)

    table = csv.DictReader((tmp_path / "tables" / "results.csv").read_text("utf-8-sig").splitlines())
    assert [(row["Method"], row["Saw"]) for row in table][2:] == [("svm", "gallery"), ("plain", "nothing")]
    page, latex = ((tmp_path / name).read_text("utf-8") for name in ("report.html", "tables/results.tex"))
    for text in (page, latex, "\n".join(as_lines(report))):
        places = [text.index(words) for words in ("saw the gallery", "svm", "saw none", "plain")]
        assert places == sorted(places)


def test_a_significant_difference_is_marked_in_every_form(tmp_path):
    rng = np.random.default_rng(0)
    report = write_report(tmp_path, CORPUS, SPLIT, Results({"good": method(rng, 4), "poor": method(rng, 1)}))
    (row,) = csv.DictReader((tmp_path / "tables" / "differences.csv").read_text("utf-8-sig").splitlines())
    assert row["EER significant"] == "True" and ")*" in "".join(as_lines(report))
    assert r"\bfseries" in (tmp_path / "tables" / "differences.tex").read_text("utf-8")
    assert '<td class="clear">' in (tmp_path / "report.html").read_text("utf-8")


def test_probabilities_from_elsewhere_are_known_as_a_classifiers(tmp_path):
    scans = faces.folder_dataset(tmp_path / "scans")
    cosines = np.eye(4) + np.random.default_rng(0).uniform(0, 0.5, (4, 4))
    files = {"cosines": cosines, "softmax": softmax(cosines, 1), "log": np.log(softmax(cosines, 1))}
    for name, matrix in files.items():
        rows = [f"person{p}/take1.png,person{g}/take0.png,{matrix[p, g]:.3f}\n" for p, g in np.ndindex(4, 4)]
        (tmp_path / f"{name}.csv").write_text("".join(["probe,gallery,score\n", *rows]), "utf-8")
    methods = {name: tmp_path / f"{name}.csv" for name in files} | {"tuned": tmp_path / "cosines.csv"}
    rows = compare(methods, scans, output=tmp_path / "out", saw_gallery=["tuned"])["results"].values()
    assert [(row["saw"], row["eer"]) for row in rows] == [("nothing", 0), *[("gallery", None)] * 2, ("gallery", 0)]
