import json
import subprocess
import time
from dataclasses import replace

import grpc
import pytest

from facedi_tf import FacediError, Gallery, Recognizer, Scan, ScanError
from facedi_tf.bundles import served
from facedi_tf.errors import ServerError
from tests.faces import facedi, save_frame, scan, shot
from tests.prediction_service import Service, serve


@pytest.fixture(scope="module")
def service(exported):
    return Service(exported / "saved_model" / "1")


def test_the_served_model_matches_the_local_one(service, recognizer, tmp_path):
    with serve(service) as address:
        remote = Recognizer.connect(address, timeout=60)
        for each in (scan(), Scan.from_points(scan().points)):
            assert remote.embed(each) @ recognizer.embed(each) > 0.998  # the shipped file has 8-bit weights
        with Gallery.open(tmp_path / "people.db", remote) as gallery:
            gallery.enroll("Ada", scan())
        frame = save_frame(tmp_path / "door.png", shot(0, 1))
        assert (
            json.loads(facedi("identify", frame, "--server", address, "--json", cwd=tmp_path).stdout)["name"] == "Ada"
        )
    with Gallery.open(tmp_path / "people.db") as gallery:
        assert gallery.identify(scan(0, 1)).name == "Ada"


def test_server_faults_are_explained(service, monkeypatch):
    monkeypatch.setattr(served, "_RETRY_SECONDS", ())
    with serve(service) as address:
        with pytest.raises(FacediError, match="no model named 'other'"):
            Recognizer.connect(address, model_name="other")
        monkeypatch.setattr(service, "delay", 1)
        with pytest.raises(FacediError, match="no answer within 0.2 s"):
            Recognizer.connect(address, timeout=0.2)
    with pytest.raises(FacediError, match=f"{address}: cannot reach"):
        Recognizer.connect(address)


def test_a_new_version_is_followed_only_if_it_is_the_same_model(service, monkeypatch):
    with serve(service) as address:
        remote = Recognizer.connect(address, timeout=60)
        before = remote.embed(scan())
        monkeypatch.setattr(service, "version", 2)
        assert remote.embed(scan()) @ before > 0.9999
        monkeypatch.setattr(service, "version", 3)
        monkeypatch.setattr(service, "manifest", replace(remote.bundle, fingerprint="another").manifest)
        for _ in range(2):
            with pytest.raises(ServerError, match="now serves another model"):
                remote.embed(scan())


@pytest.mark.parametrize("status", [grpc.StatusCode.RESOURCE_EXHAUSTED, grpc.StatusCode.UNAVAILABLE])
def test_an_overloaded_server_is_tried_again_and_never_blamed_on_the_scan(service, monkeypatch, status):
    monkeypatch.setattr(served, "_RETRY_SECONDS", (0.001,) * 3)
    with serve(service) as address:
        remote = Recognizer.connect(address, timeout=60)
        monkeypatch.setattr(service, "refusals", [status] * 3)
        assert remote.verify(scan(), scan(0, 1))
        monkeypatch.setattr(service, "refusals", [status] * 99)
        with pytest.raises(ServerError, match="overloaded"):
            remote.verify([scan(), scan(0, 1)], scan())


def test_a_server_that_comes_back_is_found_at_once(service):
    with serve(service) as address:
        remote = Recognizer.connect(address, timeout=1.5)
    outage_ends = time.monotonic() + 6  # by then, gRPC's own wait would be 4 seconds
    while time.monotonic() < outage_ends:
        with pytest.raises(ServerError):
            remote.embed(scan())
    with serve(service, address=address):
        assert remote.embed(scan()).any()


def test_a_scan_past_the_servers_limit_is_the_scans_fault(service):
    with serve(service, largest_message=10_000) as address, pytest.raises(ScanError, match="too large"):
        Recognizer.connect(address, timeout=60).embed(scan())


def test_tls(service, recognizer, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with serve(service, grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])) as address:
        assert Recognizer.connect(address, tls=certificate).bundle.fingerprint == recognizer.bundle.fingerprint
        with pytest.raises(FacediError, match="with TLS"):
            Recognizer.connect(address, tls=True)  # the certificate is not trusted
