import gzip
import hashlib
import http.server
import itertools
import threading
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facedi_tf import Camera, FacediError
from facedi_tf.corpora import open_corpus
from facedi_tf.synthesis import ict, makehuman
from facedi_tf.synthesis.capture import capture
from facedi_tf.synthesis.covers import COVERS
from facedi_tf.synthesis.meshes import blob, panel, turn
from facedi_tf.synthesis.procedural import procedural_model
from facedi_tf.synthesis.random_covers import random_cover
from facedi_tf.synthesis.rasteriser import rasterise
from facedi_tf.synthesis.sensors import SENSORS
from facedi_tf.synthesis.sites import random_site
from facedi_tf.synthesis.sources import load_face_model
from facedi_tf.synthesis.time_of_flight import time_of_flight
from tests.faces import head, shot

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


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """MakeHuman's layout, from the built-in head: children are smaller, and one slider moves the nose."""
    head = procedural_model().mean / 100 + [0, 7, 1]

    def target(offsets):
        return gzip.compress(
            "".join(f"{row} {x} {y} {z}\n" for row, (x, y, z) in enumerate(offsets) if x or y or z).encode()
        )

    nose = (np.linalg.norm(procedural_model().mean, axis=1) < 15)[:, None] * [0, 0, 0.03]
    shapes = {age: target((scale - 1) * head) for age, scale in zip(makehuman.AGES, (0.6, 0.8, 1, 1), strict=True)}
    with zipfile.ZipFile(path := tmp_path / "heads.whl", "w") as archive:
        archive.writestr("anny/data/mpfb2/3dobjs/base.obj", "".join(f"v {x} {y} {z}\n" for x, y, z in head))
        for end, offsets in (("decr", -nose), ("incr", nose)):
            archive.writestr(f"anny/data/mpfb2/targets/nose/nose-length-{end}.target.gz", target(offsets))
        for parts in itertools.product(makehuman.ANCESTRIES, makehuman.SEXES, makehuman.AGES):
            archive.writestr(f"anny/data/mpfb2/targets/macrodetails/{'-'.join(parts)}.target.gz", shapes[parts[-1]])
    monkeypatch.setattr(makehuman, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    return path


def test_makehumans_shapes_are_carried_onto_another_head(wheel):
    model, rng = load_face_model(f"procedural+{wheel}"), np.random.default_rng(0)
    slider = model.identity[model.free_modes - 1]
    assert model.sliders == 1 and slider[model.nose_tip] == pytest.approx([0, 0, 0.9], abs=0.01)
    children, adults = (
        np.mean([model.frame_of(model.shapes(model.draw(rng, group)[None])[0])[1] for _ in range(20)])
        for group in ("asian child", "adult")
    )
    assert 0.68 < children < 0.83 and 0.96 < adults < 1.04


def test_another_wheel_is_refused(wheel):
    wheel.write_bytes(wheel.read_bytes() + b" ")
    with pytest.raises(FacediError, match="heads.whl: checksum"):
        makehuman.mix(procedural_model(), wheel)


@pytest.mark.parametrize("cover", COVERS)
def test_a_cover_hides_the_mouth_and_leaves_the_brow(cover):
    taken = shot(occluder=cover)
    x, y, _ = ((taken.points[taken.on_face] - taken.nose_tip) @ taken.rotation).T
    assert not np.any((abs(x) < 20) & (abs(y + 38) < 8)) and np.any((abs(x) < 20) & (abs(y - 50) < 8))


@given(st.integers(0, 2**31))
def test_a_random_cover_is_the_same_on_each_wearer_and_its_share_is_what_it_hides(seed):
    taken = shot(occluder="random_cover", seed=seed)
    assert abs(taken.covered - (1 - taken.on_face.sum() / shot().on_face.sum())) < 0.35
    # Its triangles, and not its share: a rigid cover can lie within one face and in front of another.
    [first], [second] = (random_cover(head(person), np.random.default_rng(seed)) for person in (0, 1))
    ours, theirs = ({*map(tuple, cover.triangles)} for cover in (first, second))
    assert len(ours & theirs) >= 0.8 * min(len(ours), len(theirs))


def test_glasses_and_beards_are_not_covers():
    assert shot(occluder="glasses", beard=True).covered == 0 and shot(beard=True).covered < 0.1
    assert shot(occluder="cloth_mask").covered > 0.4


@given(st.integers(0, 2**31))
def test_every_site_renders_people_who_share_its_oddities(seed):
    model, rng = procedural_model(), np.random.default_rng(seed)
    site = random_site(model, rng)
    first, second = site.conditions(rng), site.conditions(rng)
    assert (first.faults, first.scale, first.seed) == (second.faults, second.scale, second.seed)
    taken = capture(model, model.shapes(site.person(model, rng)[None])[0], replace(first, finest_pixel=4), rng)
    assert np.isfinite(taken.depth).all() and taken.depth.any()


def test_a_highlight_on_skin_reads_nearer_to_a_time_of_flight_camera():
    from_the_middle = 2.0 * np.hypot(*np.mgrid[-40:41, -40:41])
    on_ball = from_the_middle < 70
    ball = np.float32(800 - np.sqrt((70**2 - from_the_middle**2).clip(0))) * on_ball
    readings = [time_of_flight(ball, on_ball, 0.3, 2.0, 800, np.random.default_rng(seed))[0] for seed in range(20)]
    errors = np.mean(readings, 0) - ball
    assert errors[from_the_middle < 5].mean() < -1 < errors[abs(from_the_middle - 45) < 3].mean()
