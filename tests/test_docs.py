"""The manual's commands. Quick ones are run, and the flags of long ones are checked."""

import re
import shlex

import pytest

from facedi_tf.cli import export, main, train
from tests import faces, scan_files
from tests.faces import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")), ROOT / "facedi_tf/bundles/pretrained/MODEL_CARD.md"]
TESTED_ELSEWHERE = ("workbench.md",)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = [part for block in blocks(page, "sh") for line in block.splitlines() for part in line.split("&&")]
    return [shlex.split(line.replace(".venv/bin/", ""), comments=True) for line in lines if line]


@pytest.fixture
def desk(tmp_path):
    """The files that the examples name."""
    faces.save_frame(tmp_path / "door.png", faces.shot(0, 1))
    faces.save_frame(tmp_path / "ada" / "front.png", faces.shot(0, 2))
    (tmp_path / "head.ply").write_bytes(scan_files.ply_binary(faces.shot(0, 3).points))
    faces.folder_dataset(tmp_path / "scans", people=12, takes=3)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_flags_and_links_exist(page):
    for words in commands(page):
        if words[0] == "facedi":
            assert main._parser().parse_args(words[1:]).handler
        for name, program in (("train.py", train), ("export.py", export)):
            if words[:2] == ["python", name]:
                program.FLAGS.unparse_flags()
                assert program.FLAGS(words[1:]) == [name]
                assert program is export or train._config()
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_recognition_commands_run(desk):
    for _, *arguments in commands(ROOT / "docs" / "recognition.md"):
        result = faces.facedi(*arguments, cwd=desk)
        assert (result.returncode, result.stderr) == (0, ""), arguments


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page.name not in TESTED_ELSEWHERE],
    ids=lambda page: page.name,
)
def test_the_python_examples_run(page, desk):
    for block in blocks(page, "python"):
        result = faces.python("-c", block, cwd=desk)
        assert result.returncode == 0, result.stderr
        assert "print" not in block or "Ada" in result.stdout
