"""Conditions that everyone at a site may share, applied to real frames, and how often strangers then match."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from facedi_tf import Scan, ScanError, read_scan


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


def rippled(frame):
    """Interference bands that stay with the face."""
    x, y, head = frame.around_the_nose()
    return frame.with_depth(frame.scan.depth + 3 * np.sin((y + x / 3) / 5), head)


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
}
UNTRAINED = {"Ripples": rippled, "Shear": sheared, "Nose splint": with_a_splint, "Padded cheeks": with_padded_cheeks}


class Rates(NamedTuple):
    false_matches: float
    true_accepts: float  # a refusal is a miss
    refused: float


def rates(recognizer, people, scans):
    """Over every pair of scans, at the recognizer's threshold."""
    embeddings = {}
    for index, scan in enumerate(scans):
        try:
            embeddings[index] = recognizer.embed(scan)
        except ScanError:
            continue
    first, second = np.triu_indices(len(people), 1)
    table = np.zeros((len(people), max(map(len, embeddings.values()), default=1)))
    for index, embedding in embeddings.items():
        table[index] = embedding
    matches = (table @ table.T)[first, second] >= recognizer.calibration.threshold
    same = np.array(people)[first] == np.array(people)[second]
    return Rates(matches[~same].mean(), matches[same].mean(), 1 - len(embeddings) / len(people))


def rates_under(recognizer, frames, condition):
    return rates(recognizer, [frame.person for frame in frames], map(condition, frames))
