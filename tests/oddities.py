"""Conditions that everyone at a site may share, applied to real frames, and how often strangers then match."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from facedi_tf import Scan, ScanError, read_scan
from facedi_tf.bundles import Bundle
from facedi_tf.bundles.lite import LiteModel

EMBEDDING_SIZE = 128


class Frame(NamedTuple):
    person: str
    scan: Scan
    nose: np.ndarray

    def around_the_nose(self):
        """Each pixel's x and y from the nose tip in mm, and whether it is on the head."""
        camera, depth, distance = self.scan.camera, self.scan.depth, -self.nose[2]
        rows, columns = np.indices(depth.shape)
        x = (columns - camera.ppx) * distance / camera.fx - self.nose[0]
        y = (camera.ppy - rows) * distance / camera.fy - self.nose[1]
        return x, y, (depth > 0) & (depth > distance - 80) & (depth < distance + 200)

    def with_depth(self, depth, where):
        return Scan.from_depth(np.rint(np.where(where, depth, self.scan.depth)).astype(np.uint16), self.scan.camera)


def frontal_frames(recognizer, folder):
    """The frames of a folder dataset that are turned under 15 degrees."""
    frames = []
    for path in sorted(folder.glob("*/*.png")):
        try:
            face = recognizer.analyse(read_scan(path))
        except ScanError:
            continue
        if face.angle < 15:
            frames.append(Frame(path.parent.name, read_scan(path), face.nose_tip))
    return frames


def under_a_mask(frame, surface):
    x, y, head = frame.around_the_nose()
    return frame.with_depth(
        np.minimum(frame.scan.depth, surface), head & (abs(x) < 68) & (y > -88) & (y < 20 - abs(x) / 6)
    )


def moulded_mask(frame):
    x, y, _ = frame.around_the_nose()
    return under_a_mask(frame, -frame.nose[2] - 5 + x**2 / 70 + 0.55 * y.clip(0) + y.clip(None, 0) ** 2 / 240)


def cloth_mask(frame):
    *_, head = frame.around_the_nose()
    tension = -np.square(np.mgrid[-10:11, -10:11]).sum(0) / 20
    cloth = ndimage.grey_opening(np.where(head, frame.scan.depth, 200 - frame.nose[2]), structure=tension)
    return under_a_mask(frame, ndimage.gaussian_filter(cloth, 1.2) - 3)


def wearing(frame, cover):
    """`cover` takes x and y, and gives how far it lies behind the nose tip, and where it is."""
    x, y, _ = frame.around_the_nose()
    (behind, where), depth = cover(x, y), np.where(frame.scan.depth > 0, frame.scan.depth, np.inf)
    surface = np.random.default_rng(int(frame.scan.depth.sum())).normal(behind - frame.nose[2], 1.5)
    return frame.with_depth(np.minimum(depth, surface), where & (np.hypot(x / 78, (y - 5) / 108) < 1))


def grille(x, y):
    """A catcher's mask: bars on a dome, and pads at the brow and chin."""
    return (x**2 + y**2 / 3) / 110 - 14, (y % 26 < 9) | (abs(x) % 38 > 30) | (abs(y) > 62)


def respirator(x, y):
    """A snout, and a round filter on each cheek."""
    filters = np.hypot(abs(x) - 48, y + 38) < 29
    snout = np.hypot(x / 36, (y + 24) / 48) < 1
    return np.where(filters, 0.5 * abs(x) - 22, abs(x) / 2 + abs(y + 20) / 3 - 20), filters | snout


def bandages(x, y):
    """Two strips that cross on the bridge of the nose, and overlap there."""
    first, second = (abs(y - 24 + slope * x) < 15 for slope in (-0.7, 0.7))
    return 9 + x**2 / 130 - 3.0 * (first & second), first | second


def ribbed_balaclava(x, y):
    """With a slot for the eyes, and a tent over the nose."""
    tent = 22 * np.exp(-((x / 22) ** 2) - (y / 30) ** 2)
    return 18 + x**2 / 105 + y**2 / 520 - tent + 1.5 * np.sin(x / 1.8), (abs(y - 34) > 13) | (abs(x) > 52)


def carnival_mask(x, y):
    """Sculpted brows and cheeks round two slanted eye holes, and a scalloped edge. Nose and mouth are bare."""
    brows, cheeks = (np.exp(-(((abs(x) - 33) / 20) ** 2) - ((y - up) / 10) ** 2) for up in (55, 6))
    holes = np.hypot((abs(x) - 33) / 15, (y - 24 - abs(x) / 4) / 7) < 1
    return 17 + x**2 / 125 - 9 * brows - 6 * cheeks, ~holes & (y > 20 * np.cos(x / 11) - abs(x) / 5) & (y < 78)


def under_a_fringe(frame):
    """Thick hair that falls across the forehead and one eye."""
    x, y, head = frame.around_the_nose()
    hair = ndimage.uniform_filter(ndimage.minimum_filter(np.where(head, frame.scan.depth, 1500.0), 7), 5) - 7
    return frame.with_depth(hair, head & (y > np.clip(36 + 0.8 * x, 8, 62)))


def resized(frame, scale):
    return frame.with_depth(frame.scan.depth * scale, True)


def wrong_focal_length(frame, error):
    camera = frame.scan.camera
    return replace(frame.scan, camera=replace(camera, fx=camera.fx * error, fy=camera.fy * error))


def blurred(frame, pixels):
    *_, head = frame.around_the_nose()
    weight = ndimage.gaussian_filter(1.0 * head, pixels) + 1e-9
    return frame.with_depth(ndimage.gaussian_filter(frame.scan.depth * head, pixels) / weight, head)


def noisy(frame, mm):
    depth = frame.scan.depth
    return frame.with_depth(np.random.default_rng(int(depth.sum())).normal(depth, mm), depth > 0)


def rippled(frame, mm, period_mm):
    """Interference bands that stay with the face."""
    x, y, head = frame.around_the_nose()
    return frame.with_depth(frame.scan.depth + mm * np.sin(2 * np.pi * (y + x / 3) / period_mm), head)


def with_stereo_waves(frame):
    depth = frame.scan.depth
    waves = ndimage.gaussian_filter(np.random.default_rng(int(depth.sum())).normal(size=depth.shape), 1.8)
    return frame.with_depth(depth + waves * 2.4 / waves.std(), depth > 0)


def too_near(frame):
    """The camera reads nothing of the nose's first 18 mm."""
    return frame.with_depth(0, frame.scan.depth < 18 - frame.nose[2])


def sheared(frame):
    """A rolling shutter, or a rig that is out of square."""
    depth = frame.scan.depth
    shifts = np.rint(0.2 * (np.arange(len(depth)) - len(depth) / 2)).astype(int)
    return frame.with_depth(np.array([np.roll(row, shift) for row, shift in zip(depth, shifts, strict=True)]), True)


def with_a_splint(frame):
    """The same plaster over everyone's nose."""
    x, y, head = frame.around_the_nose()
    splint = -frame.nose[2] - 4 + 0.35 * y + x**2 / 25
    return frame.with_depth(np.minimum(frame.scan.depth, splint), head & (abs(x) < 22) & (y > -4) & (y < 38))


def with_padded_cheeks(frame):
    x, y, head = frame.around_the_nose()
    return frame.with_depth(frame.scan.depth - 9 * np.exp(-((abs(x) - 42) ** 2 + (y + 18) ** 2) / 500), head)


TRAINED = {
    "As recorded": lambda frame: frame.scan,
    "Moulded mask": moulded_mask,
    "Cloth mask": cloth_mask,
    "Heads 15% smaller": partial(resized, scale=0.85),
    "Heads 20% larger": partial(resized, scale=1.2),
    "Focal length x 0.8": partial(wrong_focal_length, error=0.8),
    "Focal length x 1.1": partial(wrong_focal_length, error=1.1),
    "Blur of 3 pixels": partial(blurred, pixels=3),
    "Noise of 10 mm": partial(noisy, mm=10),
    "Ripples of 3 mm": partial(rippled, mm=3, period_mm=31),
    "Broad ripples of 6 mm": partial(rippled, mm=6, period_mm=75),
    "Stereo waves": with_stereo_waves,
    "Nose too near": too_near,
    "Fringe over one eye": under_a_fringe,
}
UNTRAINED_COVERS = {
    cover.__name__.replace("_", " ").capitalize(): partial(wearing, cover=cover)
    for cover in (grille, respirator, bandages, ribbed_balaclava, carnival_mask)
}
UNTRAINED = {"Shear": sheared, "Nose splint": with_a_splint, "Padded cheeks": with_padded_cheeks}


class Rates(NamedTuple):
    false_matches: float
    true_accepts: float  # of the probes that were not refused
    refused: float


def embeddings(recognizer, scans):
    """With zeros for a refusal."""
    rows = []
    for scan in scans:
        try:
            rows.append(recognizer.embed(scan))
        except ScanError:
            rows.append(np.zeros(EMBEDDING_SIZE))
    return np.array(rows)


def second_models_templates(scans):
    """What facedi 0.2 stored, with that model's own refusals."""
    model = LiteModel(Bundle.load("second").tflite)
    outputs = (model("embed_depth", depth=scan.depth, intrinsics=scan.camera.intrinsics) for scan in scans)
    return np.array([each["embedding"] * (each["confidence"] >= 0.5) for each in outputs])


def rates(recognizer, people, probes, templates):
    """Row by row, `probes` and `templates` come from one frame. Each meets all the others, at the threshold."""
    matches, same = probes @ templates.T >= recognizer.calibration.threshold, np.equal.outer(people, people)
    answered = probes.any(1)
    genuine = same & ~np.eye(len(people), dtype=bool) & answered[:, None] & templates.any(1)
    return Rates(matches[~same].mean(), matches[genuine].sum() / max(genuine.sum(), 1), 1 - answered.mean())


def rates_under(recognizer, frames, condition, templates=None):
    """Against the other frames under the same condition, unless there are `templates`."""
    probes, people = embeddings(recognizer, map(condition, frames)), [frame.person for frame in frames]
    return rates(recognizer, people, probes, probes if templates is None else templates)
