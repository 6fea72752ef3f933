"""Plots, as SVG images. Their legends are in the page, so the only text of users' in them is a window's name."""

import base64
import io
import math
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, get_args

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalstream.results.curves import Columns, Kind, Thinned
from evalstream.results.digest import Digest
from evalstream.results.result import Result
from evalstream.results.wording import printable, shortened, value_name

_COLOURS = (
    "#3b7dd8",
    "#e8871e",
    "#1fa386",
    "#c257a8",
    "#8566d6",
    "#d1495b",
    "#8a9a2b",
    "#2aa9cf",
    "#a5713f",
    "#e58fb0",
)
_INK = "#7d8794"
"""Readable on a light page and on a dark one."""
_STYLE: dict[Any, Any] = {
    **{key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"},
    **dict.fromkeys(("axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color", "grid.color"), _INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "text.parse_math"), False),
    "axes.grid": True,
    "grid.alpha": 0.2,
    "lines.linewidth": 1.7,
    "svg.fonttype": "none",
    "svg.hashsalt": "evalstream",
}
_STYLE_LOCK = threading.Lock()
"""Matplotlib's settings are global."""

_AXES: dict[Kind, tuple[str, str, str, str, str]] = {
    "roc": ("ROC", "fpr", "tpr", "False-positive rate", "True-positive rate"),
    "pr": ("Precision and recall", "recall", "precision", "Recall", "Precision"),
    "calibration": ("Calibration", "score", "positive_rate", "Mean score", "Positive rate"),
}
_MOST_MODELS_BY_CLASS = 3
_MOST_TRENDS = 6
_MOST_STEPS = 400


class Plot(NamedTuple):
    title: str
    legend: Mapping[str, str]
    """Each line's colour, by its name."""
    image: str
    """A data URL."""


def curves(result: Result) -> list[Plot]:
    """Draw the models together, and where there is a curve for each class, one model's classes together."""
    plots = _of_curves("", {model: found[None] for model, found in result.curves.items() if None in found})
    for model, found in list(result.curves.items())[:_MOST_MODELS_BY_CLASS]:
        by_class = {value_name(name): one for name, one in found.items() if name is not None}
        plots += _of_curves(f" by class: {model}" if len(result.curves) > 1 else " by class", by_class)
    return plots


def trends(digest: Digest) -> list[Plot]:
    metrics = sorted(digest.metrics("window"), key=lambda metric: not digest.direction(metric))
    return [_trend(digest, metric) for metric in metrics[:_MOST_TRENDS]]


def _of_curves(suffix: str, thinned: Mapping[str, Thinned]) -> list[Plot]:
    plots, colours = [], _legend(list(thinned))
    for kind in get_args(Kind):
        lines = {name: points for name in colours if (points := thinned[name].points(kind))}
        if lines:
            legend = {name: colours[name] for name in lines}
            plots.append(Plot(_AXES[kind][0] + suffix, legend, _curve(kind, lines, legend)))
    return plots


def _curve(kind: Kind, lines: Mapping[str, Columns], colours: Mapping[str, str]) -> str:
    _, x, y, x_label, y_label = _AXES[kind]
    top = 1.0
    if kind == "calibration":  # click rates are all near 0
        top = min(1.0, 1.1 * max(points[key].max() for points in lines.values() for key in (x, y))) or 1.0
    with _axes(4.2, 3.9) as axes:
        if kind != "pr":
            axes.plot([0, top], [0, top], color=_INK, linewidth=0.8, linestyle=(0, (4, 4)))
        for name, points in lines.items():
            if kind == "pr":  # steps, as average precision sums them
                steps = np.r_[0, points[x]], np.r_[points[y][0], points[y]]
                axes.plot(*steps, color=colours[name], drawstyle="steps-pre")
            else:
                axes.plot(points[x], points[y], color=colours[name])
            if kind == "calibration":  # a bin of few rows is noisy, and its dot is small
                sizes = 3 + 100 * np.sqrt(points["weight"] / points["weight"].sum())
                axes.scatter(points[x], points[y], sizes, color=colours[name], linewidths=0)
        limits = -0.015 * top, 1.015 * top
        axes.set(xlim=limits, ylim=limits, xlabel=x_label, ylabel=y_label)
        return _image(axes)


def _trend(digest: Digest, metric: str) -> Plot:
    every = digest.values("window", metric, digest.newest)
    stride = math.ceil(len(every) / _MOST_STEPS)
    places, legend = digest.places(every[::-stride][::-1]), _legend(digest.models)
    steps = np.arange(len(places))
    with _axes(4.2, 2.9) as axes:
        for model, colour in legend.items():
            value, low, high = (
                np.array([place[model, False][key] for place in places], float) for key in ("value", "low", "high")
            )
            axes.fill_between(steps, low, high, color=colour, alpha=0.14, linewidth=0)
            axes.plot(steps, value, color=colour, marker="o", markersize=3 if len(steps) < 60 else 1)
        names = [printable(shortened(str(place[digest.newest, False]["window"]), 20)) for place in places]
        fitting = min(10, max(2, 40 // (max(map(len, names)) + 2)))
        ticks = steps[:: -math.ceil(len(steps) / fitting)][::-1]
        axes.set_xticks(ticks, [names[i] for i in ticks])
        axes.set_xlabel("Last step of the window")
        return Plot(metric if stride == 1 else f"{metric}, one window in {stride:,}", legend, _image(axes))


def _legend(names: Sequence[str]) -> dict[str, str]:
    """Past the colours, a second round is paler; past that, lines are left out."""
    return dict(zip(names, (*_COLOURS, *(f"{colour}70" for colour in _COLOURS)), strict=False))


@contextmanager
def _axes(width: float, height: float) -> Iterator[Axes]:
    """Margins are fixed, since a layout engine would draw everything twice."""
    with _STYLE_LOCK, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # the browser draws the text
        axes = Figure((width, height)).add_axes((0.68 / width, 0.55 / height, 1 - 0.98 / width, 1 - 0.75 / height))
        yield axes


def _image(axes: Axes) -> str:
    svg, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(svg, format="svg", transparent=True, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
