"""Tables as spreadsheets and people save them."""

import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facedi_tf import Camera, ScanError
from facedi_tf.scans import read_camera_bytes
from facedi_tf.scans.tables import read_table
from tests.delivered import write

CAMERA = Camera(1280, 720, 1500.5, 1505.25, 641.5, 359.25)
FIELDS = {"Width": 1280, "Height": 720, "fx (px)": 1500.5, "fy (px)": 1505.25, "cx": 641.5, "cy": 359.25}
MATRIX = [[1500.5, 0, 641.5], [0, 1505.25, 359.25], [0, 0, 1]]
CAMERA_TABLES = [
    [list(FIELDS), list(FIELDS.values())],
    [["name", "value"], *map(list, FIELDS.items())],
    [[value, name] for name, value in FIELDS.items()],
    [[index, name, value] for index, (name, value) in enumerate(FIELDS.items())],
    MATRIX,
    [["", 0, 1, 2], *([index, *row] for index, row in enumerate(MATRIX))],
]


@st.composite
def spreadsheets(draw):
    """A function that saves rows as one spreadsheet would."""
    separator, newline = draw(st.sampled_from(",;\t")), draw(st.sampled_from(["\n", "\r\n", "\r"]))
    spelling = draw(st.sampled_from(["{}", "{:,}"]))
    marks = str.maketrans(",.", draw(st.sampled_from([",.", ".,", "\N{NO-BREAK SPACE},"])))
    title = draw(st.sampled_from(["", "\ufeff", f"sep={separator}\n", "My export, second try\n\n", "# by hand\n"]))
    quoting, padding = draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])), draw(st.sampled_from([[], [""]]))

    def save(rows):
        rows = [[c if isinstance(c, str) else spelling.format(c).translate(marks) for c in r] + padding for r in rows]
        writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=newline, quoting=quoting)
        writer.writerows([rows[0], [], *rows[1:], [""] * len(rows[0])])
        return (title + text.getvalue()).encode()

    return save


@given(spreadsheets(), st.permutations(range(3)))
def test_a_table_reads_the_same_however_it_was_saved(tmp_path_factory, save, order):
    names, scores = ["a, b.png", 'the "c".png', "Zoë;.png"], [-0.25, 1234.5, 7]
    rows = [
        ["First", "Fold", "Score (cosine)"],
        ["-"] * 3,
        *zip(names, [1, 2, 3], scores, strict=True),
        ["Total", 6, 9],
    ]
    path = write(tmp_path_factory.getbasetemp() / "pairs.csv", save([[row[i] for i in order] for row in rows]))
    table = read_table(path, {"probe"}, {"first", "score"})
    assert table["first"] == names and table.numbers("score").tolist() == scores
    assert [row["fold"] for row in table.rows()] == list("123")


@pytest.mark.parametrize("rows", CAMERA_TABLES)
@given(spreadsheets())
def test_a_camera_reads_the_same_however_it_was_saved(rows, save):
    assert read_camera_bytes(save(rows), "camera.csv", (1280, 720)) == CAMERA


def test_cells_without_a_value_are_nan(tmp_path):
    table = read_table(write(tmp_path / "a.csv", "path,score\na,\nb,n/a\nc\nd,\N{MINUS SIGN}2\n"), {"path"})
    np.testing.assert_array_equal(table.numbers("score"), [np.nan, np.nan, np.nan, -2])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Title\n\npath,score\na,1\n\nb,#DIV/0!\n", "line 6: its score of '#DIV/0!'"),
        ("path,score\na,1,5\n", "line 2: has more cells"),
        ('path,score\na,987\nb,"1,234"\n', "decimals or thousands"),
        ("path;score\na;1,5\nb;2.5\nc;2.500\n", "decimals or thousands"),
        ("path,Score,score\n", "two columns named score"),
        ("a,b\n1,2\n", "names path and score"),
        ("path,score\nZoë,1\n".encode("utf-16"), "UTF-8"),
        ("", "is empty"),
    ],
)
def test_a_doubtful_table_is_refused(tmp_path, content, cause):
    with pytest.raises(ScanError, match=f"a.csv: .*{cause}"):
        read_table(write(tmp_path / "a.csv", content), {"path", "score"}).numbers("score")


def test_both_decimal_marks_may_stand_in_a_column_if_no_cell_is_in_doubt(tmp_path):
    (path := tmp_path / "scores.csv").write_text("path;score\na;0,1129\nb;1.2e-05\nc;3\n", "utf-8")
    assert read_table(path, {"score"}).numbers("score").tolist() == [0.1129, 1.2e-05, 3]
