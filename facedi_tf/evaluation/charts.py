"""The report's charts, as SVG text."""

import io
from collections.abc import Callable

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from scipy.special import ndtri

from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.scores import Scores

_MOST_RANKS = 30
_DET_TICKS = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.8])
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "svg.fonttype": "none",
    "svg.hashsalt": "facedi",
    "axes.prop_cycle": cycler(linestyle=["-", "--"]) * cycler(color=matplotlib.color_sequences["tab10"]),
}


def _svg(draw: Callable[[Figure], None], width: float, height: float) -> str:
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure, text = Figure((width, height), layout="constrained"), io.StringIO()
        draw(figure)
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def curves(methods: dict[str, Scores]) -> str:
    """CMC, ROC and DET, side by side."""

    def draw(figure: Figure) -> None:
        cmc, roc, det = figure.subplots(1, 3)
        for name, scores in methods.items():
            matches, curve = metrics.cmc(scores)[:_MOST_RANKS], metrics.roc(scores.genuine, scores.impostor)
            cmc.plot(np.arange(1, len(matches) + 1), 100 * matches, label=name)
            roc.semilogx(curve.false_accepts, 100 * curve.true_accepts)
            det.plot(*(ndtri(rate.clip(1e-5, 1 - 1e-5)) for rate in (curve.false_accepts, 1 - curve.true_accepts)))
        cmc.set(title="CMC", xlabel="Rank", ylabel="Identified (%)")
        cmc.xaxis.get_major_locator().set_params(integer=True)
        roc.set(title="ROC", xlabel="False-accept rate", ylabel="True accepts (%)")
        det.set(title="DET", xlabel="False accepts (%)", ylabel="False rejects (%)", xlim=(-3.4, 1.1), ylim=(-3.4, 1.1))
        for axis in (det.xaxis, det.yaxis):
            axis.set_ticks(ndtri(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS])
        figure.legend(loc="outside lower center", ncols=4, frameon=False)

    return _svg(draw, 11, 3.7 + 0.2 * (len(methods) // 4))


def distributions(methods: dict[str, Scores]) -> str:
    def draw(axes: Axes, name: str) -> None:
        sides = {"impostor": methods[name].impostor, "genuine": methods[name].genuine}
        sides = {label: values[np.isfinite(values)] for label, values in sides.items()}
        low, high = np.percentile(np.concatenate([[0], *sides.values()]), [0, 100])
        edges = np.linspace(low, high + 1e-6, 41)
        for label, values in sides.items():
            axes.stairs(np.histogram(values, edges)[0] / max(len(values), 1), edges, fill=True, alpha=0.6, label=label)
        axes.set(xlabel="Score", ylabel="Share of pairs")

    return _panels(list(methods), draw)


def learning_curves(histories: dict[str, list[dict[str, float]]]) -> str:
    def draw(axes: Axes, name: str) -> None:
        epochs = np.arange(1, len(histories[name]) + 1)
        for figure in ("loss", "accuracy"):
            if figure in histories[name][0]:
                axes.plot(epochs, [epoch[figure] for epoch in histories[name]], ".-", label=f"training {figure}")
        axes.set(xlabel="Epoch")
        axes.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]

    return _panels(list(histories), draw)


def _panels(names: list[str], draw: Callable[[Axes, str], None]) -> str:
    columns = 4
    rows = -(-len(names) // columns)

    def draw_all(figure: Figure) -> None:
        for index, name in enumerate(names):
            draw(figure.add_subplot(rows, columns, index + 1, title=name), name)
        figure.axes[0].legend(frameon=False)

    return _svg(draw_all, 11, 2.1 * rows)
