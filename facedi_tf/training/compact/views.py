"""Rendered examples for the finder and the locator. Like `maps`, this runs in workers that have no TensorFlow.

`graph` is the matching piece of the real pipeline as TFLite, so each network learns from exactly what it will be
given in use.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.synthesis import props, things
from facedi_tf.synthesis.capture import RANDOM_COVER, Capture, Conditions, capture, photograph
from facedi_tf.synthesis.face_model import HEAD_CENTRE, FaceModel
from facedi_tf.synthesis.odds import pick
from facedi_tf.synthesis.procedural import procedural_model
from facedi_tf.synthesis.sites import SITES

Rng = np.random.Generator
_SUBJECTS = {"face": 68, "card": 7, "back": 3, "hood": 1, "thing": 20, "noise": 1}
_SITE_ODDS = {"odd": 8, "covered": 9, "ordinary": 1.5, "stereo": 1, "faulty": 1}
_FEWEST_FACE_MM2 = 2500  # with less in view, a person shows no face
_HEAD_RADIUS_MM = 80
_PLAIN_HEADS = 0.17
_SPECKLED_SHARE, _SAMPLE_SIDE = 0.15, 112


def finder_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """Some heads are the built-in model's plainer ones, so that the finder does not insist on fine features."""
    streams = [_views(each, graph, rng, room=True) for each in (model, procedural_model())]
    while True:
        yield next(streams[rng.random() < _PLAIN_HEADS])


def locator_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    return _views(model, graph, rng, room=False)


def people(model: FaceModel, rng: Rng) -> Iterator[tuple[np.ndarray, Conditions]]:
    """Heads, each from a site of its own. They are made in batches for speed."""
    while True:
        sites = [SITES[pick(_SITE_ODDS, rng)](model, rng) for _ in range(64)]
        heads = model.shapes(np.array([site.person(model, rng) for site in sites]))
        yield from zip(heads, (site.conditions(rng) for site in sites), strict=True)


def _views(model: FaceModel, graph: LiteModel, rng: Rng, room: bool) -> Iterator[Arrays]:
    for head, conditions in people(model, rng):
        subject = pick(_SUBJECTS, rng)
        conditions = _in_a_room(conditions, rng) if room else replace(conditions, finest_pixel=rng.uniform(2.1, 3.6))
        if speckled := room and rng.random() < _SPECKLED_SHARE:
            field = rng.uniform(280, 600)
            conditions = replace(conditions, field=field, finest_pixel=field / _SAMPLE_SIDE, room=False)
        if subject == "thing" and rng.random() < 0.3:  # most of a room is far away, and noisy
            conditions = replace(conditions, sensor="structured_light", distance=rng.uniform(1200, 2800))
        scene = _cropped(_scene(subject, model, head, conditions, rng), subject == "face", rng)
        if speckled:
            scene = _with_strays(scene, rng)
        points, on_face = scene.points, scene.on_face & (subject != "back")
        face_mm2 = on_face.sum() * (scene.origin[2] / scene.camera.fx / scene.size) ** 2
        is_person, has_face = subject not in ("thing", "noise"), face_mm2 > _FEWEST_FACE_MM2
        if rng.random() < 0.12:  # a sample of a large cloud has gaps
            kept = rng.random(len(points)) < rng.uniform(0.25, 0.9)
            points, on_face = points[kept], on_face[kept]
        # A covered face counts as a face however little is bare, so that it is refused as covered.
        is_covered = subject == "face" and conditions.occluder == RANDOM_COVER
        if len(points) == 0 or (subject == "face" and not (has_face or is_covered)) or (has_face and on_face.sum() < 6):
            continue
        middle = (
            points[on_face].mean(0) if has_face and not is_covered else _in_front_of_the_head(scene, points, is_person)
        )
        spread = [60, 60, 60] if room else [(8, 8, 10), (14, 14, 20), (24, 22, 45)][rng.choice(3, p=[0.45, 0.35, 0.2])]
        centre = (middle + rng.normal(0, spread)).astype(np.float32)
        raster = graph("room" if room else "head", points=points, on_face=on_face.astype(np.float32), centre=centre)
        stretch = np.array([*conditions.focal_error, 1])
        labels = {
            "is_person": is_person,
            "has_face": has_face or is_covered,
            "middle": middle - centre,
            "origin": scene.origin - centre,
            "to_head": stretch[:, None] * scene.rotation / scene.size,
            "uprightness": scene.rotation[1, 1],
            "log_size": np.log(scene.size) - np.log(stretch).mean(),
        }
        yield {"raster": raster["raster"].astype(np.float16)} | {
            k: np.asarray(v, np.float32) for k, v in labels.items()
        }


def _in_a_room(conditions: Conditions, rng: Rng) -> Conditions:
    return replace(
        conditions,
        field=800,
        finest_pixel=rng.uniform(5.5, 11) if rng.random() < 0.55 else rng.uniform(11, 25),
        room=rng.random() < 0.6,
        distance=max(conditions.distance, 600),
        bearing=(rng.normal(0, 13), rng.normal(0, 8)),
    )


def _scene(subject: str, model: FaceModel, head: np.ndarray, conditions: Conditions, rng: Rng) -> Capture:
    if subject == "face":
        return capture(model, head, conditions, rng)
    if subject == "card":
        return capture(
            model, head, replace(conditions, occluder="card", yaw=rng.normal(0, 15), pitch=rng.normal(0, 9)), rng
        )
    if subject == "back":
        return capture(model, head, replace(conditions, yaw=rng.uniform(130, 230), torso=True), rng)
    if subject == "hood":
        hood = props.lump(rng, rng.uniform([75, 105, 90], [110, 140, 120])).moved(np.eye(3), HEAD_CENTRE)
        return photograph([hood, *props.torso(rng)], conditions, rng, np.zeros(3))
    scene = photograph(things.random_thing(rng), conditions, rng, rng.normal([0, 0, 60], 30))
    if subject == "thing":
        return scene
    noise = np.abs(conditions.distance + rng.normal(0, np.exp(rng.uniform(1, 6)), scene.depth.shape))
    return replace(scene, depth=(noise * (rng.random(noise.shape) < rng.uniform(0.02, 2))).astype(np.float32))


def _with_strays(scene: Capture, rng: Rng) -> Capture:
    """False readings around the subject. In a close view, perspective puts the nearer ones over the face."""
    stray = (scene.depth == 0) & (rng.random(scene.depth.shape) < np.exp(rng.uniform(-4.5, -0.4)))
    readings = rng.uniform(-160, 400, stray.shape) - scene.origin[2]
    return replace(scene, depth=np.where(stray, readings, scene.depth).astype(np.float32))


def _in_front_of_the_head(scene: Capture, points: np.ndarray, is_person: bool) -> np.ndarray:
    """Where a hidden head shows: on whatever lies between it and the sensor."""
    centre = scene.origin + is_person * scene.size * scene.rotation @ HEAD_CENTRE
    sideways = np.linalg.norm(np.cross(points, centre / np.linalg.norm(centre)), axis=1)
    before = (sideways < _HEAD_RADIUS_MM) & (points[:, 2] > centre[2] - _HEAD_RADIUS_MM)
    return np.median(points[before], 0) if before.any() else points[np.square(points - centre).sum(1).argmin()]


def _cropped(scene: Capture, has_face: bool, rng: Rng) -> Capture:
    """Users and datasets often cut away everything but the face, or cut the head at the frame's edge."""
    depth, style = scene.depth.copy(), rng.random()
    if has_face and style < 0.12:
        near = np.linalg.norm(scene.points - scene.nose_tip, axis=1) < rng.uniform(75, 130) * scene.size
        depth[scene.depth > 0] *= near if style < 0.07 else scene.on_face
    elif style > 0.85:
        mm_per_pixel = -scene.origin[2] / scene.camera.fx
        for side in rng.integers(4, size=rng.integers(1, 4)):
            np.rot90(depth, side)[len(depth) // 2 + int((45 + rng.exponential(70)) / mm_per_pixel) :] = 0
    return replace(scene, depth=depth)
