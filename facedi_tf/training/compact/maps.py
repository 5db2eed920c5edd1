"""Rendered face maps for the embedder and the verifier, with the errors that the locator really makes."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.synthesis import things
from facedi_tf.synthesis.capture import capture, photograph
from facedi_tf.synthesis.covers import COVERS, with_clinging_cloth
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.meshes import Mesh, turn
from facedi_tf.synthesis.sites import Site, door_site, random_site, time_of_flight_site
from facedi_tf.training.compact.views import people

Rng = np.random.Generator
PEOPLE_A_SITE, SCANS_A_PERSON = 8, 4
_MOST_TRIES = 24  # for one person's scans
_FEWEST_FACE_POINTS = 30
_MOST_POSE_ERROR_DEGREES = 20  # a map from a pose that is further off teaches nothing about identity
_LEAST_QUALITY = 0.1
_PLACES_A_VIEW = 2


def embedder_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    return _sites(model, graph, rng, random_site)


def ordinary_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    return _sites(model, graph, rng, time_of_flight_site)


def door_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    return _sites(model, graph, rng, door_site)


def _sites(model: FaceModel, graph: LiteModel, rng: Rng, draw: Callable[[FaceModel, Rng], Site]) -> Iterator[Arrays]:
    """Whole sites: arrays of (people, scans, ...), and each person's identity code."""
    while True:
        site = draw(model, rng)
        codes = np.array([site.person(model, rng) for _ in range(PEOPLE_A_SITE)])
        scans = [_scans_of(head, site, model, graph, rng) for head in model.shapes(codes)]
        if all(len(own) == SCANS_A_PERSON for own in scans):
            arrays = {name: np.array([[scan[name] for scan in own] for own in scans]) for name in scans[0][0]}
            yield arrays | {"code": codes.astype(np.float16)}


def _scans_of(head: np.ndarray, site: Site, model: FaceModel, graph: LiteModel, rng: Rng) -> list[Arrays]:
    scans: list[Arrays] = []
    for _ in range(_MOST_TRIES):
        conditions = site.conditions(rng)
        scene = capture(model, head, replace(conditions, field=230 * conditions.scale, finest_pixel=2.1), rng)
        face = scene.points[scene.on_face]
        if len(face) < _FEWEST_FACE_POINTS:
            continue
        place = (face.mean(0) + rng.normal(0, 8, 3)).astype(np.float32)
        found = graph("unwrap_depth", place=place, depth=scene.depth, intrinsics=scene.camera.intrinsics)
        well_posed = np.trace(found["pose"].T @ scene.rotation) > 1 + 2 * np.cos(np.radians(_MOST_POSE_ERROR_DEGREES))
        if well_posed and found["quality"] > _LEAST_QUALITY:
            masked = np.float32(conditions.occluder in COVERS)
            scans.append(
                {
                    "descriptor": found["descriptor"].astype(np.float16),
                    "size": found["size"],
                    "masked": np.array(masked),
                }
            )
        if len(scans) == SCANS_A_PERSON:
            break
    return scans


def clinging_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """The maps of faces under thin cloth, which the locator takes for skin."""
    for head, conditions in people(model, rng):
        yaw, pitch, roll = rng.normal(0, [13, 10, 5])
        facing = replace(
            conditions, yaw=yaw, pitch=pitch, roll=roll, occluder=None, faults=(), field=250, finest_pixel=2.1
        )
        scene = capture(model, head, facing, rng)
        camera, (nose_x, nose_y, nose_z) = scene.camera, scene.nose_tip
        rows, columns = np.indices(scene.depth.shape)
        x, y = (camera.ppx - columns) * nose_z / camera.fx - nose_x, (rows - camera.ppy) * nose_z / camera.fy - nose_y
        depth = with_clinging_cloth(scene.depth, x / scene.size, y / scene.size, -nose_z / camera.fx, rng)
        place = rng.normal(scene.nose_tip - [0, 0, 30], 8).astype(np.float32)
        yield {
            "descriptor": graph("unwrap_depth", place=place, depth=depth, intrinsics=camera.intrinsics)[
                "descriptor"
            ].astype(np.float16)
        }


def verifier_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """The maps of things that are not faces, from the sides that a search over axes would try.

    Those that come near to fooling the locator are all kept, and a few of the rest.
    """
    for head, conditions in people(model, rng):
        conditions = replace(conditions, field=rng.uniform(300, 650), finest_pixel=rng.uniform(2.5, 5), faults=())
        views = [
            turn(),
            turn(roll=90 * int(rng.integers(1, 4))),
            *(turn(*90 * rng.integers(4, size=3)) for _ in range(2)),
        ]
        kind = rng.random()
        if kind < 0.08:  # a face that is the wrong way up, or inside out
            points = capture(
                model,
                head,
                replace(conditions, roll=rng.normal(0, 8), pitch=rng.normal(0, 10), yaw=rng.normal(0, 20)),
                rng,
            ).points
            views = [turn(roll=90), turn(roll=180), turn(180), turn(180, 0, 180)]
        elif kind < 0.25:
            points = _all_round(things.random_thing(rng), rng)
        elif kind < 0.45:
            points = photograph(things.dummy(rng), conditions, rng, np.zeros(3)).points
        else:
            points = photograph(things.random_thing(rng), conditions, rng, np.zeros(3)).points
        for view in views if len(points) else ():
            turned = points @ view.T
            for place in graph("find", points=turned)["places"][:_PLACES_A_VIEW]:
                found = graph("unwrap_points", place=place, points=turned)
                if found["quality"] > 0.05 and rng.random() < 0.12 + 100 * found["confidence"]:
                    yield {"descriptor": found["descriptor"].astype(np.float16)}


def _all_round(meshes: list[Mesh], rng: Rng, count: int = 25_000) -> np.ndarray:
    """Points on every side of a thing, with no sensor's errors, as a CAD model or a fused scan has."""
    corners = np.concatenate([mesh.vertices[mesh.triangles] for mesh in meshes])
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1).astype(float)
    chosen = corners[rng.choice(len(corners), count, p=areas / areas.sum())]
    return np.einsum("nk,nkc->nc", rng.dirichlet([1, 1, 1], count), chosen).astype(np.float32)
