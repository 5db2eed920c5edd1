"""Things that are not faces, for the model to refuse. Most are about the size of a head, and centred on the origin."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from facedi_tf.synthesis import props
from facedi_tf.synthesis.meshes import Mesh, blob, panel, rod, sheet, turn
from facedi_tf.synthesis.odds import pick
from facedi_tf.synthesis.sensors import waves

Rng = np.random.Generator
_CARVING_STEPS = 48


def _any_turn(rng: Rng) -> np.ndarray:
    return turn(*rng.uniform(-180, 180, 3))


def ball(rng: Rng) -> list[Mesh]:
    radii = rng.uniform(50, 125) * np.exp(rng.normal(0, 0.15, 3))
    return [props.lump(rng, radii) if rng.random() < 0.7 else blob(0, radii, rng.uniform(0.5, 1.5), steps=25)]


def carving(rng: Rng) -> list[Mesh]:
    """A head-sized solid in deep relief. Now and then its bumps fall where a nose and brows would be."""
    solid = blob(0, rng.uniform([60, 80, 60], [115, 135, 115]), rng.uniform(0.7, 1.2), steps=_CARVING_STEPS)
    grid = (_CARVING_STEPS, 2 * _CARVING_STEPS)
    relief = np.zeros(grid)
    for _ in range(rng.integers(1, 4)):
        grain = np.ceil(np.multiply(grid, rng.uniform(1, 3, 2))).astype(int)  # stretched, bumps become ridges
        field = ndimage.zoom(waves(tuple(grain), rng.uniform(4, 14), rng), np.divide(grid, grain), order=1)
        relief += rng.uniform(0.03, 0.13) * (field if rng.random() < 0.7 else rng.choice([-1.5, 1.5]) * np.abs(field))
    relief = (relief + relief[:, ::-1]) * 0.5**0.5 if rng.random() < 0.5 else relief
    return [replace(solid, vertices=solid.vertices * np.exp(relief - relief.mean(), dtype=np.float32).reshape(-1, 1))]


def dummy(rng: Rng) -> list[Mesh]:
    """An egg with a knob or two, or another thing, on a stand or on shoulders. Its outline is a person's."""
    if rng.random() < 0.6:
        radii = rng.uniform([55, 85, 55], [95, 150, 105])
        head = [blob(0, radii, rng.uniform(0.7, 1.1), steps=25)]
        for _ in range(rng.integers(1, 3)):
            direction = rng.normal([0, -0.1, 1], [0.15, 0.35, 0])
            knob = blob(0, rng.uniform(10, [28, 45, 40]), rng.uniform(0.5, 1.3), steps=9)
            head.append(knob.moved(turn(0, rng.normal(0, 20)), radii * direction / np.linalg.norm(direction)))
    else:
        head = (ball, carving, toy, vessel)[rng.integers(4)](rng)
    if rng.random() < 0.5:
        stand = [part.moved(np.eye(3), [0, -20, 120]) for part in props.torso(rng)]
    else:
        stand = [blob([0, -rng.uniform(140, 220), 0], rng.uniform([60, 60, 60], [200, 90, 130]), rng.uniform(0.2, 1))]
    rotation = turn(*rng.normal(0, [30, 15, 8]))
    return [mesh.moved(rotation) for mesh in head + stand]


def tube(rng: Rng) -> list[Mesh]:
    """A hose or cable along a closed wandering curve."""
    time = np.linspace(0, 2 * np.pi, 120)[:, None]
    speeds = rng.integers(1, 7, 3)
    path = np.hstack([np.cos(time * speeds), np.sin(time * speeds)]) @ rng.normal(0, rng.uniform(15, 70), (6, 3))
    along = np.gradient(path, axis=0)
    across = np.cross(along, rng.normal(size=3))
    sides = [side / np.linalg.norm(side, axis=1, keepdims=True) for side in (across, np.cross(along, across))]
    around = np.linspace(0, 2 * np.pi, 15)[:, None, None]
    return [sheet(path + rng.uniform(8, 55) * (np.cos(around) * sides[0] + np.sin(around) * sides[1]))]


def vessel(rng: Rng) -> list[Mesh]:
    """A vase, mug, lamp or kettle, perhaps with a spout or handle."""
    height = np.linspace(-1, 1, 24)[:, None] * rng.uniform(50, 170)
    radius = rng.uniform(35, 100) * np.exp(0.3 * waves((24, 1), rng.uniform(3, 12), rng))
    around = np.linspace(0, 2 * np.pi, 33)
    body = sheet(np.stack(np.broadcast_arrays(radius * np.sin(around), height, radius * np.cos(around)), -1))
    spout = rod(
        [0, rng.normal(0, 30), 0], [0, rng.normal(0, 40), radius.mean() + rng.uniform(10, 70)], rng.uniform(7, 22)
    )
    return [body, spout][: rng.integers(1, 3)]


def toy(rng: Rng) -> list[Mesh]:
    """Blobs in mirrored pairs, as on a soft toy, a bag or an appliance."""
    radii = rng.uniform(50, 115, 3)
    parts = [blob(0, radii, rng.uniform(0.4, 1.2), steps=17)]
    for _ in range(rng.integers(1, 7)):
        direction = rng.normal([0, 0, 0.8], [float(rng.choice([0, 0.8])), 0.8, 0.5])
        place, size = radii * direction / np.linalg.norm(direction), rng.uniform(12, 55) * np.exp(rng.normal(0, 0.3, 3))
        parts += [blob(place * [side, 1, 1], size, steps=9) for side in (-1, 1)]
    return parts


def cloth(rng: Rng) -> list[Mesh]:
    """Crumpled or draped fabric, paper or ground, flat or over a dome."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, 56) * rng.uniform(110, 330)] * 2)
    z = np.sum([length * rng.uniform(0, 2) * waves(x.shape, length, rng) for length in rng.uniform(2, 16, 2)], 0)
    z = np.abs(z) * rng.choice([-1, 1]) if rng.random() < 0.5 else z
    z = (z + z[:, ::-1]) / 2 if rng.random() < 0.3 else z
    dome = rng.uniform(0, 130) * np.exp(-((x / rng.uniform(60, 130)) ** 2) - (y / rng.uniform(80, 250)) ** 2)
    return [sheet(np.stack([x, y, z + dome], -1))]


def photo(rng: Rng) -> list[Mesh]:
    """A sheet that is flat, bent, or folded down the middle."""
    x, y = np.meshgrid(np.linspace(-1, 1, 21) * rng.uniform(70, 150), np.linspace(-1, 1, 21) * rng.uniform(100, 150))
    bend = rng.uniform(0, 110) * np.abs(x / x.max()) ** rng.uniform(1, 2.5) + rng.uniform(0, 40) * (y / y.max()) ** 2
    return [sheet(np.stack([x, y, 60 - bend * (rng.random() < 0.8)], -1))]


def heap(rng: Rng) -> list[Mesh]:
    """Leaves, fruit, tools or boxes."""
    size, stretch, roundness = rng.uniform(18, 60), rng.uniform(0.1, 1), float(rng.choice([0.2, 0.6, 1.0, 1.0]))
    shapes = (
        blob(0, np.minimum(size * np.exp(rng.normal(0, stretch, 3)), 170), roundness, steps=7)
        for _ in range(rng.integers(3, 25))
    )
    return [shape.moved(_any_turn(rng), rng.normal(0, 55, 3)) for shape in shapes]


def hands(rng: Rng) -> list[Mesh]:
    return [part for _ in range(rng.integers(1, 4)) for part in props.hand(rng)]


def body(rng: Rng) -> list[Mesh]:
    """Shoulders, chest and arms."""
    place = rng.uniform([-180, 80, 40], [180, 350, 110])
    return [part.moved(np.eye(3), place) for part in props.torso(rng)]


def tabletop(rng: Rng) -> list[Mesh]:
    meshes = [panel(1400, 900).moved(turn(0, -90), [0, -90, 0])]
    for _ in range(rng.integers(2, 7)):
        place, size = rng.normal(0, [130, 10, 110]), np.float32(rng.uniform(0.4, 1))
        thing = (vessel, ball, toy, heap)[rng.integers(4)](rng)
        meshes += [replace(mesh, vertices=mesh.vertices * size).moved(np.eye(3), place) for mesh in thing]
    tilt = turn(0, rng.uniform(0, 70))
    return [mesh.moved(tilt) for mesh in meshes]


def room(rng: Rng) -> list[Mesh]:
    return props.wall(rng) + props.clutter(rng, int(rng.integers(12)), nearest=100)


_ODDS: dict[Callable[[Rng], list[Mesh]], float] = {
    ball: 2,
    carving: 8,
    tube: 3,
    vessel: 1.5,
    toy: 3,
    cloth: 3,
    photo: 1,
    heap: 2,
    hands: 1,
    body: 2,
    tabletop: 2,
    room: 1.5,
}


def random_thing(rng: Rng) -> list[Mesh]:
    rotation = _any_turn(rng) if rng.random() < 0.3 else turn(*rng.normal(0, [25, 12, 10]))
    kind = pick(_ODDS, rng)
    return [mesh.moved(rotation) for mesh in kind(rng)]
