import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from facedi_tf import Gallery, Recognizer
from tests import faces
from tests.faces import ROOT, facedi, python
from tests.galleries import FORMAT_1, another_model


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return faces.folder_dataset(tmp_path_factory.mktemp("people"), people=12, takes=3)


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_a_door(people, tmp_path):
    def run(*arguments):
        return facedi(*arguments, cwd=tmp_path)

    enrolled = run("enroll", "Ada", people / "person0")
    assert (enrolled.returncode, enrolled.stderr, enrolled.stdout.count("enrolled as Ada")) == (0, "", 3)
    assert records(run("list", "--json")) == [{"name": "Ada", "scans": 3}]
    assert run("identify", people / "person0" / "take1.png").returncode == 0
    stranger = run("identify", people / "person1" / "take0.png")
    assert stranger.returncode == 1 and "unknown" in stranger.stdout

    mixed = run("identify", "--json", "missing.ply", people / "person0" / "take0.png")
    assert mixed.returncode == 2 and mixed.stderr == "facedi: missing.ply: no such file\n"
    assert [row.get("name", row.get("error")) for row in records(mixed)] == ["no such file", "Ada"]
    assert run("remove", "Ada").returncode == 0 and run("list").stdout == ""


def test_several_files_as_one_person(people, tmp_path):
    def run(*arguments):
        return facedi(*arguments, cwd=tmp_path)

    turned = faces.save_frame(tmp_path / "turned" / "left.png", faces.shot(0, 5, yaw=45))
    alone = run("enroll", "Ada", turned, "missing.ply")
    assert alone.returncode == 2 and "turned too far" in alone.stderr and "no such file" in alone.stderr
    enrolled = run("enroll", "Ada", turned, people / "person0" / "take0.png", "--keep-scans")
    assert (enrolled.returncode, enrolled.stdout.count("enrolled as Ada")) == (0, 2) and "3D crop" in enrolled.stdout
    (answer,) = records(run("identify", "--one-person", "--json", people / "person0"))
    assert (answer["name"], answer["frames"]) == ("Ada", 3)
    (refusal,) = records(run("identify", "--one-person", "--json", people / "person0", people / "person1"))
    assert refusal["code"] == "several_people"
    assert records(run("enroll", "--json", "Ada", people / "person1"))[0]["code"] == "mismatch"
    twice = run("enroll", "Eve", people / "person0")
    assert twice.returncode == 2 and "already enrolled as 'Ada'" in twice.stderr
    assert run("verify", "--name", "Ada", people / "person0").returncode == 0
    assert run("verify", "--name", "Ada", people / "person1").returncode == 1
    assert run("verify", people / "person0", turned).returncode == 0


def test_looking_after_an_old_gallery(people, tmp_path):
    def run(*arguments):
        result = facedi(*arguments, cwd=tmp_path)
        assert (result.returncode, result.stderr) == (0, "")
        return result

    for name in ("people.db", "old.db"):
        shutil.copy(FORMAT_1 / "people.db", tmp_path / name)
    listing = run("list").stdout
    assert "Adapted to its people's mean" in listing and "0.5% of strangers" in listing and "first model" in listing
    run("rename", "synthetic 0", "person0")
    run("remove", "--scan", records(run("list", "synthetic 1", "--json"))[0]["id"])
    (merged,) = records(run("merge", "old.db", "--json"))
    assert (merged["people"], merged["stored"], merged["left_out"]) == (0, 0, 1)  # the copy undoes neither
    run("threshold", "--false-match-rate", "0.0001")
    (status,) = records(run("list", "--status", "--json"))
    assert (status["people"], status["stranger_rate"]) == (1, 0.0005)
    assert (tmp_path / "old.db").read_bytes() == (FORMAT_1 / "people.db").read_bytes()


def test_upgrade_and_an_empty_file(people, tmp_path):
    (tmp_path / "people.db").touch()
    empty = facedi("identify", people / "person0", cwd=tmp_path)
    assert empty.returncode == 2 and "is empty" in empty.stderr and not (tmp_path / "people.db").stat().st_size
    with Gallery.open(tmp_path / "people.db", another_model(Recognizer.load())) as gallery:
        gallery.enroll("person0", faces.scan())
    assert facedi("upgrade", people, cwd=tmp_path).stdout == "upgraded 1 person, with 3 scans\n"


def test_embed_verify_and_inspect(people, tmp_path):
    first, second, other = (people / name for name in ("person0/take0.png", "person0/take1.png", "person1/take0.png"))
    embeddings = [row["embedding"] for row in records(facedi("embed", "--json", first, second))]
    assert records(facedi("verify", "--json", first, second))[0]["score"] == pytest.approx(
        np.dot(*embeddings), abs=1e-5
    )
    assert facedi("verify", first, other).returncode == 1
    assert facedi("inspect", first, cwd=tmp_path).returncode == 0
    assert np.array(Image.open(tmp_path / "take0.png.inspect.jpg")).std() > 20


def test_evaluate_calibrates_a_copy(people, tmp_path):
    report, check = records(facedi("evaluate", people, "--calibrate", "0.01", "--output", tmp_path, "--json"))
    assert report["results"]["compact"]["rank_1"] > 0.9 and report["data"]["probes"] == 24
    assert (
        Recognizer.load(tmp_path).calibration.threshold == check["threshold"] != Recognizer.load().calibration.threshold
    )


def test_recognition_imports_no_tensorflow(people):
    script = "import sys, facedi_tf as f; f.Recognizer.load().embed(f.read_scan(sys.argv[1])); print(*sys.modules)"
    modules = python("-c", script, people / "person0" / "take0.png").stdout.split()
    assert "ai_edge_litert" in modules and not {"tensorflow", "keras", "numba", "scipy.optimize"} & set(modules)


def test_the_edge_example_needs_only_the_model_file(people, tmp_path, recognizer):
    np.save(tmp_path / "depth.npy", faces.shot().depth)
    model = recognizer.bundle.folder / "model.tflite"
    result = python(ROOT / "examples" / "edge.py", model, tmp_path / "depth.npy", *faces.shot().camera.intrinsics)
    assert np.dot(json.loads(result.stdout), recognizer.embed(faces.scan())) > 0.9999


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train.py --mode=clasification", "classification|feature_extraction"),
        ("train.py --epoch=3", "Did you mean: epochs"),
        ("train.py --dataset=folder --manual_dir=docs/nowhere", "no such folder"),
        ("train.py --dataset=folder --manual_dir=.ci", "no scans there"),
        ("train.py --manual_dir=docs", "needs a --dataset"),
        ("train.py --descriptors=lbp", "--descriptors must be one of"),
        ("export.py --model_dir=docs", "not a model bundle"),
        ("export.py --quantize=int4", "--quantize takes"),
        ("facedi identify --gallery nowhere.db a.ply", "no such gallery"),
        ("facedi verify a.ply", "takes two scans"),
    ],
)
def test_mistakes_get_one_line(command, cause):
    program, *arguments = command.split()
    result = facedi(*arguments) if program == "facedi" else python(program, *arguments)
    assert result.returncode == 2 and cause in result.stderr and len(result.stderr.splitlines()) == 1


@pytest.mark.parametrize(("options", "cause"), [("size=16k", "No space left"), ("ro", "Read-only")])
@pytest.mark.parametrize("command", ["train.py --dataset=synthetic/tiny", "export.py --dataset=synthetic/tiny"])
def test_an_unwritable_output_folder_is_named(tmp_path, command, options, cause):
    mounted = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs -o {options} tmpfs "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"]).returncode:
        pytest.skip("needs mount namespaces")
    arguments = [*mounted, sys.executable, *command.split(), f"--output_dir={tmp_path / 'out'}"]
    result = subprocess.run(arguments, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 2 and "Traceback" not in result.stderr
    assert f"facedi: {tmp_path}" in result.stderr and cause in result.stderr
