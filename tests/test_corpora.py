import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from facedi_tf import FacediError
from facedi_tf.corpora import open_corpus, select
from facedi_tf.evaluation.dataset_check import check
from tests import delivered, faces
from tests.delivered import write


def sizes(corpus):
    return {name: (len(select(corpus, name).gallery), len(select(corpus, name).probes)) for name in corpus.protocols}


def test_eurecom_protocols_on_a_full_listing(tmp_path):
    for person in range(1, 53):
        for session in ("s1", "s2"):
            for variation in delivered.EURECOM_VARIATIONS:
                write(
                    tmp_path / f"{person:04d}" / session / "3DObj" / f"depth_{person:04d}_{session}_{variation}.obj",
                    b"",
                )
    corpus = open_corpus("eurecom", tmp_path)
    assert corpus.is_published_set
    assert sizes(corpus) == {
        "all": (364, 364),
        "uncovered": (364, 208),
        "uncovered_3": (364, 156),
        "neutral": (364, 52),
        "ablation": (312, 312),
        "second_paper": (312, 104),
    }


def test_bosphorus_protocols_on_a_full_listing(tmp_path):
    counts = {"N_N": 299, "E_HAPPY": 453, "LFAU_12LW": 1549, "UFAU_43": 432, "CAU_A26A12lw": 169}
    counts |= {"YR_R45": 735, "PR_SU": 419, "CR_RD": 211, "O_EYE": 381, "IGN_INV": 18}
    for label, count in counts.items():
        for index in range(count):
            write(
                tmp_path / f"BosphorusDB_p{index % 105 // 30}" / f"bs{index % 105:03d}_{label}_{index // 105}.bnt", b""
            )
    corpus = open_corpus("bosphorus", tmp_path)
    assert corpus.is_published_set
    assert sizes(corpus) == {
        "n_vs_a": (105, 2797),
        "n_vs_n": (105, 194),
        "n_vs_nn": (105, 2603),
        "nr_vs_a": (1470, 2797),
    }


def test_frgc_protocols_on_a_full_listing(tmp_path):
    for index in range(4007):
        person, number = (index, 96) if index < 466 else (index % 410, 100 + index // 410)  # some have one scan
        write(
            tmp_path / ("Fall2003range" if number < 104 else "Spring2004range") / f"{person:05d}d{number}.abs.gz", b""
        )
    for index in range(943):
        write(tmp_path / "Spring2003range" / f"{index % 275:05d}d{index // 275:02d}.abs.gz", b"")
    write(tmp_path / "copy" / "Fall2003range" / "00001d96.abs", b"")
    corpus = open_corpus("frgc", tmp_path)
    assert corpus.is_published_set and sizes(corpus)["first_scan"] == (466, 3541)
    assert {record.path.name[5:] for record in select(corpus).gallery} == {"d96.abs.gz"}
    assert sum(sizes(corpus)["roc3"]) == 4007


@pytest.mark.parametrize("name", delivered.WRITERS)
def test_missing_or_zipped_datasets_say_what_is_expected(tmp_path, name):
    with pytest.raises(FacediError, match="nowhere: no such folder; expected .* Ask for it at http"):
        open_corpus(name, tmp_path / "nowhere")
    write(tmp_path / "download.zip", b"PK")
    with pytest.raises(FacediError, match="unpack download.zip first"):
        open_corpus(name, tmp_path)


@pytest.mark.parametrize(
    ("name", "scans", "noses", "flagged"),
    [("frgc", 8, 0, 0), ("bosphorus", 16, 14, 0), ("eurecom", 24, 15, 1), ("rap3df", 17, 0, 0)],
)
def test_check_dataset_on_delivered_layouts(tmp_path, name, scans, noses, flagged):
    delivered.WRITERS[name](tmp_path / "first")
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    findings = check(open_corpus(name, tmp_path))
    assert str(findings["facts"]["scans"]).split()[0] == str(scans)
    assert findings["facts"]["scans with a usable nose landmark"] == noses
    assert findings["facts"]["unreadable files"] == 0
    listed = [name for groups in findings["files"].values() for names in groups.values() for name in names]
    assert sorted(tmp_path / name for name in listed) == sorted(filter(Path.is_file, tmp_path.rglob("*")))
    assert len({problem.split(":")[0] for problem in findings["problems"] if "published" not in problem}) == flagged


def test_check_dataset_finds_wrong_guesses_and_cut_files(tmp_path):
    grid, other = delivered.planes(faces.shot()), delivered.planes(faces.shot(1))
    write(tmp_path / "bs000_N_N_0.bnt", delivered.bnt_bytes(grid / 10))
    write(tmp_path / "bs001_N_N_0.bnt", delivered.bnt_bytes(other * np.array([-1, -1, 1])[:, None, None]))
    write(tmp_path / "bs002_N_N_0.bnt", delivered.bnt_bytes(grid)[:999])
    centimetres, upside_down, cut = check(open_corpus("bosphorus", tmp_path))["problems"][2:]
    assert "other units or axes" in centimetres and "other units or axes" in upside_down
    assert "bs002_N_N_0.bnt: is cut short" in cut


def test_check_dataset_says_why_each_file_is_passed_over(tmp_path):
    folder = faces.folder_dataset(tmp_path / "faces", people=2, takes=3)
    for name in (".DS_Store", "person0/notes.doc", "more.zip", "person1/take1.png"):
        write(folder / name, b"?")
    (folder / "person2").symlink_to(folder / "person0")
    rows = ["person0/take0.png,", "person0/take1.png,unused", "person1/take0.png,", "person1/take1.png,"]
    write(folder / "scans.csv", "\n".join(["path,role", *rows]))
    assert check(open_corpus("folder", folder))["files"] == {
        "used": {
            "scans": ["person0/take0.png", "person1/take0.png"],
            "camera files": ["person0/camera.json", "person1/camera.json"],
            "the list of scans": ["scans.csv"],
        },
        "passed_over": {
            "hidden": [".DS_Store"],
            "an archive, to be unpacked": ["more.zip"],
            "not a scan, by its name": ["person0/notes.doc"],
            "its role is unused": ["person0/take1.png"],
            "not listed in scans.csv": ["person0/take2.png", "person1/take2.png"],
            "unreadable": ["person1/take1.png"],
            "a link to a folder that is listed already": ["person2"],
        },
    }


def test_a_folder_needs_no_list_and_may_be_wrapped(tmp_path):
    faces.folder_dataset(tmp_path / "unzipped" / "faces")
    write(tmp_path / "unzipped" / "faces" / "person0" / "._take0.png", b"resource fork")
    split = select(open_corpus("folder", tmp_path))
    assert [record.key for record in split.gallery] == [f"person{person}/take0.png" for person in range(4)]
    assert len(split.probes) == 4


def test_a_list_saved_by_a_spreadsheet(tmp_path):
    faces.folder_dataset(tmp_path, people=2)
    rows = ["\ufeffMy scans;;", "", "Path;Role;Nose X;Nose Y;Nose Z", "Person0\\take1.png; Gallery ;1,5;2;-755", ";;;;"]
    write(tmp_path / "scans.csv", "\r\n".join([*rows, "person0/take0.png", "person1/take0.png"]))
    records = open_corpus("folder", tmp_path).records
    assert [(record.subject, record.role, record.nose_tip) for record in records] == [
        ("person0", "probe", None),
        ("person0", "gallery", (1.5, 2, -755)),
        ("person1", "gallery", None),
    ]


def test_own_splits_and_open_sets(tmp_path):
    corpus = open_corpus("folder", faces.folder_dataset(tmp_path / "faces"))
    own = write(
        tmp_path / "split.csv",
        "path,role\nperson0/take1.png,gallery\nperson1/take1.png,gallery\nperson0/take0.png,probe",
    )
    assert [record.key for record in select(corpus, str(own)).probes] == ["person0/take0.png"]
    assert select(corpus, "open_set").people == ["person0", "person2"]
    with pytest.raises(FacediError, match="matches 4 scans"):
        select(corpus, str(write(own, "path,role\ntake0.png,gallery")))


def test_the_fingerprint_follows_the_camera_file(tmp_path):
    before = open_corpus("folder", faces.folder_dataset(tmp_path)).fingerprint()
    write(tmp_path / "person0" / "camera.json", "{}")
    assert open_corpus("folder", tmp_path).fingerprint() != before


def test_rap3df_as_distributed_equals_its_png_copy(data):
    original = open_corpus("rap3df", data / "rap3df" / "original")
    for part, probes in (("near", 105), ("far", 194)):
        copy, split = open_corpus("folder", data / "rap3df" / part), select(original, f"{part}_development")
        assert len(split.probes) == probes
        copies = {record.subject: record for record in select(copy).gallery}
        for record in split.gallery:
            assert np.array_equal(original.read(record).scan.depth, copy.read(copies[record.subject]).scan.depth)
    assert {record.subject for record in original.records if "JTOQCQJROW" in record.key} == {"9ZRBSP79OR"}


def test_a_scans_mark_outlasts_its_camera_file_and_tells_other_takes_apart(tmp_path):
    folder = faces.folder_dataset(tmp_path, people=2)
    shutil.copy(folder / "person0" / "take0.png", folder / "person1" / "again.png")
    (folder / "person1" / "camera.json").write_text(
        json.dumps({"fx": 420, "fy": 420, "ppx": 80, "ppy": 80, "width": 160, "height": 160}), "utf-8"
    )
    copies = [problem for problem in check(open_corpus("folder", folder))["problems"] if "same scan" in problem]
    assert len(copies) == 1 and copies[0].endswith("again.png: is the same scan as person0/take0.png")
