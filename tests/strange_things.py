"""Kinds of things that training never renders. They measure how it generalises, so keep them out of it."""

from dataclasses import replace

import numpy as np
import trimesh

from facedi_tf import Scan
from facedi_tf.synthesis.capture import photograph, random_conditions
from facedi_tf.synthesis.meshes import Mesh, blob, rod, sheet, turn

UP, AROUND = np.meshgrid(np.linspace(0, np.pi, 70), np.linspace(0, 2 * np.pi, 110), indexing="ij")


def star_shaped(radius):
    return [
        sheet(radius[..., None] * np.stack([np.sin(UP) * np.sin(AROUND), np.cos(UP), np.sin(UP) * np.cos(AROUND)], -1))
    ]


def pumpkin(rng):
    ribs = np.cos(rng.integers(3, 14) * AROUND + rng.normal(0, 3) * UP) * np.sin(rng.integers(1, 7) * UP)
    return star_shaped(rng.uniform(65, 130) * (1 + rng.uniform(0.04, 0.3) * ribs))


def cratered_rock(rng):
    [rock] = star_shaped(np.full(UP.shape, rng.uniform(75, 130)))
    vertices = rock.vertices
    for centre in vertices[rng.integers(len(vertices), size=14)]:
        inside = (1 - np.square(vertices - centre).sum(1) / rng.uniform(20, 60) ** 2).clip(0)
        vertices = vertices * (1 - rng.uniform(0.05, 0.25) * np.sqrt(inside))[:, None]
    return [replace(rock, vertices=vertices.astype(np.float32))]


def crystal(rng):
    normals = rng.normal(size=(rng.integers(8, 30), 3))
    reach = star_shaped(np.ones(UP.shape))[0].vertices @ (normals / np.linalg.norm(normals, axis=1, keepdims=True)).T
    return star_shaped(rng.uniform(60, 100) / reach.max(1).clip(0.5).reshape(UP.shape))


def shell(rng):
    angle = UP * rng.uniform(3, 7)
    size = rng.uniform(45, 75) * np.exp(rng.uniform(0.08, 0.2) * (angle - angle.max()))
    ring = size * (1 + 0.95 * np.cos(AROUND))
    return [
        sheet(
            np.stack([ring * np.cos(angle), size * (np.sin(AROUND) - rng.uniform(0, 3)) + 60, ring * np.sin(angle)], -1)
        )
    ]


def egg_crate(rng):
    x, y = (UP / np.pi - 0.5) * rng.uniform(200, 450), (AROUND / np.pi - 1) * rng.uniform(120, 250)
    bumps = rng.uniform(5, 35) * np.sin(x / rng.uniform(8, 35)) * np.cos(y / rng.uniform(8, 45))
    return [sheet(np.stack([x, y, bumps - x**2 / rng.uniform(100, 900)], -1))]


def tree(rng):
    tips, meshes = [(np.array([0, -130, 0]), 30)], []
    for _ in range(24):
        start, radius = tips[rng.integers(len(tips))]
        tips.append((start + rng.normal([0, 50, 0], 45), radius * 0.8))
        meshes.append(rod(start, tips[-1][0], radius))
    return meshes


def chair(rng):
    width, back = rng.uniform(150, 240), rng.uniform(200, 380)
    parts = [
        blob([0, -back - 110, 180], [width, 45, 220], 0.4),
        blob([0, -back / 2 - 90, -20], [width, back / 2, 45], 0.5),
    ]
    return [*parts, blob(0, rng.uniform([80, 60, 40], [140, 110, 75]), 0.7), rod([0, -140, -20], [0, 0, -10], 18)]


def machine_part(rng):
    pieces = [
        trimesh.creation.torus(*rng.uniform([45, 12], [100, 45])),
        trimesh.creation.cone(*rng.uniform(30, 130, 2)),
    ]
    pieces.append(trimesh.creation.annulus(*rng.uniform([10, 55, 20], [50, 110, 150])))
    meshes = (Mesh(np.float32(p.vertices), np.int32(p.faces), np.full(len(p.vertices), 3, np.uint8)) for p in pieces)
    return [mesh.moved(turn(*90 * rng.integers(2, size=2)), rng.normal(0, 25, 3)) for mesh in meshes]


def helmet(rng):
    """An open shell with a peak and vents."""
    vents = np.cos(rng.integers(4, 12) * AROUND).clip(0) * np.sin(2 * UP).clip(0) * rng.uniform(0, 12)
    radius = rng.uniform(90, 135) - vents
    up = UP * rng.uniform(0.5, 0.75)
    dome = sheet(
        radius[..., None] * np.stack([np.sin(up) * np.sin(AROUND), np.cos(up), np.sin(up) * np.cos(AROUND)], -1)
    )
    return [dome, blob([0, rng.uniform(-20, 40), 100], [70, 6, rng.uniform(20, 70)])]


def boot(rng):
    length, shaft = rng.uniform(100, 160), rng.uniform(30, 200)
    sole = blob([0, -70, length - 60], [52, 12, length], 0.6)
    return [sole, blob([0, -40, length - 65], [48, 42, length - 5]), rod([0, -50, -10], [0, shaft, -20], 52)]


def gear(rng):
    radius, teeth = rng.uniform(60, 120), rng.integers(5, 20)
    tooth = blob([0, radius, 0], [1.6 * radius / teeth, rng.uniform(12, 40), 22], 0.4)
    hub = [blob(0, [radius, radius, rng.uniform(15, 60)], 0.8), rod([0, 0, -40], [0, 0, rng.uniform(40, 95)], 17)]
    return hub + [tooth.moved(turn(roll=360 * index / teeth)) for index in range(teeth)]


def pine_cone(rng):
    radii, count = rng.uniform([55, 85, 55], [95, 135, 95]), rng.integers(25, 110)
    y, angle = np.linspace(-0.97, 0.97, count), 2.4 * np.arange(count)
    tips = radii * np.stack([np.sqrt(1 - y**2) * np.sin(angle), y, np.sqrt(1 - y**2) * np.cos(angle)], 1)
    reach = rng.uniform(1.05, 1.4)
    return [blob(0, radii), *(rod(0.8 * tip, reach * tip + [0, 8, 0], 120 / count**0.5) for tip in tips)]


def pile_of_books(rng):
    tops = np.cumsum(rng.uniform(15, 55, rng.integers(4, 10)))
    books = (
        blob([0, top - tops.mean(), 0], [rng.uniform(60, 100), 22, rng.uniform(70, 125)], 0.15, steps=9) for top in tops
    )
    return [book.moved(turn(rng.normal(0, 25)), rng.normal(0, [10, 0, 10])) for book in books]


def desk_fan(rng):
    blades, length = rng.integers(2, 7), rng.uniform(45, 90)
    blade = blob([0, length, 0], [rng.uniform(20, 55), length, 4]).moved(turn(rng.uniform(10, 45)))
    motor = [blob([0, 0, -30], [45, 45, rng.uniform(50, 90)]), rod([0, 0, -60], [0, -260, -60], 22)]
    return motor + [blade.moved(turn(roll=360 * index / blades)) for index in range(blades)]


def cactus(rng):
    height, radius = rng.uniform(90, 160), rng.uniform(45, 85)
    meshes = [blob(0, [radius, height, radius], 0.85), blob([0, -height - 40, 0], [95, 65, 95], 0.4)]
    for yaw in rng.uniform(-180, 180, rng.integers(1, 5)):
        elbow = np.array([0, rng.uniform(-60, 30), radius + rng.uniform(0, 40)])
        arm = [rod(elbow * [1, 1, 0], elbow, 20), rod(elbow, elbow + [0, rng.uniform(20, 90), 0], 20)]
        meshes += [part.moved(turn(yaw)) for part in arm]
    return meshes


def buttoned_cushion(rng):
    x, y = 2 * UP / np.pi - 1, AROUND / np.pi - 1
    z = rng.uniform(40, 110) * np.sqrt((1 - x**4).clip(0) * (1 - y**4).clip(0))
    for across, up in rng.uniform(0, 0.6, (rng.integers(1, 4), 2)) * [1, rng.choice([-1, 1])]:
        z *= 1 - rng.uniform(0.15, 0.5) * np.exp(-np.hypot(abs(x) - across, y - up) / 0.15)
    width, height = rng.uniform(80, 190, 2)
    return [sheet(np.stack([x * width, y * height, side * z], -1)) for side in (-1, 1)]


# The first row and the cactus guided the verifier's design. Carvings and dummies resemble pumpkins, rocks and cacti.
KINDS = (
    *(pumpkin, cratered_rock, crystal, shell, egg_crate, tree, chair, machine_part),
    *(helmet, boot, gear, pine_cone, pile_of_books, desk_fan, cactus, buttoned_cushion),
)


def strange_scan(number):
    """The kinds in turn, as depth frames and as clouds in unknown axes, which get every guess."""
    rng = np.random.default_rng(number)
    rotation = turn(*rng.normal(0, rng.choice([15, 90]), 3))
    meshes = [mesh.moved(rotation) for mesh in KINDS[number % len(KINDS)](rng)]
    taken = photograph(meshes, replace(random_conditions(rng), field=480, finest_pixel=2.4), rng, np.zeros(3))
    as_cloud = number // len(KINDS) % 2
    return Scan.from_points(taken.points) if as_cloud else Scan.from_depth(taken.depth, taken.camera)
