"""One capture: a head, dressed and posed in a scene, through a sensor."""

from dataclasses import dataclass, replace

import numpy as np

from facedi_tf.scans.camera import Camera
from facedi_tf.synthesis import props
from facedi_tf.synthesis.covers import COVERS
from facedi_tf.synthesis.face_model import EXPRESSIONS, FaceModel
from facedi_tf.synthesis.faults import FAULTS
from facedi_tf.synthesis.meshes import Material, Mesh, turn
from facedi_tf.synthesis.random_covers import random_cover
from facedi_tf.synthesis.rasteriser import rasterise
from facedi_tf.synthesis.sensors import SENSORS, sense

_NECK = np.array([0, -65, -125], np.float32)
_SUBJECT_DEPTH_MM = 200
_DARK_DELAYS_MM = (10, 4.5, 8)  # at most, of eyes, their sockets and brows
RANDOM_COVER = "random_cover"  # as an occluder
_FACE_COVERS = COVERS | {RANDOM_COVER: random_cover}
_SLIP_DEGREES, _SLIP_MM = 1.5, (1.5, 2, 0.7)  # of a random cover, from one capture to the next
_FACE_MIDDLE_MM, _FACE_SPREAD_MM = (0, 10), (60, 55)  # where a cover counts most, across and up
_LEAST_FACING = 0.25  # the cosine between skin that is in view and the line of sight


@dataclass(frozen=True)
class Conditions:
    """Angles are in degrees and relative to the line of sight; lengths are in mm."""

    sensor: str = "structured_light"
    distance: float = 800
    yaw: float = 0
    pitch: float = 0
    roll: float = 0
    expression: str = "neutral"
    occluder: str | None = None
    beard: bool = False
    torso: bool = True
    room: bool = False
    bearing: tuple[float, float] = (0, 0)  # of the head from the optical axis, to the right and up
    field: float = 280  # width of the view at the head
    finest_pixel: float = 1.2  # finer sensors are rendered with pixels skipped, to save time
    focal_error: tuple[float, float] = (1, 1)  # the reported fx and fy, over the true ones
    scale: float = 1  # of the whole person
    faults: tuple[str, ...] = ()
    seed: int | None = None  # captures that share it share their faults and the shape of what is worn
    same_sensor: bool = False  # and the sensor's own errors too


@dataclass(frozen=True)
class Capture:
    depth: np.ndarray
    camera: Camera
    materials: np.ndarray
    rotation: np.ndarray  # head frame -> scan frame
    origin: np.ndarray  # of the head frame
    nose_tip: np.ndarray
    size: float = 1  # of the face, over the mean face's
    covered: float = 0  # the share of the face in view that hair or anything but glasses hides

    @property
    def points(self) -> np.ndarray:
        return self.camera.unproject(self.depth)

    @property
    def on_face(self) -> np.ndarray:
        """Which of the points are bare face."""
        return self.materials[self.depth > 0] == Material.FACE


def random_conditions(rng: np.random.Generator, sensor: str | None = None) -> Conditions:
    """The training mix. It leans on coarse sensors and turned heads, where recognition is hard."""
    sensor = sensor or str(rng.choice(list(SENSORS), p=[0.1, 0.2, 0.6, 0.1]))
    far = sensor != "stereo" and rng.random() < 0.04
    poses = [
        (rng.normal(0, 9), rng.normal(0, 9)),
        (rng.uniform(-95, 95), rng.normal(0, 13)),
        (rng.normal(0, 12), rng.uniform(-55, 50)),
        (rng.uniform(-70, 70), rng.uniform(-40, 40)),
    ]
    yaw, pitch = poses[rng.choice(4, p=[0.28, 0.4, 0.22, 0.1])]
    return Conditions(
        sensor=sensor,
        distance=rng.uniform(1100, 2000) if far else rng.uniform(*SENSORS[sensor].distances),
        yaw=yaw,
        pitch=pitch,
        roll=rng.uniform(-48, 48) if rng.random() < 0.15 else rng.normal(0, 7),
        expression=str(rng.choice(list(EXPRESSIONS), p=[0.54, 0.13, 0.17, 0.07, 0.04, 0.05])),
        occluder=str(rng.choice(list(props.OCCLUDERS), p=[0.4, 0.28, 0.16, 0.12, 0.04]))
        if rng.random() < 0.22
        else None,
        beard=rng.random() < 0.1,
        torso=rng.random() < 0.9,
        room=rng.random() < 0.25,
        bearing=(rng.normal(0, 8), rng.normal(0, 6)),
        finest_pixel=1.8,
        focal_error=(1 + rng.normal(0, 0.008),) * 2,
    )


def capture(model: FaceModel, shape: np.ndarray, conditions: Conditions, rng: np.random.Generator) -> Capture:
    """Render the person whose neutral head is `shape`. Hair and clothes are new each time."""
    face_rng, props_rng, sensor_rng = rng.spawn(3)
    origin, size = model.frame_of(shape)
    # Props are made for a head of the mean size, so the person is dressed at that size.
    vertices = (shape - origin) / size + model.random_expression(conditions.expression, face_rng)
    size *= float(conditions.scale)
    rotation = turn(conditions.yaw, conditions.pitch, conditions.roll)
    seen = vertices
    if SENSORS[conditions.sensor].is_time_of_flight:  # dark and wet surfaces read as farther away
        teeth = 14 if conditions.expression in ("grin", "open_mouth") else 2
        delays = (sensor_rng.random(4) ** 1.5 * [*_DARK_DELAYS_MM, teeth]).astype(np.float32)
        seen = vertices - np.outer(delays @ model.dark_patches, rotation[2])
    meshes = _dressed_person(model, seen, rotation, conditions, props_rng)
    meshes = [replace(mesh, vertices=mesh.vertices * size) for mesh in meshes]
    scene = photograph(meshes, conditions, sensor_rng, aim=rotation @ [0, 0, -45 * size])
    rotation = scene.rotation @ rotation
    nose_tip = scene.origin + size * rotation @ vertices[model.nose_tip] / [*conditions.focal_error, 1]
    scene = replace(scene, rotation=rotation, nose_tip=nose_tip, size=size)
    if conditions.occluder == "glasses":
        return scene
    return replace(scene, covered=_covered_share(scene, model, vertices, conditions.focal_error))


def _covered_share(scene: Capture, model: FaceModel, vertices: np.ndarray, focal_error: tuple[float, float]) -> float:
    """The middle of the face counts most: hair on the forehead hides little of who someone is."""
    skin, camera = vertices[model.face_sample], scene.camera
    x, y, z = (scene.origin + scene.size * skin @ scene.rotation.T / [*focal_error, 1]).T
    rows = np.rint(camera.ppy + camera.fy * y / z).astype(int).clip(0, camera.height - 1)
    columns = np.rint(camera.ppx - camera.fx * x / z).astype(int).clip(0, camera.width - 1)
    facing = model.normals[model.face_sample] @ (-scene.origin @ scene.rotation) / np.linalg.norm(scene.origin)
    weights = np.exp(-np.square((skin[:, :2] - _FACE_MIDDLE_MM) / _FACE_SPREAD_MM).sum(1)) * (facing > _LEAST_FACING)
    return float(weights @ (scene.materials[rows, columns] > Material.FACE) / (weights.sum() + 1e-9))


def photograph(meshes: list[Mesh], conditions: Conditions, rng: np.random.Generator, aim: np.ndarray) -> Capture:
    """Put the point `aim` of the meshes in the middle of the view, and sense them."""
    sensor, distance = SENSORS[conditions.sensor], conditions.distance
    if conditions.room:
        meshes = meshes + props.wall(rng) + props.clutter(rng, int(rng.integers(5)))
    sight = turn(-conditions.bearing[0], conditions.bearing[1])
    target = sight @ np.array([0, 0, -distance])
    origin = target - sight @ aim

    pixel_mm = max(distance / sensor.focal, conditions.finest_pixel)
    size, focal = round(conditions.field / pixel_mm), distance / pixel_mm
    ppx, ppy = size / 2 + focal * target[:2] / target[2] * [1, -1]
    camera = Camera(size, size, focal, focal, float(ppx), float(ppy))
    depth, materials = rasterise((mesh.moved(sight, origin) for mesh in meshes), camera)
    depth = sense(
        sensor, depth, materials, pixel_mm, -target[2], rng, _shared(conditions, rng) if conditions.same_sensor else rng
    )
    for fault in conditions.faults:
        subject = (depth > 0) & (np.abs(depth + target[2]) < _SUBJECT_DEPTH_MM)
        if subject.any():
            spoilt = FAULTS[fault](depth, subject, pixel_mm, _shared(conditions, rng), rng)
            depth = np.where(subject, spoilt, depth).astype(np.float32)

    error_x, error_y = conditions.focal_error
    camera = replace(camera, fx=focal * error_x, fy=focal * error_y)
    origin[:2] /= conditions.focal_error
    return Capture(depth, camera, materials, sight, origin, origin)


def _shared(conditions: Conditions, own: np.random.Generator) -> np.random.Generator:
    return own if conditions.seed is None else np.random.default_rng(conditions.seed)


def _worn(occluder: str | None, face: np.ndarray, rng: np.random.Generator) -> list[Mesh]:
    if occluder is None:
        return []
    if occluder in _FACE_COVERS:
        return _FACE_COVERS[occluder](face, rng)
    return (props.OCCLUDERS | {"card": props.card})[occluder](rng)


def _dressed_person(
    model: FaceModel, vertices: np.ndarray, rotation: np.ndarray, conditions: Conditions, rng: np.random.Generator
) -> list[Mesh]:
    """The body follows part of the head's turn, and the neck twists between the two."""
    follow = rng.uniform(0, 1) ** 2
    body = turn(*follow * np.array([conditions.yaw, 0.4 * conditions.pitch, conditions.roll]) + rng.normal(0, 5, 3))
    body_offset = (rotation - body) @ _NECK
    worn = _worn(conditions.occluder, vertices[model.is_face], _shared(conditions, rng))
    if conditions.occluder == RANDOM_COVER:
        worn = [mesh.moved(turn(*rng.normal(0, _SLIP_DEGREES, 3)), rng.normal(0, _SLIP_MM)) for mesh in worn]
    # The flesh under the jaw stretches when the head tips back, and folds when it nods.
    fold = rng.normal(0, 1.5) + rng.uniform(0.03, 0.36) * min(conditions.pitch, 0.7 * conditions.pitch)
    vertices = vertices + model.normals * (np.float32(fold) * np.exp(-np.square((model.below_jaw + 4) / 20)))[:, None]
    head = props.groomed_head(model, vertices, rng, conditions.beard)
    if rng.random() < 0.3:
        worn += props.long_hair(rng)

    with_head, with_body = head.moved(rotation).vertices, head.moved(body, body_offset).vertices
    twist = np.clip((model.below_jaw[:, None] + 5) / 60, 0, 1)
    meshes = [replace(head, vertices=with_head + twist * (with_body - with_head))]
    meshes += [mesh.moved(rotation) for mesh in worn]
    if conditions.torso:
        meshes += [mesh.moved(body, body_offset) for mesh in props.torso(rng)]
    return meshes
