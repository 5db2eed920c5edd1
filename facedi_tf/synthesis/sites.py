"""Sites: groups of people who share a camera and whatever is odd about it, or about them.

A model that has met only ordinary scans reads anything shared as likeness. Sites show it strangers who share a lot.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from facedi_tf.synthesis import props
from facedi_tf.synthesis.capture import RANDOM_COVER, Conditions, random_conditions
from facedi_tf.synthesis.covers import COVERS
from facedi_tf.synthesis.face_model import EXPRESSIONS, FaceModel
from facedi_tf.synthesis.faults import FAULTS
from facedi_tf.synthesis.odds import pick

Rng = np.random.Generator
_VARIETY = 1.2  # the world's faces vary more than those that a face model was fitted to
_ODDITIES = {"size": 2, "focal": 3, "cover": 1.5, "worn": 1, "expression": 0.7, "pose": 0.7, "kin": 1.5, "fault": 7}
_FAULT_ODDS = {"blur": 4, "noise": 3, "warp": 2, "ripples": 3, "too_near": 2}  # the others have 1
_BLURRED_SITES, _TIME_OF_FLIGHT_SITES = 0.35, 0.75
_STEREO_SITE_SENSORS = {"time_of_flight": 5, "stereo": 3, "structured_light": 2}
_MIXED_SITES = 0.6  # of those with a random cover or a fault
_HOW_MANY_ODDITIES = (0.42, 0.48, 0.1)  # none, one or two


@dataclass(frozen=True)
class Site:
    shared: dict[str, Any] = field(default_factory=dict)  # fields of `Conditions`
    facing_share: float = 0.0  # of its scans, on top of the usual mix, that look at the camera
    gaze: tuple[float, float] = (0, 0)  # the yaw and pitch that those scans scatter around
    group: str | None = None
    likeness: float = 0.0  # the share of their faces' variance that its people have in common
    seed: int = 0
    spared_share: float = 0.0  # of its scans have neither its cover nor its faults, and must match those that do

    def person(self, model: FaceModel, rng: Rng) -> np.ndarray:
        """An identity code."""
        code = model.draw(rng, self.group)
        free = model.free_modes
        if self.likeness:
            common = model.draw(np.random.default_rng(self.seed), self.group)
            code[:free] = np.sqrt(1 - self.likeness) * code[:free] + np.sqrt(self.likeness) * common[:free]
        code[:free] *= _VARIETY
        return code.astype(np.float32)

    def conditions(self, rng: Rng) -> Conditions:
        conditions = random_conditions(rng, self.shared.get("sensor"))
        if rng.random() < self.facing_share:
            yaw, pitch = rng.normal(self.gaze, 7)
            conditions = replace(conditions, yaw=yaw, pitch=pitch, roll=rng.normal(0, 6))
        spared = ("occluder", "faults") if rng.random() < self.spared_share else ()
        return replace(conditions, **{name: value for name, value in self.shared.items() if name not in spared})


def random_site(model: FaceModel, rng: Rng) -> Site:
    seed = int(rng.integers(2**31))
    site = Site({"seed": seed}, seed=seed)
    oddities = [pick(_ODDITIES, rng) for _ in range(rng.choice(3, p=_HOW_MANY_ODDITIES))]
    if oddities or rng.random() < 0.4:
        site.shared.update(sensor=random_conditions(rng).sensor, same_sensor=rng.random() < 0.6)
        site = replace(site, facing_share=0.65 if oddities else 0.25)
    if model.groups and rng.random() < 0.2:
        site = replace(site, group=str(rng.choice(model.groups)))
    for oddity in oddities:
        site = _with(site, oddity, rng)
    return site


def ordinary_site(model: FaceModel, rng: Rng) -> Site:
    """Nothing odd. Turned heads before a time-of-flight camera are the hardest ordinary case."""
    return Site({"seed": int(rng.integers(2**31)), "sensor": "time_of_flight", "same_sensor": rng.random() < 0.3})


def frontal_site(model: FaceModel, rng: Rng) -> Site:
    """People face one camera from one place, which makes strangers most alike. Some cameras smooth their frames."""
    sensor = "time_of_flight" if rng.random() < _TIME_OF_FLIGHT_SITES else random_conditions(rng).sensor
    shared: dict[str, Any] = {"seed": int(rng.integers(2**31)), "sensor": sensor, "same_sensor": True}
    shared["distance"] = random_conditions(rng, sensor).distance
    shared["faults"] = ("blur",) if rng.random() < _BLURRED_SITES else ()
    return Site(shared, facing_share=0.8)


def covered_site(model: FaceModel, rng: Rng) -> Site:
    """Everyone wears one random cover."""
    return _facing_site(rng, sensor=random_conditions(rng).sensor, occluder=RANDOM_COVER)


def stereo_site(model: FaceModel, rng: Rng) -> Site:
    """A stereo camera's waves, on top of other sensors' errors too."""
    return _facing_site(rng, sensor=pick(_STEREO_SITE_SENSORS, rng), faults=("stereo_waves",))


def faulty_site(model: FaceModel, rng: Rng) -> Site:
    """People face a camera that spoils every face in the same places."""
    fault = pick({"ripples": 5, "warp": 2, "too_near": 3}, rng)
    return _facing_site(rng, sensor=random_conditions(rng).sensor, faults=(fault,))


def _facing_site(rng: Rng, **shared: Any) -> Site:
    shared |= {"seed": int(rng.integers(2**31)), "same_sensor": rng.random() < 0.6}
    return Site(shared, facing_share=0.75, spared_share=0.5 * (rng.random() < _MIXED_SITES))


SITES = {
    "odd": random_site,
    "ordinary": ordinary_site,
    "frontal": frontal_site,
    "covered": covered_site,
    "stereo": stereo_site,
    "faulty": faulty_site,
}


def _with(site: Site, oddity: str, rng: Rng) -> Site:
    shared = site.shared
    if oddity == "size":
        shared["scale"] = np.exp(rng.choice([-1, 1]) * rng.uniform(0.07, 0.24))
    elif oddity == "focal":
        error = np.exp(rng.choice([-1, 1]) * rng.uniform(0.05, 0.27))
        shared["focal_error"] = [(error, error), (error, 1.0), (1.0, error)][rng.choice(3, p=[0.7, 0.15, 0.15])]
    elif oddity == "cover":
        shared["occluder"] = str(rng.choice(list(COVERS), p=[0.45, 0.35, 0.1, 0.1]))
    elif oddity == "worn":
        shared["occluder"] = str(rng.choice(list(props.OCCLUDERS)))
    elif oddity == "expression":
        shared["expression"] = str(rng.choice(list(EXPRESSIONS)[1:]))
    elif oddity == "fault":
        shared["faults"] = (*shared.get("faults", ()), pick(dict.fromkeys(FAULTS, 1.0) | _FAULT_ODDS, rng))
    elif oddity == "pose":
        return replace(site, gaze=(rng.uniform(-70, 70) * rng.integers(2), rng.uniform(-40, 40)), facing_share=0.9)
    else:
        return replace(site, likeness=rng.uniform(0.15, 0.4))
    return site
