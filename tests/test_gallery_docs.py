"""The commands of docs/galleries.md, in their order."""

import re
import shlex

from facedi_tf import Gallery
from tests.faces import ROOT, facedi, save_frame, scan, shot


def test_the_commands_run(tmp_path):
    save_frame(tmp_path / "ada" / "front.png", shot(0))
    with Gallery.open(tmp_path / "other.db") as other:
        other.enroll("Grace", scan(1))
    block = re.search(r"```sh\n(.*?)```", (ROOT / "docs" / "galleries.md").read_text("utf-8"), re.DOTALL)[1]
    for line in block.splitlines():
        result = facedi(*shlex.split(line)[1:], cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, ""), line
    with Gallery.open(tmp_path / "people.db") as gallery:
        assert gallery.names() == ["Grace"] and gallery.status().false_match_rate == 0.0001
