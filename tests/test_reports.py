"""What a report's folder holds."""

import csv
import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from facedi_tf.corpora import Corpus, Record, Split
from facedi_tf.evaluation.report import Results, as_lines, charts, write_report
from facedi_tf.evaluation.scores import Scores
from tests import faces

HOSTILE = ["=SUM(1) & 50% $x_1^2$ #{~}\\ <script>|é", "[a]*", "_b"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Four people with two probes each. The first method takes person 1's smile for person 2."""
    folder = tmp_path_factory.mktemp("report")

    def record(person, take, variation):
        path = faces.save_frame(folder / "scans" / str(person) / f"{take}.png", faces.shot(person, take))
        return Record(f"{person}/{take}%é.png", f"<b>{person}", str(person % 2), variation, path=path)

    gallery = [record(person, 0, "front") for person in range(4)]
    probes = [record(person, take, name) for person in range(4) for take, name in ((1, "smile"), (2, "-frown"))]
    subjects = [np.array([each.subject for each in side]) for side in (probes, gallery)]
    perfect = np.repeat(np.eye(4), 2, 0) + np.random.default_rng(0).uniform(0, 0.1, (8, 4))
    first = perfect.copy()
    first[2, 2], first[7] = 2, -np.inf
    methods = {name: Scores(matrix, *subjects) for name, matrix in zip(HOSTILE, (first, perfect, perfect), strict=True)}
    results = Results(methods, {probes[7].key: "<img src=x>"}, {"a": [{"loss": 2.0}, {"loss": 1.0}]})
    results.angles = {probe.key: 40 if probe.variation == "smile" else 5 for probe in probes[:7]}
    corpus = Corpus("folder", "<script>x</script>", gallery + probes, {}, synthetic=True)
    report = write_report(folder, corpus, Split("p", "d", gallery, probes), results)
    return folder, report, methods[HOSTILE[0]]


def rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def test_the_page_keeps_text_as_text_links_to_what_exists_and_shows_no_face(written):
    folder, report, _ = written
    page = (folder / "report.html").read_text("utf-8")
    assert not re.search("<script|<img|<b>1|base64", page) and "This data is synthetic" in page
    links = re.findall(r'<a href="([^"]+)"', page)
    assert "failures.html" in links and all((folder / link).exists() for link in links)
    assert json.loads((folder / "report.json").read_bytes()) == report
    figures = sorted((folder / "figures").iterdir())
    assert [path.stem for path in figures] == ["cmc", "det", "distributions", "learning", "roc"]
    assert all(path.read_bytes().startswith(b"%PDF") and b"Type3" not in path.read_bytes() for path in figures)
    assert page.count(">_b</text>") == 4  # in three legends, and over its histogram
    assert page.rstrip().removesuffix("</html>").rstrip().endswith("}</pre>") and "@misc{facedi," in page
    assert "100.0 (100 to 100)" not in "".join(as_lines(report))


def test_each_miss_stands_beside_its_own_person_and_the_one_it_was_taken_for(written):
    folder, *_ = written
    taken, failed = rows(folder / "misses.csv")
    assert [taken[name] for name in ("probe", "person", "rank", "taken for")] == ["1/1%é.png", "<b>1", "2", "<b>2"]
    assert (failed["probe"], failed["rank"]) == ("3/2%é.png", "")
    page = (folder / "failures.html").read_text("utf-8")
    assert "Taken for &lt;b&gt;2" in page and "&lt;img src=x&gt;" in page and "<img" not in page
    assert len(set(re.findall("base64,([^)]+)", page))) == 5
    assert (folder / "failures.html").stat().st_mode & 0o077 == 0


def test_results_by_pose_variation_and_session(written):
    conditions = written[1]["conditions"]
    right = {kind: {name: g["right"][HOSTILE[0]] for name, g in groups.items()} for kind, groups in conditions.items()}
    assert right == {
        "pose": {"under 15°": 3, "30 to 50°": 3, "no face found": 0},
        "variation": {"-frown": 3, "smile": 3},
        "session": {"0": 4, "1": 2},
    }


def test_score_files_keep_two_columns_and_say_whose_each_line_is(written):
    folder, _, scores = written
    (path,) = (folder / "scores").glob("SUM*.scores")
    labels, values = np.loadtxt(path).T
    np.testing.assert_allclose(values[labels == 1], np.where(scores.genuine > -np.inf, scores.genuine, np.nan))
    np.testing.assert_allclose(values[labels == -1], scores.impostor)
    assert '-1 2 # "1/1%\\u00e9.png" "<b>2" "2/0%\\u00e9.png"' in path.read_text("ascii").splitlines()


def test_spreadsheets_get_numbers_and_no_formulas(written):
    first, *_ = rows(written[0] / "tables" / "results.csv")
    assert first["Method"] == f"'{HOSTILE[0]}"
    assert float(first["Rank-1 low"]) < float(first["Rank-1"]) == 75 < float(first["Rank-1 high"])
    assert rows(written[0] / "tables" / "differences.csv")[0]["Rank-1"] == "-25.0"
    assert "'-frown (4)" in rows(written[0] / "tables" / "by_variation.csv")[0]


def test_latex_is_escaped(written):
    table = (written[0] / "tables" / "results.tex").read_text("utf-8")
    assert r"\& 50\% \$x\_1\textasciicircum{}2\$ \#\{\textasciitilde{}\}\textbackslash{}" in table and "{[}a]" in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_latex_compiles(written, tmp_path):
    tables = "\n\n".join(path.read_text("utf-8") for path in sorted((written[0] / "tables").glob("*.tex")))
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\begin{{document}}{tables}\end{{document}}", "utf-8"
    )
    result = subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, capture_output=True, input=b"")
    assert result.returncode == 0, result.stdout[-2000:]


def test_with_19_long_names_no_text_is_clipped_and_no_legend_covers_a_plot(written, monkeypatch):
    drawn = []
    monkeypatch.setattr(charts, "_chart", lambda name, title, draw: drawn.append(draw))
    names = [f"depth + 3dlbp + sigmoid (before fine-tuning) {number}" for number in range(19)]
    list(charts.charts_of(Results(dict.fromkeys(names, written[2]), thresholds=dict.fromkeys(names, 0.5))))
    with charts.matplotlib.rc_context(charts._STYLE):
        for figure in (drawn[0](), drawn[3]()):
            figure.draw_without_rendering()
            for axes in figure.axes:
                legend = axes.get_legend().get_window_extent()
                assert len({(line.get_color(), line.get_marker()) for line in axes.lines}) <= 8
                assert not legend.overlaps(axes.bbox) and not legend.overlaps(axes.title.get_window_extent())
                for box in (legend, axes.title.get_window_extent()):
                    assert all(figure.bbox.padded(1).contains(*corner) for corner in box.corners())
