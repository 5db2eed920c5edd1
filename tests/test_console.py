"""Exit 1 means "no match" and nothing else, whatever goes wrong around a command."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests import faces
from tests.faces import ROOT, facedi, python

posix = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and C library")
MAIN = "from facedi_tf.cli.main import main; main()"


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    return faces.save_frame(tmp_path_factory.mktemp("console") / "door.png", faces.shot())


def doing(statement, **options):
    """A command whose work is one statement."""
    script = f"import os, sys\nfrom facedi_tf.cli import console\ndef work():\n {statement}\nconsole.run(work)"
    return python("-c", script, **options)


def in_shell(line, *arguments, prefix=()):
    command = [*prefix, "sh", "-c", line, "sh", sys.executable, "-c", MAIN, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, capture_output=True, encoding="utf-8")


def test_the_version_is_printed():
    result = facedi("--version")
    assert result.returncode == 0 and result.stdout.startswith("facedi 0.")


def test_a_second_model_is_not_dropped():
    result = facedi("embed", "a.ply", "--model", "one", "--model", "two")
    assert result.returncode == 2 and "given twice" in result.stderr


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("raise KeyError('lost')", "KeyError: 'lost'"),
        ("bytes(1 << 60)", "out of memory"),
        ("sys.exit(1)", "a library stopped"),
        ("raise ModuleNotFoundError(name='uvicorn')", "the service extra"),
    ],
)
def test_every_failure_exits_2_with_its_cause(statement, cause):
    result = doing(statement)
    assert result.returncode == 2 and cause in result.stderr and len(result.stderr.splitlines()) == 1


@posix
def test_a_native_crash_shows_its_cause_and_place():
    crash = doing("os.write(2, b'Check failed: size > 0\\n'); os.abort()")
    assert crash.returncode < 0 and "Check failed" in crash.stderr and "in work" in crash.stderr


def test_a_name_that_the_console_cannot_show(frame, tmp_path):
    for arguments in (("enroll", "Łukasz", frame), ("identify", frame)):
        result = facedi(*arguments, cwd=tmp_path, env={"PYTHONIOENCODING": "cp1252"})
        assert result.returncode == 0 and r"\u0141ukasz" in result.stdout


@posix
def test_closed_and_full_streams(frame):
    matched = in_shell('"$@" 2>&- <&-', "verify", frame, frame)
    assert matched.returncode == 0 and matched.stdout.startswith("match")
    assert in_shell('"$@" >&-', "verify", frame, frame).returncode == 0
    for redirection in ("2>&-", "2>/dev/full"):
        assert in_shell(f'"$@" {redirection}', "verify", frame, "missing.png").returncode == 2
    full = in_shell('"$@" >/dev/full', "verify", frame, frame)
    assert full.returncode == 2 and "No space left" in full.stderr


@posix
def test_a_batch_reports_each_folder_and_answers_the_rest(frame, tmp_path):
    # Root reads everything, unless it gives up the capabilities for that.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("needs setpriv to run as root")
    (empty := tmp_path / "empty").mkdir()
    scans = shutil.copytree(frame.parent, tmp_path / "scans")
    (locked := scans / "locked").mkdir(0)
    result = in_shell('"$@"', "embed", "--json", empty, locked / "a.ply", scans, prefix=prefix)
    locked.chmod(0o700)
    rows = {row["file"]: row.get("error") for row in map(json.loads, result.stdout.splitlines())}
    assert result.returncode == 2 and rows == {
        str(empty): "no scans in this folder",
        str(locked / "a.ply"): "Permission denied",
        str(locked): "Permission denied",
        str(scans / "door.png"): None,
    }
