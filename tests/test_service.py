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
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from facedi_tf import Gallery
from facedi_tf.cli import main
from facedi_tf.service import door as door_module
from facedi_tf.service.door import Door, Source
from facedi_tf.video.cameras import NO_SIGNAL
from tests import faces, malformed, recordings, scan_files
from tests.service import serving

httpx = pytest.importorskip("httpx")
pytest.importorskip("fastapi")
pytest.importorskip("numba")
from facedi_tf.synthesis.walkups import CAMERA  # noqa: E402
from tests import walks  # noqa: E402


def client_of(service):
    headers = {"Authorization": f"Bearer {service.token}"}
    return httpx.Client(base_url=service.address, headers=headers, trust_env=False, timeout=60)


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "temp").mkdir()
    with serving(folder, "--max-upload=4", env={"TMPDIR": str(folder / "temp")}) as running:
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


def refusal(response):
    assert response.json()["error"]
    return response.status_code, response.json()["code"]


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
        assert answer == pytest.approx(asdict(recognizer.verify(faces.scan(0, 0), faces.scan(person, 1))), abs=0.02)
        assert answer["match"] is (person == 0)


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_manuals_requests_work(service, client, tmp_path):
    faces.save_frame(tmp_path / "door.png", faces.shot(0, 1))
    faces.save_frame(tmp_path / "ada" / "front.png", faces.shot(0, 2))
    (tmp_path / "head.ply").write_bytes(scan_files.ply_binary(faces.shot(0, 3).points))
    shutil.copy(service.folder / "people.db.token", tmp_path)
    script = (faces.ROOT / "docs" / "service.md").read_text(encoding="utf-8").split("```shell")[1].split("```")[0]
    script = script.replace("http://127.0.0.1:8420", service.address).replace("curl", "curl -sf --noproxy '*' -w '\\n'")
    output = subprocess.run(["bash", "-ec", script], cwd=tmp_path, capture_output=True, check=True).stdout
    enrolled, found, verified, listed, removed = map(json.loads, output.splitlines())
    assert enrolled["name"] == found["name"] == listed[0]["name"] == removed["removed"] == "Ada" and verified["match"]


def test_the_systemd_units_command_is_valid():
    unit = (faces.ROOT / "examples" / "facedi.service").read_text(encoding="utf-8")
    arguments = main._parser().parse_args(unit.split("bin/facedi ")[1].splitlines()[0].split())
    assert (arguments.source, arguments.host) == ("realsense", "127.0.0.1")


def test_the_camera_may_be_text(client):
    scan, (_, (_, camera)) = upload(faces.shot())
    assert client.post("/identify", files=[scan], data={"camera": camera}).status_code == 200
    assert "intrinsics" in client.post("/identify", files=[scan]).json()["error"]


def test_every_route_but_the_health_check_wants_the_token(service, client):
    assert stat.S_IMODE((service.folder / "people.db.token").stat().st_mode) == 0o600
    with httpx.Client(base_url=service.address, trust_env=False) as stranger:
        assert stranger.get("/health").json() == {"status": "ok", "camera": None}
        paths = stranger.get("/openapi.json").json()["paths"]
        assert set(paths) == {"/health", "/identify", "/verify", "/people"}
        for path in set(paths) - {"/health"}:
            for method, operation in paths[path].items():
                assert operation["security"]
                assert refusal(stranger.request(method, path)) == (401, "no_token")
                wrong = {"Authorization": "Bearer é".encode()}
                assert refusal(stranger.request(method, path, headers=wrong)) == (401, "wrong_token")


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

    wall = ("scan", ("a.png", png(np.full((3000, 4000), 900))))  # small until it is unpacked
    camera = {"camera": json.dumps(asdict(CAMERA))}
    assert refusal(client.post("/identify", files=[wall] * 9, data=camera)) == (413, "too_large")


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


def test_visits_are_streamed_logged_and_erased_with_the_person(tmp_path):
    with Gallery.open(tmp_path / "people.db") as gallery:
        gallery.enroll("Ada", faces.scan(0))
    frames = [
        frame.depth.astype(np.uint16) for frame in walks.still(0) + walks.empty() + walks.still(1) + walks.empty()
    ]
    video = recordings.npy(tmp_path, frames, CAMERA)
    with serving(tmp_path, video, "--repeat", "--json") as service, client_of(service) as client:
        with client.stream("GET", "/visits/stream", headers={"Last-Event-ID": "0"}) as stream:
            events = (json.loads(line[5:]) for line in stream.iter_lines() if line.startswith("data:"))
            visits = list(itertools.islice(events, 3))
        assert [(visit["id"], visit["name"]) for visit in visits] == [(1, "Ada"), (2, None), (3, "Ada")]
        assert client.get("/visits").json()[:3] == visits

        assert client.post("/enrolment", json={"name": "Ben"}).status_code == 202
        assert refusal(client.post("/enrolment", json={"name": "Cy"})) == (409, "busy")
        assert client.delete("/enrolment").status_code == 204 and client.get("/enrolment").json() is None

        client.delete("/people", params={"name": "Ada"})
        client.post("/people", data={"name": "Ada"}, files=upload(faces.shot(5)))  # someone else of that name
        assert {visit["name"] for visit in client.get("/visits").json()} == {None}
        left_open = client_of(service).send(client.build_request("GET", "/visits/stream"), stream=True)
        stopping = time.monotonic()
    assert time.monotonic() - stopping < 8, "an open stream held the service up"
    left_open.close()
    assert [json.loads(line)["name"] for line in service.output.splitlines()[:2]] == ["Ada", None]


def test_the_door_reports_trouble_and_carries_on(tmp_path, monkeypatch):
    monkeypatch.setattr(door_module, "_FAILING_SECONDS", 0)
    signals, log = [], []

    def frames():
        for frame in [*walks.still(0), *walks.empty(), *walks.still(1), *walks.empty(), unplugged]:
            yield frame
            signals.append(door.signal)

    def write(entry):
        log.append(entry)
        if len(log) == 1:
            raise OSError("No space left on device")

    unplugged = replace(walks.empty()[0], source=NO_SIGNAL)
    with Gallery.open(tmp_path / "people.db") as gallery:
        door = Door(gallery, Source(frames, is_live=True, repeats=False), write)
        door.start()
        while door.signal != "ended":
            time.sleep(0.05)
        door.stop()
    assert [signal for signal, _ in itertools.groupby(signals)] == ["ok", "failed", "ok", "lost"]
    assert [entry for _, entry in door.visits()] == log and len(log) == 2
