"""What a board needs to check itself with no Python: an example in C, and test vectors from rendered faces."""

from pathlib import Path
from typing import Any

import numpy as np

from facedi_tf.bundles.lite import Graph
from facedi_tf.files import replacing
from facedi_tf.synthesis.capture import Conditions, capture
from facedi_tf.synthesis.procedural import procedural_model

_EXAMPLE = Path(__file__).parent / "board"
_SCENES: dict[str, dict[str, Any]] = {
    "frontal": {},
    "turned": {"yaw": 20},
    "covered": {"occluder": "veil"},
    "facing_away": {"yaw": 180},
}


def write_board_example(folder: Path, graph: Graph) -> None:
    """`embed.c` describes a vector's layout."""
    contents = {source.name: source.read_bytes() for source in _EXAMPLE.glob("*.[ch]")}
    model, rng = procedural_model(), np.random.default_rng(0)
    for name, changes in _SCENES.items():
        conditions = Conditions("structured_light", field=400, **changes)
        scene = capture(model, model.shapes(model.draw(rng)[None])[0], conditions, rng)
        answer = graph("embed_depth", depth=scene.depth, intrinsics=scene.camera.intrinsics)
        numbers = np.hstack([scene.camera.intrinsics, answer["refusal"], answer["embedding"], scene.depth.ravel()])
        contents[f"vector_{name}.bin"] = np.array(scene.depth.shape, "<i4").tobytes() + numbers.astype("<f4").tobytes()
    for name, content in contents.items():
        with replacing(folder / name) as partial:
            partial.write_bytes(content)
