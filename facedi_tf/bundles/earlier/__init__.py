"""All that is kept for stored bundles and galleries of earlier compact models.

Their embeddings must stay as they were enrolled, but their refusals are not safe. So the shipped model decides
whether there is a usable face, and whose, and the stored graph then describes that face as its release did.

`second/` is the second model, whole. `first_locator.tflite` is the first without its embedder: half a millimetre
moves the thesis's crop, so a thesis bundle keeps the locator that it was made with.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

from facedi_tf.bundles.bundle import GENERATION, SECOND, Bundle
from facedi_tf.bundles.lite import Arrays, Graph, LiteModel
from facedi_tf.bundles.refusals import HEAD_MM, Refusal
from facedi_tf.errors import FacediError
from facedi_tf.scans import Camera, Scan

_DESCRIPTION = ("embedding", "descriptor", "pose", "nose_tip", "quality", "size")
_SAME_NOSE_MM = 25
_HEAD_REACH_MM = 220
_LEAST_CONFIDENCE, _SURE_CONFIDENCE, _LEAST_QUALITY = 0.5, 0.9, 0.15
_DRIFTS_MM = (25, 10)  # past which the second model looked again, and a third time


def graph_of(bundle: Bundle, graph: Graph) -> Graph:
    """A compact bundle's graph, with today's signatures and refusals whatever its generation."""
    if bundle.generation > GENERATION:
        raise FacediError(f"{bundle.folder or 'the model'}: this model needs a newer facedi")
    if bundle.generation == GENERATION:
        return graph
    return _Redescribed(partial(_as_first if bundle.generation == 1 else _as_second, graph), embeds=True)


def locator_of(thesis: Bundle | None = None) -> Graph:
    """The compact graph that finds the nose for a thesis bundle; with none given, for a new one."""
    if thesis and "fixed_frame" not in thesis.settings["preprocessing"]:  # all but the first release's state it
        first = LiteModel(Path(__file__).with_name("first_locator.tflite").read_bytes())
        return _Redescribed(partial(_as_first, first), embeds=False)
    second = Bundle.load(SECOND)
    if thesis and thesis.settings.get("locator", second.fingerprint) != second.fingerprint:
        raise FacediError(f"{thesis.folder or 'the model'}: its locator needs a newer facedi")
    return graph_of(second, LiteModel(second.tflite))


@cache
def _shipped() -> Graph:
    return LiteModel(Bundle.load().tflite)


@dataclass(frozen=True)
class _Redescribed:
    describe: Callable[[Arrays, Arrays], Arrays | None]  # from the inputs and the shipped model's outputs
    embeds: bool  # if it only locates, the shipped model's nose will do for a face that it misses

    def __call__(self, signature: str, /, **inputs: np.ndarray) -> Arrays:
        outputs = _shipped()(signature, **inputs)
        if "embedding" not in outputs or outputs["refusal"]:
            return outputs
        if stored := self.describe(inputs, outputs):
            return outputs | {"size": np.ones(())} | {name: stored[name] for name in _DESCRIPTION if name in stored}
        missed = {"refusal": np.array(Refusal.NO_FACE), "face": np.zeros(())}
        return outputs | missed if self.embeds else outputs


def _as_first(graph: Graph, inputs: Arrays, face: Arrays) -> Arrays | None:
    """It describes only the nearest face and takes no lens, so any other face is cut out for it."""
    if "points" in inputs:
        scan = Scan(inputs["points"])
    else:
        height, width = inputs["depth"].shape
        distortion = tuple(inputs.get("distortion", ()))
        camera = Camera(width, height, *inputs["intrinsics"].tolist(), distortion=distortion)  # type: ignore[misc]
        scan = Scan(depth=inputs["depth"], camera=camera)
    if scan.camera is None or scan.camera.distortion:
        nearest = graph("embed_points", points=scan.points)
    else:
        nearest = graph("embed_depth", depth=inputs["depth"], intrinsics=inputs["intrinsics"])
    if _is_same(nearest, face):
        return nearest
    head = scan.points[np.linalg.norm(scan.points - face["place"], axis=1) < _HEAD_REACH_MM]
    return alone if _is_same(alone := graph("embed_points", points=head), face) else None


def _as_second(graph: Graph, inputs: Arrays, face: Arrays) -> Arrays | None:
    """It starts where its own finder marks the face, and looks again if that was off centre."""
    kind = "points" if "points" in inputs else "depth"
    scan = inputs if kind == "points" else {"distortion": np.zeros(8, np.float32)} | inputs
    if (place := scan.get("place")) is None:
        found = graph("embed_depth", **inputs) if inputs.keys() == {"depth", "intrinsics"} else None
        places = np.vstack([found["looked_at"], found["places"]]) if found else graph(f"find_{kind}", **scan)["places"]
        place = places[(np.linalg.norm(places - face["place"], axis=1) < HEAD_MM).argmax()]
    first = last = graph(f"embed_{kind}_at", **scan | {"place": place})
    for most_mm in _DRIFTS_MM:
        if _is_face(last) and np.linalg.norm((last["place"] - place)[:2]) <= most_mm:
            break
        place = last["place"]
        last = graph(f"embed_{kind}_at", **scan | {"place": place})
    settled = last if _is_face(last) and last["confidence"] >= _SURE_CONFIDENCE else first
    return settled if _is_same(settled, face) else None


def _is_face(outputs: Arrays) -> bool:
    return bool(outputs["confidence"] >= _LEAST_CONFIDENCE and outputs["quality"] >= _LEAST_QUALITY)


def _is_same(stored: Arrays, face: Arrays) -> bool:
    return _is_face(stored) and bool(np.linalg.norm(stored["nose_tip"] - face["nose_tip"]) < _SAME_NOSE_MM)
