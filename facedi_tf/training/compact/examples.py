"""Rendered training examples for each network. This runs in workers that have no TensorFlow.

`graph` is the matching piece of the real pipeline as TFLite, so each network learns from exactly
what it will be given in use.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.synthesis import props
from facedi_tf.synthesis.capture import Capture, Conditions, capture, photograph, random_conditions
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.meshes import blob, turn

Rng = np.random.Generator
_SCANS_PER_PERSON = 2
_VARIETY = 1.2  # the world's faces vary more than those that a face model was fitted to
_FEWEST_FACE_POINTS = 30


def _people(model: FaceModel, rng: Rng) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Identity codes and their heads, made in batches for speed."""
    while True:
        codes = _VARIETY * rng.standard_normal((64, len(model.identity)), np.float32)
        for person in zip(codes, model.shapes(codes), strict=True):
            yield from [person] * _SCANS_PER_PERSON


def _no_face(model: FaceModel, shape: np.ndarray, conditions: Conditions, rng: Rng) -> Capture:
    """Something to refuse: the back of a head, a torso, objects, a wall or noise."""
    kind = rng.choice(6, p=[0.15, 0.15, 0.35, 0.05, 0.1, 0.2])
    if kind == 0:
        return capture(model, shape, replace(conditions, yaw=rng.uniform(125, 235)), rng)
    if kind == 1:
        body = [part.moved(turn(*rng.normal(0, [35, 8, 8]))) for part in props.torso(rng)]
        return photograph(body, conditions, rng, rng.uniform([-180, -350, -110], [180, -80, -40]))
    if kind == 2:
        radii = rng.uniform(50, 125) * np.exp(rng.normal(0, 0.15, 3))
        ball = (props.lump(rng, radii) if rng.random() < 0.7 else blob(0, radii, steps=25)).moved(
            np.eye(3), [0, 0, -90]
        )
        return photograph([ball] + props.torso(rng) * rng.integers(2), conditions, rng, np.zeros(3))
    things = props.clutter(rng, int(rng.integers(1, 12)), nearest=100) + props.hand(rng) * rng.integers(2)
    scene = photograph(props.wall(rng) if kind == 3 else things, conditions, rng, np.zeros(3))
    if kind == 4:
        noise = np.abs(conditions.distance + rng.normal(0, np.exp(rng.uniform(1, 6)), scene.depth.shape))
        return replace(scene, depth=(noise * (rng.random(noise.shape) < rng.uniform(0.02, 2))).astype(np.float32))
    return scene


def _cropped(scene: Capture, has_face: bool, rng: Rng) -> Capture:
    """Users and datasets often cut away everything but the face, or cut the head at the frame's edge."""
    depth, style = scene.depth.copy(), rng.random()
    if has_face and style < 0.12:
        near = np.linalg.norm(scene.points - scene.nose_tip, axis=1) < rng.uniform(75, 130)
        depth[scene.depth > 0] *= near if style < 0.07 else scene.on_face
    elif style < 0.22:
        mm_per_pixel = -scene.origin[2] / scene.camera.fx
        np.rot90(depth, int(rng.integers(4)))[len(depth) // 2 + int(rng.uniform(45, 110) / mm_per_pixel) :] = 0
    return replace(scene, depth=depth)


def _views(model: FaceModel, graph: LiteModel, rng: Rng, room: bool) -> Iterator[Arrays]:
    for _, shape in _people(model, rng):
        conditions = replace(random_conditions(rng), finest_pixel=rng.uniform(2.2, 3.6))
        if room:
            pixel = rng.uniform(5, 9) if rng.random() < 0.6 else rng.uniform(9, 22)
            conditions = replace(conditions, field=760, finest_pixel=pixel, room=rng.random() < 0.6)
            conditions = replace(
                conditions, distance=max(conditions.distance, 600), bearing=(rng.normal(0, 13), rng.normal(0, 8))
            )
        has_face = rng.random() < (0.75 if room else 0.82)
        if not has_face and rng.random() < 0.3:  # most of a room is far away, and noisy
            conditions = replace(conditions, sensor="structured_light", distance=rng.uniform(1200, 2800))
        scene = capture(model, shape, conditions, rng) if has_face else _no_face(model, shape, conditions, rng)
        scene = _cropped(scene, has_face, rng)
        points, on_face = scene.points, scene.on_face & has_face
        if len(points) == 0 or (has_face and on_face.sum() < (8 if room else _FEWEST_FACE_POINTS)):
            continue
        middle = points[on_face].mean(0) if has_face else points[np.square(points - scene.origin).sum(1).argmin()]
        centre = (middle + rng.normal(0, 60 if room else rng.choice([8, 16]), 3)).astype(np.float32)
        raster = graph("room" if room else "head", points=points, on_face=on_face.astype(np.float32), centre=centre)
        yield {
            "raster": raster["raster"].astype(np.float16),
            "has_face": np.array(has_face, np.float32),
            "middle": middle - centre,
            "rotation": scene.rotation,
            "origin": (scene.origin - centre).astype(np.float32),
        }


def finder_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    return _views(model, graph, rng, room=True)


def locator_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    return _views(model, graph, rng, room=False)


def embedder_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """Face maps with the errors that the locator really makes, and who each one is."""
    for code, shape in _people(model, rng):
        scene = capture(model, shape, replace(random_conditions(rng), field=230), rng)
        face = scene.points[scene.on_face]
        if len(face) < _FEWEST_FACE_POINTS:
            continue
        centre = (face.mean(0) + rng.normal(0, 7, 3)).astype(np.float32)
        found = graph("describe", depth=scene.depth, intrinsics=scene.camera.intrinsics, centre=centre)
        # A map from a pose that is off by 20 degrees teaches nothing about identity.
        if np.trace(found["pose"].T @ scene.rotation) > 1 + 2 * np.cos(np.radians(20)) and found["quality"] > 0.12:
            yield {"descriptor": found["descriptor"].astype(np.float16), "code": code.astype(np.float16)}


def verifier_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """The face maps of things that are not faces, seen from any side. Those that fool the locator are all kept."""
    while True:
        conditions = replace(random_conditions(rng), field=rng.uniform(350, 700), finest_pixel=rng.uniform(3, 5))
        lump = [props.lump(rng, rng.uniform(55, 125, 3))]
        things = [props.torso(rng), props.hand(rng), props.clutter(rng, 5, nearest=50), lump, props.wall(rng)]
        kind = rng.choice(len(things), p=[0.36, 0.2, 0.22, 0.15, 0.07])
        rotation = turn(*rng.normal(0, [25, 8, 8]))
        meshes = [mesh.moved(rotation) for mesh in things[kind]]
        scene = photograph(meshes, conditions, rng, np.array([0, -170 * (kind == 0), 0]))
        points = scene.points
        if len(points) == 0:
            continue
        points[:, 2] += rng.normal(0, rng.uniform(3, 40) * (kind == 4), len(points))
        for view in (turn(), turn(roll=90 * int(rng.integers(1, 4))), turn(*90 * rng.integers(4, size=3))):
            found = graph("find", points=points @ view.T)
            if found["quality"] > 0.05 and rng.random() < 0.15 + 20 * found["confidence"]:
                yield {"descriptor": found["descriptor"].astype(np.float16)}
