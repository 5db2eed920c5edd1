import gzip
import hashlib
import http.server
import threading
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facedi_tf import Camera, FacediError
from facedi_tf.corpora import open_corpus
from facedi_tf.synthesis import ict
from facedi_tf.synthesis.meshes import blob, panel, turn
from facedi_tf.synthesis.rasteriser import rasterise
from facedi_tf.synthesis.sensors import SENSORS
from tests.faces import shot

angles = st.floats(-50, 50)


@given(angles, angles, st.floats(600, 2000))
def test_a_rendered_plane_lies_on_the_plane(yaw, pitch, distance):
    camera, rotation = Camera(40, 30, 200, 190, 18, 16), turn(yaw, pitch)
    hidden = blob([0, 0, -distance - 900], 50)
    depth, _ = rasterise([panel(900, 900).moved(rotation, [0, 0, -distance]), hidden], camera)
    assert depth.all()
    assert np.abs((camera.unproject(depth) + [0, 0, distance]) @ rotation[:, 2]).max() < 0.05


@pytest.mark.parametrize("sensor", SENSORS)
def test_the_labelled_nose_tip_is_on_the_scan(sensor):
    taken = shot(sensor=sensor, distance=650, yaw=20, pitch=-10, bearing=(15, 5))
    assert np.linalg.norm(taken.points[taken.on_face] - taken.nose_tip, axis=1).min() < 6


def test_records_render_the_same_each_time_and_probes_are_other_captures():
    corpus = open_corpus("synthetic/tiny")
    gallery, probe = corpus.records[-3:-1]
    assert gallery.subject == probe.subject and gallery.variation == probe.variation
    assert np.array_equal(corpus.read(probe).scan.depth, corpus.read(probe).scan.depth)
    assert not np.array_equal(corpus.read(probe).scan.depth, corpus.read(gallery).scan.depth)


def test_upstream_meshes_convert_to_the_converted_file(data, tmp_path, monkeypatch):
    names = ("generic_neutral_mesh", "identity000", "jawOpen")
    pinned = {name: ict.checksums()[name] for name in names}
    monkeypatch.setattr(ict, "checksums", lambda: pinned)
    (tmp_path / "FaceXModel").mkdir()
    for name in names:
        content = gzip.decompress((data / "face-model" / "upstream-samples" / f"{name}.obj.gz").read_bytes())
        (tmp_path / "FaceXModel" / f"{name}.obj").write_bytes(content)
    clone, converted = ict.load(tmp_path), ict.load(data / "face-model" / "ict_facekit_light.npz")
    np.testing.assert_allclose(clone.mean, converted.mean, atol=0.01)
    np.testing.assert_allclose(clone.identity[0], converted.identity[0], atol=0.02)
    np.testing.assert_allclose(
        clone.expression[0], converted.expression[converted.expression_names.index("jawOpen")], atol=0.02
    )
    assert len(clone.triangles) == len(converted.triangles)


def test_downloads_are_checked(tmp_path, monkeypatch):
    (tmp_path / "good.obj").write_bytes(b"v 1 2 3")
    (tmp_path / "changed.obj").write_bytes(b"v 1 2 4")
    monkeypatch.setattr(
        ict, "checksums", lambda: dict.fromkeys(("good", "changed"), hashlib.sha256(b"v 1 2 3").hexdigest())
    )
    with http.server.HTTPServer(
        ("127.0.0.1", 0), partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with pytest.raises(FacediError, match="changed.obj: checksum"):
            ict.download(tmp_path / "cache", f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["good.obj"]
