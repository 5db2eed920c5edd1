"""Rendered face maps for the embedder and the verifier, with the errors that the locator really makes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile

import numpy as np

from facedi_tf.bundles.lite import Arrays, LiteModel
from facedi_tf.synthesis import things
from facedi_tf.synthesis.capture import RANDOM_COVER, Conditions, capture, photograph
from facedi_tf.synthesis.covers import with_clinging_cloth
from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.meshes import Mesh, turn
from facedi_tf.synthesis.procedural import procedural_model
from facedi_tf.synthesis.sites import SITES, Site
from facedi_tf.training.compact.views import people

Rng = np.random.Generator
PEOPLE_A_SITE, SCANS_A_PERSON = 8, 4
_MOST_TRIES = 24  # for one person's scans
_FEWEST_FACE_POINTS = 30
_MOST_POSE_ERROR_DEGREES = 20  # a map from a pose that is further off says nothing about identity
_LEAST_QUALITY = 0.1
_HIDDEN_SHARE = 0.4  # a face that is covered more is kept whatever the locator makes of it
_NOSE_FROM_MIDDLE_MM = (0, 0, 30)
_CLINGING_SHARE = 0.55  # of the face, under thin cloth
_PLACES_A_VIEW = 2


def site_examples(kind: str, model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """Whole sites: arrays of (people, scans, ...), and each person's identity `code`.

    `template` is their first scan as the model that training starts from would have enrolled it.
    """
    while True:
        site = SITES[kind](model, rng)
        codes = np.array([site.person(model, rng) for _ in range(PEOPLE_A_SITE)])
        rendered = (_person(head, site, model, graph, rng) for head in model.shapes(codes))
        if len(persons := list(takewhile(bool, rendered))) == PEOPLE_A_SITE:
            yield _stacked(persons) | {"code": codes.astype(np.float16)}


def _person(head: np.ndarray, site: Site, model: FaceModel, graph: LiteModel, rng: Rng) -> Arrays:
    """Empty if too few of their scans are usable."""
    tries = (_mapped(head, site.conditions(rng), model, graph, rng) for _ in range(_MOST_TRIES))
    usable = list(islice(filter(None, tries), SCANS_A_PERSON))
    if len(usable) < SCANS_A_PERSON:
        return {}
    scans, frames = zip(*usable, strict=True)
    return _stacked(scans) | {"template": graph("template", **frames[0])["embedding"].astype(np.float16)}


def _mapped(
    head: np.ndarray, conditions: Conditions, model: FaceModel, graph: LiteModel, rng: Rng
) -> tuple[Arrays, Arrays] | None:
    """One scan's map and labels, and the graph's inputs that gave it."""
    scene = capture(model, head, replace(conditions, field=230 * conditions.scale, finest_pixel=2.1), rng)
    face, is_hidden = scene.points[scene.on_face], scene.covered > _HIDDEN_SHARE
    if len(face) < _FEWEST_FACE_POINTS and not is_hidden:
        return None
    # The finder marks the middle of a cover, and a second pass moves to what is bare.
    on_the_cover = is_hidden and (len(face) < _FEWEST_FACE_POINTS or rng.random() < 0.6)
    place = rng.normal(scene.nose_tip - _NOSE_FROM_MIDDLE_MM if on_the_cover else face.mean(0), 8).astype(np.float32)
    frame = {"place": place, "depth": scene.depth, "intrinsics": scene.camera.intrinsics}
    found = graph("unwrap_depth", **frame)
    well_posed = np.trace(found["pose"].T @ scene.rotation) > 1 + 2 * np.cos(np.radians(_MOST_POSE_ERROR_DEGREES))
    if not (is_hidden or (well_posed and found["quality"] > _LEAST_QUALITY)):
        return None
    labels = {"size": found["size"], "covered": np.array(scene.covered, np.float32)}
    return labels | {"descriptor": found["descriptor"].astype(np.float16)}, frame


def _stacked(rows: Sequence[Arrays]) -> Arrays:
    return {name: np.stack([row[name] for row in rows]) for name in rows[0]}


def covered_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """Maps for the verifier, which needs more covers than there are sites."""
    for head, conditions in people(model, rng):
        if mapped := _mapped(head, replace(conditions, occluder=RANDOM_COVER), model, graph, rng):
            yield mapped[0]


def plain_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """The built-in model's plainer heads, bare and covered. The locator takes shallow eyes for a cover."""
    for head, conditions in people(plain := procedural_model(), rng):
        if mapped := _mapped(head, conditions, plain, graph, rng):
            yield mapped[0]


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
        place = rng.normal(scene.nose_tip - _NOSE_FROM_MIDDLE_MM, 8).astype(np.float32)
        found = graph("unwrap_depth", place=place, depth=depth, intrinsics=camera.intrinsics)
        yield {"descriptor": found["descriptor"].astype(np.float16), "covered": np.array(_CLINGING_SHARE, np.float32)}


def non_face_examples(model: FaceModel, graph: LiteModel, rng: Rng) -> Iterator[Arrays]:
    """The maps of things that are not faces, from the sides that a search over axes would try.

    Those that come near to fooling the locator are all kept, and a few of the rest.
    """
    for head, conditions in people(model, rng):
        field, pixel = rng.uniform(300, 650), rng.uniform(2.5, 5)
        conditions = replace(conditions, field=field, finest_pixel=pixel, faults=(), occluder=None)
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
