"""Everything in a scene that is not the face: hair, glasses, hands, a torso, a room.

Props are placed in the head frame and drawn anew for each capture, so none of them tells who it is.
"""

from dataclasses import replace

import numpy as np

from facedi_tf.synthesis.face_model import FaceModel
from facedi_tf.synthesis.meshes import Material, Mesh, blob, panel, rod, sheet, turn

Rng = np.random.Generator


def groomed_head(model: FaceModel, vertices: np.ndarray, rng: Rng, beard: bool) -> Mesh:
    """The head with a random hairline, fringe and thickness of hair, and perhaps a beard."""
    longitude, latitude = model.angles
    side = np.abs(longitude)
    front = rng.uniform(20, 40) if rng.random() < 0.12 else rng.uniform(48, 72)
    parting = rng.normal(0, 0.1) * np.clip(longitude, -60, 60)
    hairline = np.interp(side, [0, 45, rng.uniform(65, 92), 105, 130], [front, front, 34, 15, -25]) + parting
    hair = np.clip((latitude - hairline) / rng.uniform(4, 18), 0, 1) * (rng.random() < 0.93)
    height = hair * rng.uniform(2, 18) * (1 + rng.uniform(0, 1.5) * np.clip(latitude / 60, 0, 1))
    if beard:
        line = np.interp(side, [0, 25, 60, 85], [-33, -26, -18, 5])
        reach = np.clip((rng.choice([28, 95, 95]) - side) / 10, 0, 1) * np.clip(1 - model.below_jaw / 20, 0, 1)
        height += np.clip((line - latitude) / 15, 0, 1) * reach * (1 + rng.exponential(3))
    materials = np.where(model.is_face, Material.FACE, Material.OTHER).astype(np.uint8)
    materials[hair > 0.1] = Material.HAIR
    return Mesh(vertices + model.normals * height[:, None].astype(np.float32), model.triangles, materials)


def long_hair(rng: Rng) -> list[Mesh]:
    """A curtain that hangs around the head and leaves the face open."""
    longitude = np.radians(np.linspace(rng.uniform(38, 95), 360 - rng.uniform(38, 95), 28))
    y = np.linspace(140, -rng.uniform(40, 300), 16)[:, None]
    dome = np.sqrt(1 - np.clip((y - 35) / 108, 0, 1) ** 2) + rng.uniform(0, 0.3) * np.clip(-y / 200, 0, 1)
    ring = dome * (1 + rng.normal(0, 0.035, len(longitude)))
    x = rng.uniform(84, 108) * ring * np.sin(longitude)
    z = rng.uniform(98, 115) * ring * np.cos(longitude) - 122
    return [sheet(np.stack([x, np.broadcast_to(y, x.shape), z], -1), Material.HAIR)]


def hat(rng: Rng) -> list[Mesh]:
    brim = rng.uniform(68, 95)
    crown = blob([0, brim + 20, -120], [90, rng.uniform(45, 70), 112], 0.8)
    return [crown, blob([0, brim, -30], [75, 5, rng.uniform(10, 80)])]


def glasses(rng: Rng) -> list[Mesh]:
    """Frames and arms. Clear lenses let the sensor through; a third of pairs do not."""
    around = np.linspace(0, 2 * np.pi, 17)[:, None]
    width, height, rim = rng.uniform(23, 29), rng.uniform(14, 22), rng.uniform(0.7, 2.5)
    y, z = rng.uniform(23, 32), rng.uniform(-24, -14)
    inner = 0 if rng.random() < 0.33 else 1 - 2 * rim / height
    scale = np.array([inner, 1])
    parts = [rod([-8, y + 6, z], [8, y + 6, z], rim)]
    for side in (-1, 1):
        lens_x = side * 33 + width * scale * np.cos(around)
        lens_y = y + height * scale * np.sin(around)
        parts.append(sheet(np.stack([lens_x, lens_y, z - lens_x**2 / 450], -1)))
        parts.append(rod([side * 66, y + 7, z - 10], [side * 82, y + 5, -115], rim + 0.7))
    return parts


def hand(rng: Rng) -> list[Mesh]:
    """A hand and forearm over the mouth, an eye or a cheek."""
    parts = [blob([0, -55, 0], [42, 52, 14], 0.7), rod([0, -95, 0], [0, -340, rng.uniform(-30, 90)], 31)]
    spread = rng.uniform(1, 1.6)
    for x in (-30, -10, 10, 30):
        parts.append(rod([x, -15, 0], [x * spread, 62 - 0.5 * abs(x), -rng.uniform(0, 14)], 9))
    parts.append(rod([36, -70, 0], [68, -15, -8], 10))
    side = int(rng.choice([-1, 1]))
    x, y, z, yaw, roll = [(10, -55, 16, 10, 70), (48, 25, -5, 25, 25), (72, -45, -42, 60, 5)][rng.integers(3)]
    rotation = turn(side * yaw, rng.normal(0, 8), side * roll + rng.normal(0, 15))
    return [part.moved(rotation, rng.normal([side * x, y, z], [8, 10, 4])) for part in parts]


def paper(rng: Rng) -> list[Mesh]:
    """A sheet held over one half of the face."""
    direction = turn(roll=rng.choice([0, 90, -90]) + rng.normal(0, 10))
    offset = direction @ [0, -rng.uniform(108, 135), rng.uniform(12, 45)]
    return [panel(rng.uniform(150, 290), 200).moved(turn(*rng.normal(0, 7, 2)) @ direction, offset)]


def card(rng: Rng) -> list[Mesh]:
    """A card, book or bag that hides most of the face, or all of it. It may hang there without a hand."""
    width, height = rng.uniform(150, 330, 2)
    top = rng.uniform(-25, 30) if rng.random() < 0.5 else rng.uniform(60, 170)
    shape = panel(width, height) if rng.random() < 0.75 else blob(0, [width / 2, height / 2, 25], 0.6)
    place = [rng.normal(0, 15), top - height / 2, 20 + rng.exponential(30)]
    return [shape.moved(turn(*rng.normal(0, 8, 3)), place), *hand(rng)[: 2 * rng.integers(2)]]


def goggles(rng: Rng) -> list[Mesh]:
    """A visor, a pair of goggles or a band, over the eyes or the forehead."""
    y = rng.choice([30, 30, 75]) + rng.normal(0, 3)
    return [blob([0, y, -75], [rng.uniform(74, 90), rng.uniform(14, 30), rng.uniform(62, 80)], rng.uniform(0.5, 0.9))]


def torso(rng: Rng) -> list[Mesh]:
    """Neck, shoulders and arms, in clothes of any bulk."""
    shoulder, top = rng.uniform(165, 235), -rng.uniform(105, 165)
    depth, z = rng.uniform(95, 145), rng.uniform(-165, -115)
    parts = [
        rod([0, -50, -128], [0, -190, -138], rng.uniform(44, 53)),
        blob([0, top - 320, z], [shoulder - 15, 320, depth], 0.6, steps=17),
        blob([0, top - 55, z - 10], [shoulder, 70, 0.65 * depth]),
    ]
    for side in (-1, 1):
        elbow = [side * (shoulder + rng.uniform(0, 70)), top - 370, z + rng.uniform(-40, 150)]
        parts.append(rod([side * (shoulder - 20), top - 75, z], elbow, rng.uniform(42, 58)))
    if rng.random() < 0.3:  # a collar, scarf or hood
        parts.append(blob([0, top + 10, -140], rng.uniform([65, 25, 70], [115, 55, 105])))
    return parts


def lump(rng: Rng, radii: np.ndarray) -> Mesh:
    """A bag, cushion or plant: as bumpy as a face, without being one."""
    sphere = blob(0, 1, steps=21)
    sharpness = rng.uniform(5, 60, 24)
    closeness = sphere.vertices @ sphere.vertices[rng.integers(len(sphere.vertices), size=24)].T
    radius = 1 + np.exp((closeness - 1) * sharpness) @ rng.normal(0, rng.uniform(0.03, 0.16), 24)
    return replace(sphere, vertices=(sphere.vertices * radius[:, None] * radii).astype(np.float32))


def clutter(rng: Rng, count: int, nearest: float = -280) -> list[Mesh]:
    """Balls, boxes, poles and lumps, many of them the size of a head, centred no nearer than `nearest`."""
    things = []
    for _ in range(count):
        radii = rng.uniform(55, 135) * np.exp(rng.normal(0, rng.choice([0.03, 0.25, 0.8]), 3))
        radii = np.minimum(radii, [400, 400, 150])
        thing = lump(rng, radii) if rng.random() < 0.4 else blob(0, radii, float(rng.choice([1.0, 1.0, 0.6, 0.2])))
        place = rng.uniform([-380, -380, nearest - 450], [380, 380, nearest])
        things.append(thing.moved(turn(*rng.normal(0, 25, 3)), place))
    return things


def wall(rng: Rng) -> list[Mesh]:
    return [panel(6000, 6000).moved(turn(*rng.normal(0, [15, 5])), [0, 0, -270 - rng.exponential(450)])]


OCCLUDERS = {"glasses": glasses, "hand": hand, "paper": paper, "hat": hat, "goggles": goggles}
