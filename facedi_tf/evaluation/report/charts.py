"""The report's charts. Each is drawn once, and kept as SVG for the page and as PDF for a paper."""

import io
import textwrap
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import ndtri

from facedi_tf.evaluation import metrics
from facedi_tf.evaluation.report.content import SAW, saw
from facedi_tf.evaluation.results import Results
from facedi_tf.evaluation.scores import Scores, Trials

_MOST_RANKS = 30
_MOST_CURVES = 7  # in one panel; the other methods stand behind them in grey
_MOST_POINTS = 300  # of a curve
_DET_TICKS = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.8])
# Okabe and Ito's colours, which colour-blind readers can tell apart; the markers serve in black and white.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = "os^DvPX"
_PANEL_INCHES, _LINE_INCHES = 3.6, 0.17
_TITLE_CHARACTERS, _LEGEND_CHARACTERS = 34, 48
_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "facedi",
    "pdf.fonttype": 42,  # journals refuse the default, Type 3
    "text.parse_math": False,  # names may hold dollar signs
}
Curve = tuple[np.ndarray, np.ndarray]


class Chart(NamedTuple):
    name: str  # of its file
    title: str
    inches: float
    svg: str
    pdf: bytes


def charts_of(results: Results) -> Iterator[Chart]:
    """Methods share a panel only if they saw the same. A classifier's pairs are its embedding's."""
    kinds = {name: SAW[saw(scores)] for name, scores in results.methods.items()}
    searched = {name: scores for name, scores in results.methods.items() if isinstance(scores, Scores)}
    verified = {name: pairs for name, scores in results.methods.items() if (pairs := scores.verification)}
    rates = {name: _thinned(metrics.roc(pairs.genuine, pairs.impostor)) for name, pairs in verified.items()}
    open_sets = {name: _thinned(curve) for name, s in searched.items() if (curve := metrics.open_set_curve(s))}
    cmcs = {name: 100 * metrics.cmc(scores)[:_MOST_RANKS] for name, scores in searched.items()}

    cmc = {name: (np.arange(1, len(matches) + 1), matches) for name, matches in cmcs.items()}
    open_set = {name: (_on_log_axis(false), 100 * (1 - true)) for name, (false, true) in open_sets.items()}
    roc = {name: (_on_log_axis(false), 100 * true) for name, (false, true) in rates.items()}
    det = {name: (_deviates(false), _deviates(1 - true)) for name, (false, true) in rates.items()}
    for name, title, curves, dress in (
        ("cmc", "CMC", cmc, _cmc_axes),
        ("open_set", "Open-set identification", open_set, _open_set_axes),
        ("roc", "ROC", roc, _roc_axes),
        ("det", "DET", det, _det_axes),
    ):
        if curves:
            yield _chart(name, title, partial(_curves, curves, kinds, dress))
    if verified:
        draw = partial(
            _panels, sorted(verified, key=kinds.__getitem__), partial(_histogram, verified, results.thresholds)
        )
        yield _chart("distributions", "Score distributions", draw)
    if results.histories:
        draw = partial(_panels, list(results.histories), partial(_learning, results.histories))
        yield _chart("learning", "Learning curves", draw)


def _chart(name: str, title: str, draw: Callable[[], Figure]) -> Chart:
    svg, pdf = io.StringIO(), io.BytesIO()
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = draw()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    text = svg.getvalue()
    return Chart(name, title, figure.get_figwidth(), text[text.index("<svg") :], pdf.getvalue())


def _thinned(curve: metrics.Roc) -> Curve:
    """Evenly along the curve as the DET shows it, so that both ends keep their detail."""
    along = np.cumsum(np.abs(np.diff(_deviates(curve.false_accepts) + _deviates(curve.true_accepts), prepend=0)))
    kept = np.unique(np.searchsorted(along, np.linspace(along[0], along[-1], _MOST_POINTS)).clip(0, len(along) - 1))
    return curve.false_accepts[kept], curve.true_accepts[kept]


def _on_log_axis(rates: np.ndarray) -> np.ndarray:
    return np.where(rates > 0, 100 * rates, np.nan)


def _deviates(rates: np.ndarray) -> np.ndarray:
    return ndtri(rates.clip(1e-7, 1 - 1e-7))


def _grid(panels: int, columns: int, width: float, height: float, margins: tuple[float, ...]) -> list[Axes]:
    """Margins are in inches: left, bottom, right, top. Fixed ones draw three times faster than fitted ones."""
    columns, rows = min(columns, panels), -(-panels // columns)
    figure, (left, bottom, right, top) = Figure((columns * width, rows * height)), margins
    size = np.tile(figure.get_size_inches(), 2)
    corners = [(index % columns * width, (rows - 1 - index // columns) * height) for index in range(panels)]
    boxes = [(x + left, y + bottom, width - left - right, height - bottom - top) for x, y in corners]
    return [figure.add_axes(tuple(box / size)) for box in boxes]


def _curves(curves: dict[str, Curve], kinds: dict[str, str], dress: Callable[[Axes], None]) -> Figure:
    groups = []
    for kind in dict.fromkeys(kinds[name] for name in curves):
        names = np.array([name for name in curves if kinds[name] == kind], object)
        groups += [group.tolist() for group in np.array_split(names, -(-len(names) // _MOST_CURVES))]
    lines = max(sum(_wrapped(name, _LEGEND_CHARACTERS).count("\n") + 1 for name in group) for group in groups)
    below = 0.6 + _LINE_INCHES * lines
    panels = _grid(len(groups), 3, _PANEL_INCHES, 2.9 + below, (0.6, below, 0.15, 0.3))
    for axes, group in zip(panels, groups, strict=True):
        if axes is not panels[0]:
            axes.sharex(panels[0])
            axes.sharey(panels[0])
        for name in curves:
            if name not in group and kinds[name] == kinds[group[0]]:
                axes.plot(*curves[name], color="0.87", linewidth=0.7)
        handles = [
            axes.plot(*curves[name], color=colour, marker=marker, markersize=3.5, markevery=(0.02 * i, 0.15))[0]
            for i, (name, colour, marker) in enumerate(zip(group, _COLOURS, _MARKERS, strict=False))
        ]
        labels = [_wrapped(name, _LEGEND_CHARACTERS) for name in group]
        axes.legend(handles, labels, loc="upper left", bbox_to_anchor=(-0.2, -0.16), fontsize=8, labelspacing=0.4)
        axes.set_title(kinds[group[0]], style="italic", fontsize=8.5)
    for axes in panels:
        dress(axes)
    return panels[0].figure  # type: ignore[return-value]


def _cmc_axes(axes: Axes) -> None:
    axes.set(xlabel="Rank", ylabel="Identified (%)")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _open_set_axes(axes: Axes) -> None:
    _roc_axes(axes)
    axes.set(xlabel="Strangers named, FPIR (%)", ylabel="Enrolled people missed, FNIR (%)")


def _roc_axes(axes: Axes) -> None:
    axes.set(xlabel="False accepts (%)", ylabel="True accepts (%)", xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _det_axes(axes: Axes) -> None:
    axes.set(xlabel="False accepts (%)", ylabel="False rejects (%)", xlim=(-3.4, 1.1), ylim=(-3.4, 1.1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS])


def _panels(names: list[str], draw: Callable[[Axes, str], None]) -> Figure:
    """One for each name, with its legend above the plot and its title above that."""
    titles = [_wrapped(name, _TITLE_CHARACTERS) for name in names]
    above = 0.35 + _LINE_INCHES * max(title.count("\n") + 1 for title in titles)
    width = _PANEL_INCHES if len(names) <= 3 else 0.75 * _PANEL_INCHES
    panels = _grid(len(names), 4, width, 1.9 + above, (0.6, 0.45, 0.15, above))
    for axes, name, title in zip(panels, names, titles, strict=True):
        draw(axes, name)
        axes.set_title(title, y=1.17)
        axes.legend(
            loc="lower center", bbox_to_anchor=(0.45, 0.98), ncols=3, fontsize=7.5, handlelength=0.9, columnspacing=0.5
        )
        axes.locator_params(nbins=4)
    return panels[0].figure  # type: ignore[return-value]


def _histogram(methods: dict[str, Trials], thresholds: dict[str, float], axes: Axes, name: str) -> None:
    scores, threshold = methods[name], thresholds.get(name)
    sides = {"impostor": scores.impostor, "genuine": scores.genuine[np.isfinite(scores.genuine)]}
    ends = [end for values in sides.values() if len(values) for end in (values.min(), values.max())] or [0]
    edges = np.histogram_bin_edges(np.array(ends, float), 40)
    for (label, values), colour in zip(sides.items(), _COLOURS, strict=False):
        shares = 100 * np.histogram(values, edges)[0] / max(len(values), 1)
        axes.stairs(shares, edges, fill=True, alpha=0.6, color=colour, label=label)
    if threshold is not None:
        axes.axvline(threshold, color="black", linestyle="--", linewidth=1, label=f"threshold {threshold:.2f}")
    axes.set(xlabel="Score", ylabel="Pairs (%)")


def _learning(histories: dict[str, list[dict[str, float]]], axes: Axes, name: str) -> None:
    epochs = np.arange(1, len(histories[name]) + 1)
    for figure, colour in zip(("loss", "accuracy"), _COLOURS, strict=False):
        if figure in histories[name][0]:
            axes.plot(epochs, [epoch[figure] for epoch in histories[name]], ".-", color=colour, label=figure)
    axes.set(xlabel="Epoch", ylabel="In training")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill("".join(c if c.isprintable() else " " for c in text), width) or " "
