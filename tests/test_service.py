"""`facedi serve`, through a real HTTP client on loopback."""

import io
import itertools
import json
import shutil
import socket
import stat
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedi_tf import Gallery, Scan
from facedi_tf.cli import main
from tests import faces, malformed, recordings, scan_files
from tests.service import client_of, refusal, serving

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
pytest.importorskip("numba")
from facedi_tf.synthesis.walkups import CAMERA  # noqa: E402
from tests import walks  # noqa: E402


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "temp").mkdir()
    with serving(folder, "--max-upload=4", "--keep-scans", env={"TMPDIR": str(folder / "temp")}) as running:
        running.folder = folder
        yield running
    assert running.errors == ""


@pytest.fixture
def client(service):
    with client_of(service) as opened:
        yield opened
        for person in opened.get("/people").json():
            opened.delete("/people", params={"name": person["name"]})


def png(depth):
    Image.fromarray(np.rint(depth).astype(np.uint16)).save(content := io.BytesIO(), "png")
    return content.getvalue()


def upload(*shots, field="scan"):
    camera = ("camera", ("camera.json", json.dumps(asdict(shots[0].camera))))
    return [(field, (f"{index}.png", png(shot.depth))) for index, shot in enumerate(shots)] + [camera]


@pytest.mark.parametrize("name", ["Ada", "../a/b?c#d", "<b>Zoë & 李</b>"])
def test_a_person_is_enrolled_identified_listed_and_removed(name, client):
    enrolled = client.post("/people", data={"name": name}, files=upload(faces.shot(0, 0), faces.shot(0, 1)))
    assert (enrolled.status_code, enrolled.json()["name"]) == (201, name)
    assert client.post("/identify", files=upload(faces.shot(0, 2))).json()["name"] == name
    assert client.post("/identify", files=upload(faces.shot(1, 2))).json()["name"] is None
    assert client.get("/people").json() == [{"name": name, "scans": enrolled.json()["stored"]}]
    assert client.delete("/people", params={"name": name}).json() == {"removed": name}
    assert refusal(client.delete("/people", params={"name": name})) == (404, "not_enrolled")
    assert client.post("/identify", files=upload(faces.shot(0, 2))).json()["name"] is None


def test_verifying_gives_the_librarys_answer(client, recognizer):
    for person in (0, 1):
        files = upload(faces.shot(0, 0))[:1] + upload(faces.shot(person, 1), field="other")
        answer = client.post("/verify", files=files).json()
        sent = (Scan.from_depth(np.rint(each.depth), each.camera) for each in (faces.shot(0, 0), faces.shot(person, 1)))
        assert answer == pytest.approx(asdict(recognizer.verify(*sent)), abs=1e-6)
        assert answer["match"] is (person == 0)


def test_a_claimed_name_is_verified_from_scans_or_an_embedding(client, recognizer):
    client.post("/people", data={"name": "Ada"}, files=upload(faces.shot(0, 0)))
    for person in (0, 1):
        vector = json.dumps(recognizer.embed(faces.scan(person, 1)).tolist())
        probe = {"embedding": vector, "fingerprint": recognizer.bundle.fingerprint}
        by_scan = client.post("/verify", data={"name": "Ada"}, files=upload(faces.shot(person, 1))).json()
        by_embedding = client.post("/verify", data={"name": "Ada"} | probe).json()
        assert by_scan["match"] is by_embedding["match"] is (person == 0)
        assert client.post("/identify", data=probe).json()["name"] == ("Ada" if person == 0 else None)
    assert refusal(client.post("/verify", data={"name": "Ben"} | probe)) == (404, "not_enrolled")
    assert refusal(client.post("/verify", data=probe)) == (422, "bad_request")
    assert refusal(client.post("/identify", data=probe | {"fingerprint": "0" * 64})) == (422, "other_model")
    for bad in ({"embedding": "[1, 2]"}, {"embedding": "[NaN]"}, {"embedding": "1 2"}, {"fingerprint": ""}):
        assert client.post("/identify", data=probe | bad).status_code in (400, 422), bad


def test_an_enrolment_lists_the_frames_that_it_refused(service, client):
    wall = ("scan", ("wall.png", png(np.full_like(faces.shot().depth, 900))))
    enrolled = client.post("/people", data={"name": "Ada"}, files=[wall, *upload(faces.shot())]).json()
    assert enrolled["stored"] == 1
    assert [(each["file"], each["code"]) for each in enrolled["refused"]] == [("wall.png", "no_face")]
    failed = client.post("/people", data={"name": "Ben"}, files=[wall, *upload(faces.shot(1, yaw=44))]).json()
    assert {each["file"]: each["code"] for each in failed["refused"]} == {"wall.png": "no_face", "0.png": "turned"}

    again = client.post("/people", data={"name": "Ben"}, files=upload(faces.shot(0, 1)))
    assert refusal(again) == (409, "already_enrolled") and again.json()["already_enrolled_as"] == "Ada"
    assert client.post("/people", data={"name": "Ben", "force": True}, files=upload(faces.shot(0, 1))).is_success
    with Gallery.open(service.folder / "people.db") as gallery:
        assert gallery.status().keeps_scans


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_requests_work(service, client, tmp_path):
    faces.save_frame(tmp_path / "door.png", faces.shot(0, 1))
    faces.save_frame(tmp_path / "ada" / "front.png", faces.shot(0, 2))
    (tmp_path / "head.ply").write_bytes(scan_files.ply_binary(faces.shot(0, 3).points))
    shutil.copy(service.folder / "people.db.token", tmp_path)
    script = (faces.ROOT / "docs" / "service.md").read_text(encoding="utf-8").split("```shell")[1].split("```")[0]
    script = script.replace("http://127.0.0.1:8420", service.address).replace("curl", "curl -sf --noproxy '*' -w '\\n'")
    output = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, check=True).stdout
    enrolled, found, claimed, verified, listed, removed = map(json.loads, output.splitlines())
    assert enrolled["name"] == found["name"] == listed[0]["name"] == removed["removed"] == "Ada"
    assert claimed["match"] and verified["match"]


def test_the_systemd_units_command_is_valid():
    unit = (faces.ROOT / "examples" / "facedi.service").read_text(encoding="utf-8")
    arguments = main._parser().parse_args(unit.split("bin/facedi ")[1].splitlines()[0].split())
    assert (arguments.source, arguments.host) == ("realsense", "127.0.0.1")


def test_the_camera_may_be_text(client):
    scan, (_, (_, camera)) = upload(faces.shot())
    assert client.post("/identify", files=[scan], data={"camera": camera}).status_code == 200
    assert "intrinsics" in client.post("/identify", files=[scan]).json()["error"]


def test_the_owners_token_is_private_and_the_health_check_is_not(service):
    assert stat.S_IMODE((service.folder / "people.db.token").stat().st_mode) == 0o600
    assert httpx.get(f"{service.address}/health", trust_env=False).json()["status"] == "ok"


def test_other_sites_are_refused(service, client):
    for headers in ({"Origin": "https://example.com"}, {"Origin": "null"}, {"Host": "example.com"}):
        response = client.get("/people", headers=headers)
        assert refusal(response) == (403, "other_site") and "access-control-allow-origin" not in response.headers
    assert client.get("/people", headers={"Origin": service.address}).status_code == 200


def test_a_huge_upload_is_refused_before_it_is_read(service, client):
    assert refusal(client.post("/identify", files={"scan": ("a.ply", bytes(5 << 20))})) == (413, "too_large")
    start = b'--b\r\nContent-Disposition: form-data; name="scan"; filename="a.ply"\r\n\r\n'
    chunked = {
        "content": iter([start, *[bytes(1 << 20)] * 5]),
        "headers": {"Content-Type": "multipart/form-data; boundary=b"},
    }
    assert refusal(client.post("/identify", **chunked)) == (413, "too_large")
    with socket.create_connection(("127.0.0.1", httpx.URL(service.address).port), timeout=10) as connection:
        headers = f"Host: localhost\r\nAuthorization: Bearer {service.token}\r\nContent-Length: {10**12}"
        connection.sendall(f"POST /identify HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"

    large, huge = (("scan", ("a.png", png(np.full((rows, rows * 4 // 3), 900)))) for rows in (1536, 1800))
    camera = {"camera": json.dumps(asdict(CAMERA))}  # they are small until they are unpacked
    assert refusal(client.post("/identify", files=[large] * 7, data=camera)) == (413, "too_large")
    assert "limit" in client.post("/identify", files=[huge], data=camera).json()["error"]


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of the bytes written")
def test_an_upload_is_never_written(service, client):
    def written():
        return int(Path(f"/proc/{service.process.pid}/io").read_text(encoding="ascii").split()[3])

    np.save(cloud := io.BytesIO(), np.tile(faces.shot().points, (30, 1))[:250_000])
    before = written()
    assert client.post("/identify", files={"scan": ("a.npy", cloud.getvalue())}).status_code == 200
    assert written() - before < 1 << 20 and list((service.folder / "temp").iterdir()) == []


def test_bad_requests_say_what_is_wrong(client):
    (_, (_, good)), camera = upload(faces.shot())
    damaged = client.post("/identify", files=[("scan", ("door.png", good[:900])), camera])
    assert refusal(damaged) == (400, "unreadable") and damaged.json()["file"] == "door.png"
    wall = ("scan", ("wall.png", png(np.full_like(faces.shot().depth, 900))))
    assert refusal(client.post("/identify", files=[wall, camera])) == (422, "no_face")
    assert refusal(client.post("/identify", json={"scan": "door.png"})) == (422, "bad_request")
    assert refusal(client.post("/people", data={"name": "a\nb"}, files=upload(faces.shot()))) == (422, "bad_name")
    assert refusal(client.post("/people", data={"name": "A"}, files=upload(faces.shot(yaw=44)))) == (422, "turned")
    client.post("/people", data={"name": "Ada"}, files=upload(faces.shot(0)))
    assert refusal(client.post("/people", data={"name": "Ada"}, files=upload(faces.shot(1)))) == (409, "mismatch")
    for name, content in itertools.islice(malformed.damaged_files(), 40):
        assert client.post("/identify", files=[("scan", (name, content)), camera]).status_code in (400, 422), name


def test_clients_at_once_get_their_own_answers(service, client):
    uploads = [[upload(faces.shot(person, take)) for take in range(2)] for person in range(4)]

    def come_and_go(person):
        name, (first, second) = f"person {person}", uploads[person]
        with client_of(service) as own:
            for _ in range(3):
                assert own.post("/people", data={"name": name}, files=first).status_code == 201
                assert own.post("/identify", files=second).json()["name"] == name
                assert own.delete("/people", params={"name": name}).status_code == 200
                assert own.post("/identify", files=second).json()["name"] is None

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(come_and_go, range(4)))


def test_it_will_not_start_unsafely_or_without_its_source(service, tmp_path):
    taken = f"--port={httpx.URL(service.address).port}"
    for arguments, token, cause in (
        ([], "", "a token needs"),
        ([taken], "x" * 16, "cannot listen"),
        (["walk/", "--port=0"], "x" * 16, "no such file"),
    ):
        result = faces.facedi("serve", *arguments, cwd=tmp_path, env={"FACEDI_TOKEN": token}, timeout=60)
        assert result.returncode == 2 and cause in result.stderr


def test_visits_are_printed_streamed_and_kept_over_a_restart(tmp_path):
    with Gallery.open(tmp_path / "people.db") as gallery:
        gallery.enroll("Ada", faces.scan(0))
    scenes = walks.still(0) + walks.empty() + walks.still(1) + walks.empty()
    video = recordings.npy(tmp_path, [frame.depth.astype(np.uint16) for frame in scenes], CAMERA)
    with serving(tmp_path, video, "--repeat", "--json", "--door=north") as service, client_of(service) as client:
        with client.stream("GET", "/visits/stream", headers={"Last-Event-ID": "0"}) as stream:
            events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
            visits = list(itertools.islice(events, 3))
            assert stream.headers["X-Accel-Buffering"] == "no"
        assert [(visit["id"], visit["name"]) for visit in visits] == [(1, "Ada"), (2, None), (3, "Ada")]
        left_open = client_of(service).send(client.build_request("GET", "/visits/stream"), stream=True)
        stopping = time.monotonic()
    assert time.monotonic() - stopping < 8, "an open stream held the service up"
    left_open.close()
    assert list(map(json.loads, service.output.splitlines()[:3])) == visits and visits[0]["door"] == "north"

    with serving(tmp_path) as service, client_of(service) as client:
        assert client.get("/visits").json()[:3] == visits
        client.delete("/people", params={"name": "Ada"})
        client.post("/people", data={"name": "Ada"}, files=upload(faces.shot(5)))  # someone else of that name
        assert {visit["name"] for visit in client.get("/visits").json()} == {None}
