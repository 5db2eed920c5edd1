import os
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

from facedi_tf import Recognizer
from tests.faces import python

os.environ.setdefault("NO_GCE_CHECK", "true")
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def recognizer():
    return Recognizer.load()


@pytest.fixture(scope="session")
def data():
    """Real scans and ICT-FaceKit, which are not in the repository; docs/architecture.md gives the layout."""
    if not os.environ.get("FACEDI_TEST_DATA"):
        pytest.skip("FACEDI_TEST_DATA does not name a folder of real scans")
    return Path(os.environ["FACEDI_TEST_DATA"])


@pytest.fixture(scope="session")
def run_once(tmp_path_factory):
    """Runs a script that takes `--output_dir`, and gives that folder. Parallel test processes share the one run."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def run(name, *arguments):
        folder, done = base / name, base / f"{name}.done"
        with FileLock(base / f"{name}.lock"):
            if not done.exists():
                result = python(*arguments, f"--output_dir={folder}")
                assert result.returncode == 0, result.stderr
                done.touch()
        return folder

    return run


@pytest.fixture(scope="session")
def classifier(run_once):
    """The folder of a finished `train.py` run."""
    return run_once("classifier", "train.py", "--dataset=synthetic/tiny", "--epochs=2", "--fine_tune_epochs=25")


@pytest.fixture(scope="session")
def exported(run_once):
    """The shipped model, through `export.py`."""
    return run_once("exported", "export.py", "--quantize=float32,dynamic")
