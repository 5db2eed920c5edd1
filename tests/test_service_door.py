"""The service with a camera: scopes, stored visits, health, and clients that misbehave."""

import json
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import date, timedelta

import pytest

pytest.importorskip("fastapi")
pytest.importorskip("numba")
from benchmarks.stalls import under_pressure
from facedi_tf import FacediError
from facedi_tf.door import visits, watching
from facedi_tf.recognition.live import Watcher
from facedi_tf.service import connections
from facedi_tf.video.cameras import NO_SIGNAL
from tests import faces, walks
from tests.service import client_of, refusal, until
from tests.staged_door import StagedDoor

SCOPES = {
    "watch": {"GET /visits", "GET /visits/stream", "GET /view"},
    "identify": {"POST /identify", "POST /verify"},
    "admin": {f"{method} /people" for method in ("GET", "POST", "DELETE")}
    | {f"{method} /enrolment" for method in ("GET", "POST", "PATCH", "DELETE")},
}


@pytest.fixture
def door(tmp_path):
    with StagedDoor(tmp_path) as staged:
        yield staged


def health(door):
    response = door.client.get("/health")
    return response.status_code, response.json()["status"], response.json()["camera"]


def visits_in(lines):
    return (json.loads(line.removeprefix("data:")) for line in lines if line.startswith("data:"))


def test_each_route_refuses_each_scope_that_it_should(door):
    paths = door.client.get("/openapi.json").json()["paths"]
    routes = {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} - {"GET /health"}
    assert routes == {"GET /token"}.union(*SCOPES.values())

    def statuses(secret, **headers):
        found = {}
        with client_of(door, secret) as client:
            for route in routes:
                with client.stream(*route.split(), headers=headers) as response:
                    found[route] = response.status_code
        return found

    for scope, own in SCOPES.items():
        found = statuses(secret := door.tokens.add(scope, [scope]))
        forbidden = {route for route, status in found.items() if status == 403}
        assert forbidden == (set() if scope == "admin" else routes - own - {"GET /token"})
        assert not {401, 500} & set(found.values())
        door.tokens.revoke(scope)
        assert set(statuses(secret).values()) == {401}
    assert not {401, 403} & set(statuses(door.token).values())
    for header in ("", "Bearer é".encode()):
        assert set(statuses(None, Authorization=header).values()) == {401}


def test_revoking_a_token_ends_its_stream(door):
    with (
        client_of(door, door.tokens.add("lock", ["watch"])) as client,
        client.stream("GET", "/visits/stream") as stream,
    ):
        door.tokens.revoke("lock")
        door.store_visits(None)
        assert list(visits_in(stream.iter_lines())) == []


def test_changes_are_recorded_under_the_tokens_name(door):
    with client_of(door, door.tokens.add("reception", ["admin"])) as client:
        client.post("/enrolment", json={"name": "Ada"})
        assert refusal(client.post("/enrolment", json={"name": "Ben"})) == (409, "busy")
        door.show(walks.looking_around(0), then=walks.empty())
        until(lambda: client.get("/enrolment").json()["state"] == "done")
        client.delete("/people", params={"name": "Ada"})
        assert client.get("/enrolment").json() is None
    assert [change.who for change in door.gallery.changes()][1:] == ["reception"] * 2


def test_visits_are_searched_in_pages(door):
    def ids(**query):
        return [visit["id"] for visit in door.client.get("/visits", params=query).json()]

    door.gallery.enroll("Ada", faces.scan(0))
    door.store_visits(*["Ada", None] * 150)
    assert ids() == list(range(101, 301)) and ids(after=0) == list(range(1, 201))
    assert ids(after=10, limit=2) == [11, 12] and ids(before=10, limit=2) == [8, 9]
    assert ids(name="Ada", limit=2) == [297, 299] and ids(name="Ben") == []
    earlier = date.today() - timedelta(days=2)
    assert ids(since=earlier, limit=1) == [300] and ids(until=earlier) == []
    for bad in ({"since": "Monday"}, {"limit": 0}, {"limit": 10**6}, {"after": "x"}):
        assert refusal(door.client.get("/visits", params=bad)) == (422, "bad_request")

    with door.client.stream("GET", "/visits/stream", headers={"Last-Event-ID": "7"}) as stream:
        door.stop()
        assert [visit["id"] for visit in visits_in(stream.iter_lines())] == list(range(8, 301))


def test_people_beyond_the_zone_make_no_visit(tmp_path):
    with StagedDoor(tmp_path, within=900) as door:
        door.show(walks.filmed(walks.walker(1, walks.standing(0, 0.3, away=1200)))[:3])
        until(lambda: door.client.get("/view").json()["faces"])
        time.sleep(1.5)
        assert door.client.get("/view").json()["waiting"] == []
        door.stop()
        assert door.gallery.visits() == []


def test_health_fails_while_the_door_cannot_watch(door, monkeypatch):
    def fail(*_):
        raise FacediError("the model server has gone")

    monkeypatch.setattr(watching, "_STALL_SECONDS", 1)
    monkeypatch.setattr(watching, "_FAILING_SECONDS", 0.5)
    with monkeypatch.context() as patch:
        patch.setattr(Watcher, "see", fail)
        until(lambda: health(door) == (503, "not_watching", "failed"))
    door.show([replace(walks.empty()[0], source=NO_SIGNAL)])
    until(lambda: health(door) == (503, "not_watching", "lost"))
    door.show(walks.empty())
    until(lambda: health(door) == (200, "ok", "ok"))
    door.delivering.clear()
    until(lambda: health(door) == (503, "not_watching", "stalled"))
    assert door.client.get("/health").json()["frame_age"] >= 1
    assert refusal(door.client.post("/enrolment", json={"name": "Ada"})) == (409, "no_frames")


def test_health_fails_while_visits_cannot_be_stored_and_none_is_told_or_lost(door, monkeypatch):
    def fail(*_):
        raise FacediError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(visits, "store", fail)
        door.show(walks.still(1) * 2, then=walks.empty())
        until(lambda: health(door)[:2] == (503, "not_storing"))
        assert door.client.get("/visits").json() == []
    until(lambda: health(door) == (200, "ok", "ok"))
    assert len(door.client.get("/visits").json()) == 1


def test_connections_that_keep_the_service_waiting_are_dropped(door, monkeypatch):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.5)
    headers = f"POST /identify HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {door.token}\r\n"
    no_body = f"{headers}Content-Type: multipart/form-data; boundary=b\r\nContent-Length: 100\r\n\r\n"
    with door.client.stream("GET", "/visits/stream") as quiet_stream:
        for unfinished in ("", headers, no_body):
            with socket.create_connection(("127.0.0.1", door.port), timeout=8) as connection:
                connection.sendall(unfinished.encode())
                assert connection.recv(1) == b""
        door.store_visits(None)
        assert next(visits_in(quiet_stream.iter_lines()))["id"] == 1


def test_connections_that_never_shake_hands_make_room(tmp_path, monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 4)
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    door = StagedDoor(tmp_path, certificate=certificate, key=key)
    door.address = door.address.replace("http", "https")
    door.client = client_of(door, verify=ssl.create_default_context(cafile=certificate))
    with door, ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", door.port), timeout=5)) for _ in range(9)]
        assert idle[0].recv(1) == b""
        assert door.client.get("/people").json() == []


def test_nothing_that_reads_from_the_door_can_stall_it(tmp_path):
    trial = under_pressure(tmp_path)
    assert trial.names == [None] * 4 and trial.error_bytes < 1000
