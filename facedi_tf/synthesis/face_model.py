"""A linear face model: mean + identity modes + expression modes.

The head frame is in mm, with the mean nose tip at the origin, y up and +z out of the face.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import trimesh

HEAD_CENTRE = np.array([0, 10, -95], np.float32)

# Each expression switches on the modes whose names start like this, up to the given weight.
EXPRESSIONS: dict[str, dict[str, float]] = {
    "neutral": {},
    "smile": {"mouthSmile": 1.2, "cheekRaiser": 0.3},
    "grin": {
        "mouthSmile": 1.4,
        "cheekRaiser": 0.3,
        "mouthUpperUp": 0.7,
        "mouthLowerDown": 0.8,
        "mouthStretch": 0.4,
        "jawOpen": 0.15,
    },
    "open_mouth": {"jawOpen": 0.65, "browInnerUp": 0.5, "browOuterUp": 0.5},
    "frown": {"browDown": 1.0, "mouthFrown": 0.7, "noseSneer": 0.5, "eyeSquint": 0.6},
    "pout": {"mouthPucker": 0.8, "cheekPuff": 0.4},
}


@dataclass(frozen=True, eq=False)
class FaceModel:
    mean: np.ndarray  # (V, 3)
    triangles: np.ndarray  # (T, 3)
    identity: np.ndarray  # (K, V, 3) offsets for N(0, 1) weights
    expression: np.ndarray  # (E, V, 3) offsets for weights from 0 to 1
    expression_names: tuple[str, ...]
    nose_tip: int

    @cached_property
    def normals(self) -> np.ndarray:
        mesh = trimesh.Trimesh(self.mean, self.triangles, process=False)
        return np.array(mesh.vertex_normals, np.float32)

    @cached_property
    def angles(self) -> tuple[np.ndarray, np.ndarray]:
        """Each vertex's longitude and latitude around the head's centre, in degrees."""
        x, y, z = (self.mean - HEAD_CENTRE).T
        return np.degrees(np.arctan2(x, z)), np.degrees(np.arctan2(y, np.hypot(x, z)))

    @cached_property
    def below_jaw(self) -> np.ndarray:
        """How far each vertex lies under the jaw line, in mm; negative on the head."""
        _, y, z = self.mean.T
        return -92 + 0.55 * np.clip(-z - 45, 0, 90) - y

    @cached_property
    def is_face(self) -> np.ndarray:
        """The vertices from forehead to chin and in front of the ears."""
        longitude, latitude = self.angles
        return (np.abs(longitude) < 86) & (latitude < 50) & (self.below_jaw < 0)

    @cached_property
    def dark_patches(self) -> np.ndarray:
        """(4, V) weights for eyes, eye sockets, brows and mouth, which return a sensor's light weakly."""
        centres = np.array([[31, 29], [41, 34], [33, 53], [0, -38]], np.float32)
        widths = np.array([[11, 6], [19, 13], [17, 5], [23, 9]], np.float32)
        position = np.column_stack([np.abs(self.mean[:, 0]), self.mean[:, 1]])
        return np.exp(-0.5 * np.square((position - centres[:, None]) / widths[:, None]).sum(-1)) * self.is_face

    @property
    def groups(self) -> tuple[str, ...]:
        """The kinds of people that `draw` can be asked for."""
        return ()

    @property
    def free_modes(self) -> int:
        """How many of the first identity modes have N(0, 1) weights."""
        return len(self.identity)

    def draw(self, rng: np.random.Generator, group: str | None = None) -> np.ndarray:
        """A random person's (K,) identity weights."""
        return rng.standard_normal(len(self.identity))

    def frame_of(self, shape: np.ndarray) -> tuple[np.ndarray, float]:
        """The origin and size at which the mean face best covers the face of a (V, 3) head."""
        face, mean = shape[self.face_sample], self.mean[self.face_sample]
        size = np.sqrt(face.var(0).sum() / mean.var(0).sum())
        return face.mean(0) - size * mean.mean(0), float(size)

    @cached_property
    def face_sample(self) -> np.ndarray:
        """Vertices of the front of the face, evenly spread, since meshes crowd around the eyes and lips."""
        front = np.flatnonzero(self.is_face & (self.normals[:, 2] > 0))
        return front[np.unique(self.mean[front, :2] // 8, axis=0, return_index=True)[1]]

    def shapes(self, codes: np.ndarray) -> np.ndarray:
        """(N, K) identity weights -> (N, V, 3) neutral heads."""
        return self.mean + np.tensordot(codes.astype(np.float32), self.identity, 1)

    def random_expression(self, name: str, rng: np.random.Generator) -> np.ndarray:
        """(V, 3) offsets. Even a neutral face moves a little between captures."""
        weights = np.zeros(len(self.expression_names), np.float32)
        weights[rng.integers(len(weights), size=3)] = rng.uniform(0, 0.2 if name == "neutral" else 0.45, 3)
        strength = rng.uniform(0.35, 1)
        for prefix, most in EXPRESSIONS[name].items():
            chosen = [mode.startswith(prefix) for mode in self.expression_names]
            weights[chosen] = most * strength * rng.uniform(0.5, 1.1)
        active = np.flatnonzero(weights)
        return np.tensordot(weights[active], self.expression[active], 1)

    def with_more_variety(self, count: int = 124, seed: int = 0) -> FaceModel:
        """Add size changes and smooth local bumps, since real faces leave any model's span."""
        rng = np.random.default_rng(seed)
        around_centre = self.mean - HEAD_CENTRE
        modes = [around_centre * scale for scale in (*0.012 * np.eye(3), 0.015)]
        front = np.flatnonzero(self.is_face & ((self.normals * around_centre).sum(1) > 0))
        spread, _ = trimesh.points.remove_close(self.mean[rng.permutation(front)], 6.0)
        for centre in spread[rng.integers(len(spread), size=count - len(modes))]:
            width = rng.uniform(7, 24)
            bump, mirrored = (
                np.exp(-((self.mean - centre * side) ** 2).sum(1) / (2 * width**2))[:, None]
                for side in ([1, 1, 1], [-1, 1, 1])
            )
            slide = rng.normal(0, 0.6, 3)
            symmetry = 1.0 if rng.random() < 0.8 else 0.0
            offsets = bump * (self.normals + slide) + symmetry * mirrored * (self.normals + slide * [-1, 1, 1])
            modes.append(offsets * 0.55 / np.maximum(1, (bump + symmetry * mirrored).max()))
        return replace(self, identity=np.concatenate([self.identity, modes], dtype=np.float32))
