"""Nothing connects anywhere unasked. strace sees native code too, in a namespace that has no network."""

import shutil
import subprocess
import sys

import pytest

from tests import faces


@pytest.mark.parametrize("job", ["train", "export", "recognise"])
def test_no_connection_is_attempted(job, classifier, tmp_path):
    watch = [
        "unshare",
        "--net",
        "--map-root-user",
        "strace",
        "-f",
        "--seccomp-bpf",
        "-e",
        "trace=connect,sendto,sendmmsg",
    ]
    if not shutil.which("strace") or subprocess.run([*watch, "true"], capture_output=True).returncode:
        pytest.skip("needs strace and network namespaces")
    frame = faces.save_frame(tmp_path / "door.png", faces.shot())
    brief = "--dataset=synthetic/tiny --descriptors=depth --epochs=1 --fine_tune_epochs=1".split()
    command = {
        "train": [faces.ROOT / "train.py", *brief],
        "export": [faces.ROOT / "export.py", f"--model_dir={classifier}", "--quantize=int8"],
        "recognise": ["-c", "from facedi_tf.cli.main import main; main()", "enroll", "Ada", frame],
    }[job]
    result = subprocess.run(
        [*watch, "-o", "calls", sys.executable, *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert "AF_INET" not in (tmp_path / "calls").read_text()
