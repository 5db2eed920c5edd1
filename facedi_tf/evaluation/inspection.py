"""A picture of what the model saw in a scan."""

from contextlib import suppress
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from facedi_tf.descriptors import lbp3d, sigmoid_lbp3d
from facedi_tf.errors import FacediError, ScanError
from facedi_tf.files import replacing
from facedi_tf.preprocessing import Preprocessing, depth_images, face_cloud
from facedi_tf.recognition import Face
from facedi_tf.scans import Scan

_MOST_POINTS = 60_000


def draw(scan: Scan, face: Face | None, path: Path) -> None:
    figure = Figure((12, 4.6) if face else (5, 5), layout="constrained")
    if path.suffix.lower()[1:] not in ("png", "jpg", "jpeg", "pdf", "svg"):
        raise FacediError(f"{path}: the picture's name must end in .png, .jpg, .pdf or .svg")
    if face is None:
        _cloud(figure.subplots(), scan.points, "Scan (mm): no face found")
    else:
        _panels(figure, face)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)


def _panels(figure: Figure, face: Face) -> None:
    layout = [["scan", "front", "map", "depth"], ["scan", "front", "3dlbp", "sigmoid"]]
    axes = figure.subplot_mosaic(layout, width_ratios=[2, 1.7, 1.1, 1.1])  # type: ignore[arg-type]
    _cloud(axes["scan"], face.scan.points, f"Scan (mm): turned {face.angle:.0f}°, confidence {face.confidence:.2f}")
    for direction, colour in zip(face.pose.T, ("tab:red", "tab:green", "tab:blue"), strict=True):
        axes["scan"].plot(
            *np.array([face.nose_tip, face.nose_tip + 70 * direction])[:, :2].T, color=colour, linewidth=2.5
        )

    head = (face.scan.points - face.nose_tip) @ face.pose
    _cloud(
        axes["front"],
        head[np.linalg.norm(head - [0, 5, -45], axis=1) < 110],
        f"Turned to the front: {face.quality:.0%} in view",
    )
    height, _, bare = face.descriptor.transpose(2, 0, 1)
    axes["map"].set_facecolor("0.85")
    axes["map"].imshow(height, cmap="RdBu_r", vmin=-10, vmax=10, alpha=bare.clip(0, 1))
    with suppress(ScanError):
        depth = depth_images(face_cloud(head, np.zeros(3), Preprocessing()))[0]
        axes["depth"].imshow(depth, cmap="gray")
        axes["3dlbp"].imshow(lbp3d(depth)[..., [0, 2, 3]])
        axes["sigmoid"].imshow(sigmoid_lbp3d(depth)[..., [0, 2, 3]])
    titles = {"map": "Face map (±10 mm)", "depth": "Depth image", "3dlbp": "3DLBP", "sigmoid": "Sigmoid 3DLBP"}
    for name, title in titles.items():
        axes[name].set(xticks=[], yticks=[])
        axes[name].set_title(title, fontsize=10)


def _cloud(axes: Axes, points: np.ndarray, title: str) -> None:
    points = points[:: len(points) // _MOST_POINTS + 1]
    x, y, z = points[np.argsort(points[:, 2])].T
    near = np.percentile(z, 99.5)
    far = max(np.percentile(z, 3), near - 0.8 * np.ptp(y))
    axes.scatter(
        x,
        y,
        min(40, 220_000 / len(x)),
        z,
        marker="s",
        cmap="magma",
        vmin=far,
        vmax=near + 0.1 * (near - far),
        linewidths=0,
        rasterized=True,
    )
    axes.set_aspect("equal")
    axes.set_title(title, fontsize=10)
    axes.tick_params(labelsize=8)
