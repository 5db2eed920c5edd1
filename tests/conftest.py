import os
from pathlib import Path

import pytest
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
def classifier(tmp_path_factory):
    """The folder of a finished `train.py` run."""
    folder = tmp_path_factory.mktemp("classifier")
    result = python(
        "train.py", "--dataset=synthetic/tiny", "--epochs=2", "--fine_tune_epochs=25", f"--output_dir={folder}"
    )
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """The shipped model, through `export.py`."""
    folder = tmp_path_factory.mktemp("exported")
    result = python("export.py", f"--output_dir={folder}", "--quantize=float32,int8")
    assert result.returncode == 0, result.stderr
    return folder
