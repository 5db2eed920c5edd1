import json
import subprocess

import grpc
import pytest

from facedi_tf import FacediError, Gallery, Recognizer, Scan
from tests.faces import facedi, save_frame, scan, shot
from tests.prediction_service import Service, serve


@pytest.fixture(scope="module")
def service(exported):
    return Service(exported / "saved_model" / "1")


def test_the_served_model_matches_the_local_one(service, recognizer, tmp_path):
    with serve(service) as address:
        remote = Recognizer.connect(address, timeout=60)
        for each in (scan(), Scan.from_points(scan().points)):
            assert remote.embed(each) @ recognizer.embed(each) > 0.9999
        with Gallery.open(tmp_path / "people.db", remote) as gallery:
            gallery.enroll("Ada", scan())
        frame = save_frame(tmp_path / "door.png", shot(0, 1))
        assert (
            json.loads(facedi("identify", frame, "--server", address, "--json", cwd=tmp_path).stdout)["name"] == "Ada"
        )
    with Gallery.open(tmp_path / "people.db") as gallery:
        assert gallery.identify(scan(0, 1)).name == "Ada"


def test_server_faults_are_explained(service, monkeypatch):
    with serve(service) as address:
        with pytest.raises(FacediError, match="no model named 'other'"):
            Recognizer.connect(address, model_name="other")
        remote = Recognizer.connect(address)
        monkeypatch.setattr(service, "version", 2)
        with pytest.raises(FacediError, match="at version 1; connect again"):
            remote.embed(scan())
        monkeypatch.setattr(service, "delay", 1)
        with pytest.raises(FacediError, match="no answer within 0.2 s"):
            Recognizer.connect(address, timeout=0.2)
    with pytest.raises(FacediError, match=f"{address}: cannot reach"):
        Recognizer.connect(address)


def test_tls(service, recognizer, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split()
    subprocess.run([*command, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with serve(service, grpc.ssl_server_credentials([(key.read_bytes(), certificate.read_bytes())])) as address:
        assert Recognizer.connect(address, tls=certificate).bundle.fingerprint == recognizer.bundle.fingerprint
        with pytest.raises(FacediError, match="with TLS"):
            Recognizer.connect(address, tls=True)  # the certificate is not trusted
