"""ICT-FaceKit Light (MIT, USC Institute for Creative Technologies) as a `FaceModel`."""

from importlib.resources import files
from pathlib import Path

import numpy as np
from tqdm import tqdm

from facedi_tf.errors import FacediError, first_line
from facedi_tf.synthesis import downloads
from facedi_tf.synthesis.face_model import FaceModel

UPSTREAM = "https://raw.githubusercontent.com/ICT-VGL/ICT-FaceKit/da5f95a607f5e6b37755b38d3385d7f2853732e5/FaceXModel"
_NEUTRAL = "generic_neutral_mesh"
_NOSE_TIP = 4857
# Upstream vertices that a depth sensor can see: the head with its sockets, and both eyeballs.
_VISIBLE = np.r_[0:14062, 21451:22221, 23021:23791]
_TEETH = np.r_[17039:21451]


def checksums() -> dict[str, str]:
    """SHA-256 of each upstream mesh, by name."""
    lines = files(__package__).joinpath("ict.sha256").read_text(encoding="ascii").splitlines()
    return {name: digest for digest, name in map(str.split, lines)}


def download(folder: Path, address: str = UPSTREAM) -> Path:
    """Fetch the pinned meshes that `folder` lacks."""
    for name, digest in tqdm(checksums().items(), "ICT-FaceKit", unit="mesh", disable=None):
        downloads.fetch(f"{address}/{name}.obj", digest, folder / f"{name}.obj")
    return folder


def load(path: Path) -> FaceModel:
    """From a clone, a folder of its OBJ files, or an `.npz` of converted arrays."""
    try:
        arrays = _convert(path) if path.is_dir() else dict(np.load(path))
        source = arrays["source_vertex_index"]
        front_teeth = np.isin(source, _TEETH) & (arrays["mean"][:, 2] > arrays["mean"][_NOSE_TIP, 2] - 33)
        keep = np.isin(source, _VISIBLE) | front_teeth
        triangles = arrays["triangles"][keep[arrays["triangles"]].all(1)]
        return FaceModel(
            mean=(arrays["mean"][keep] - arrays["mean"][_NOSE_TIP]).astype(np.float32),
            triangles=(np.cumsum(keep) - 1)[triangles].astype(np.int32),
            identity=np.ascontiguousarray(arrays["identity"][:, keep], np.float32),
            expression=np.ascontiguousarray(arrays["expression"][:, keep], np.float32),
            expression_names=tuple(map(str, arrays["expression_names"])),
            nose_tip=_NOSE_TIP,
        ).with_more_variety()
    except (OSError, KeyError, ValueError) as error:
        raise FacediError(f"{path}: not an ICT-FaceKit clone or converted .npz ({first_line(error)})") from None


def _convert(folder: Path) -> dict[str, np.ndarray]:
    if (folder / "FaceXModel").is_dir():
        folder = folder / "FaceXModel"
    meshes = {}
    for name, digest in checksums().items():
        content = (folder / f"{name}.obj").read_bytes()
        downloads.verify(content, digest, folder / f"{name}.obj")
        # Mesh libraries split vertices at texture seams, and modes need upstream's vertex order.
        lines = content.decode().splitlines()
        meshes[name] = 10 * np.loadtxt([line for line in lines if line.startswith("v ")], usecols=(1, 2, 3))
        if name == _NEUTRAL:
            faces = [[int(c.split("/")[0]) - 1 for c in line.split()[1:]] for line in lines if line.startswith("f ")]
    mean = meshes.pop(_NEUTRAL)
    expressions = [name for name in meshes if not name.startswith("identity")]
    return {
        "mean": mean,
        "triangles": np.array([(f[0], f[i], f[i + 1]) for f in faces for i in range(1, len(f) - 1)]),
        "identity": np.array([mesh - mean for name, mesh in meshes.items() if name not in expressions]),
        "expression": np.array([meshes[name] - mean for name in expressions]),
        "expression_names": np.array(expressions),
        "source_vertex_index": np.arange(len(mean)),
    }
