"""`compare`, with every kind of method that needs no training."""

import json
import runpy
import shutil
import sys

import numpy as np
import pytest

from facedi_tf import FacediError, ScanError, read_scan
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation import compare, handed_in
from facedi_tf.evaluation.report import writing
from facedi_tf.evaluation.results import Results
from tests import faces

EXAMPLES = faces.ROOT / "examples" / "workbench"
THESIS = faces.ROOT / "tests" / "fixtures" / "format_1" / "thesis"


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return faces.folder_dataset(tmp_path_factory.mktemp("workbench") / "scans", people=4, takes=3)


@pytest.fixture(autouse=True)
def no_charts(monkeypatch):
    monkeypatch.setattr(writing, "charts_of", lambda results: [])  # tests/test_reports.py draws them


def matrices(run, scans, protocol=None):
    corpus = open_corpus("folder", scans)
    return {name: s.matrix for name, s in Results.load(run, select(corpus, protocol).digest(corpus)).methods.items()}


@pytest.mark.parametrize("protocol", [None, "sets"])
def test_every_way_to_hand_in_one_method_gives_the_same_scores(scans, tmp_path, recognizer, protocol):
    vectors = {path.relative_to(scans).as_posix(): recognizer.embed(read_scan(path)) for path in scans.glob("*/*.png")}
    np.savez(tmp_path / "a.npz", paths=[str(scans / key) for key in vectors], embeddings=list(vectors.values()))
    lines = [
        ";".join([str(n), key, *(str(x).replace(".", ",") for x in v)]) for n, (key, v) in enumerate(vectors.items())
    ]
    header = ";".join(["", "Path", *map(str, range(len(vectors["person0/take0.png"])))])
    (tmp_path / "b.csv").write_text("\r\n".join([header, *lines]), "utf-8-sig")
    pairs = [(p, g, vectors[p] @ vectors[g]) for p in vectors for g in vectors if "take0" in g]
    (tmp_path / "c.csv").write_text("probe,gallery,score\n" + "".join(f"{p},{g},{s}\n" for p, g, s in pairs), "utf-8")
    by_name = "".join(f"{p}\t{g.partition('/')[0]}\t{-s}\n" for p, g, s in pairs)
    (tmp_path / "d.tsv").write_text(f"probe\tgallery\tdistance\n{by_name}", "utf-8")

    files = {path.stem: path for path in sorted(tmp_path.iterdir())}
    methods = {"function": recognizer.embed, "recognizer": recognizer, "name": "pretrained"} | files
    report = compare(methods, scans, output=tmp_path / "out", protocol=protocol)
    found = matrices(tmp_path / "out", scans, protocol)
    assert list(found) == list(methods) and all(figures["rank_1"] == 1 for figures in report["results"].values())
    for group in [found] if protocol is None else [("function", "a", "b"), ("recognizer", "name"), ("c", "d")]:
        for name in group:
            assert found[name].shape == (4 if protocol else 8, 4)
            np.testing.assert_allclose(found[name], found[next(iter(group))], atol=1e-5)


def test_a_finished_run_is_compared_only_on_its_own_scans_and_protocol(scans, tmp_path, recognizer):
    compare({"one": recognizer, "two": THESIS}, scans, output=tmp_path / "run")
    moved = shutil.copytree(scans, tmp_path / "moved")
    run = tmp_path / "run"
    report = compare({"main": run, "picked": f"{run}#two", "all": f"{run}#*"}, moved, output=tmp_path / "out")
    before, after = matrices(run, scans), matrices(tmp_path / "out", scans)
    assert list(report["results"]) == ["main", "picked", "all: one", "all: two"] and len(report["differences"]) == 6
    np.testing.assert_equal([after["main"], after["picked"]], [before["one"], before["two"]])

    faces.save_frame(moved / "person0" / "take1.png", faces.shot(9))
    for method, options, cause in [
        (run, {"folder": scans, "protocol": "open_set"}, "no finished run on the same scans"),
        (run, {"folder": moved}, "no finished run on the same scans"),
        (f"{run}#three", {"folder": scans}, "choose from one, two"),
        (run, {"folder": scans, "output": run}, "would be lost"),
    ]:
        with pytest.raises(FacediError, match=cause):
            compare({"run": method}, **{"output": tmp_path / "out"} | options)
    compare({"run": run}, scans, protocol=str(run / "protocol.csv"), output=tmp_path / "out")


def test_a_scan_that_a_function_cannot_use_is_a_miss_and_its_bugs_are_not_hidden(scans, tmp_path, recognizer):
    def choosy(scan):
        if "person0" in scan.source and "take1" in scan.source:
            raise ScanError("too dark")
        return None if "person1" in scan.source and "take1" in scan.source else recognizer.embed(scan)

    report = compare({"choosy": choosy}, scans, output=tmp_path)
    assert report["results"]["choosy"]["rank_1"] == 0.75 and "too dark" in report["failed_scans"]["person0/take1.png"]
    with pytest.raises(ZeroDivisionError):
        compare({"broken": lambda scan: 1 / 0}, scans, output=tmp_path)
    with pytest.raises(FacediError, match="different lengths"):
        compare({"ragged": lambda scan: scan.points[:, 2]}, scans, output=tmp_path)
    with pytest.raises(FacediError, match="must return a vector"):
        compare({"face": recognizer.analyse}, scans, output=tmp_path)


@pytest.mark.parametrize(
    "content, cause",
    [
        ("person0/take0.png,1,2\n", "needs a header row"),
        ("path,a,b\ntake0.png,1,2\n", "matches 4 scans"),
        ("path,a,b\nperson0/take0.png,1,x\nperson1/take0.png,1,2\n", "line 2: .*not a plain number"),
        ("path,age,e0,e1\nperson0/take0.png,30,1,2\n", "a column age beside numbered ones"),
        ("path,a,b\nperson0/take0.png,1,2\nperson0/take0.png,2,1\n", "two different vectors"),
        ("probe,gallery,likeness\nperson0/take1.png,person0,1\n", "`score` column"),
        ("probe,gallery,score\nperson0/take1.png,person0,1\nperson1/take1.png,person1,1\n", "has no score for"),
    ],
)
def test_a_wrong_file_is_refused_with_its_cause(scans, tmp_path, content, cause):
    (path := tmp_path / "mine.csv").write_text(content, "utf-8")
    corpus = open_corpus("folder", scans)
    with pytest.raises(FacediError, match=f"mine.csv: .*{cause}"):
        handed_in.read_results(path, corpus, select(corpus))


def test_the_command_takes_every_model_that_it_is_given(scans, tmp_path):
    (tmp_path / "mine.py").write_text("def heights(scan):\n    return scan.depth[::8, ::8]\n", "utf-8")
    models = ["--model=pretrained", f"--model=old={THESIS}", "--model=mine.py:heights"]
    result = faces.facedi("compare", scans, *models, "--json", cwd=tmp_path)
    assert list(json.loads(result.stdout)["results"]) == ["pretrained", "old", "mine.py:heights"], result.stderr
    assert (tmp_path / "runs" / "compare" / "report.html").exists()


def test_the_example_of_a_function(scans, tmp_path, monkeypatch):
    results = run_example("own_vector.py", tmp_path, monkeypatch, scans)
    assert results["shipped"]["rank_1"] == 1 and results["mine"]["rank_1"] > 0.5


def run_example(name, folder, monkeypatch, *arguments):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(EXAMPLES / name))["report"]["results"]
