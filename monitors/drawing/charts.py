"""Charts, as SVG in data addresses.

No text of the user's reaches Matplotlib. Names stand beside a chart in HTML, where the browser
escapes them, wraps them and finds a font for them.
"""

import base64
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from monitors.drawing.wording import tick

INK, GREY, GRID = "#1f3a5f", "#5c6675", "#e2e5ea"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "riskmon",
    "font.size": 8.5,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "lines.linewidth": 1.4,
    "lines.scale_dashes": False,
}


@dataclass(frozen=True)
class Pen:
    """Lines differ in their dashes, so that they can be told apart in grey."""

    colour: str
    dashes: tuple[float, ...]


PENS = (Pen(INK, ()), Pen("#b4530a", (5, 2)), Pen("#0f766e", (1.4, 1.6)), Pen(GREY, (7, 2, 1.4, 2)))


@dataclass
class Chart:
    address: str = ""
    legend: Sequence[tuple[str, Pen]] = ()


@contextmanager
def drawing(
    chart: Chart, height: float, width: float = 2.5, left: float = 0.5, bottom: float = 0.38
) -> Iterator[Axes]:
    """Sizes are in inches. Margins are fixed, as fitting them would draw everything twice."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        figure = Figure((width, height))
        top, right = 0.08, 0.18
        inner = (width - left - right) / width, (height - bottom - top) / height
        yield figure.add_axes((left / width, bottom / height, *inner))
        drawn = io.BytesIO()
        unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(drawn, format="svg", metadata=unsigned, transparent=True)
    chart.address = "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()


def _style(pen: Pen) -> dict[str, Any]:
    return {"color": pen.colour, "linestyle": (0, pen.dashes)}


def number_axis(axis: Any, is_share: bool = False) -> None:
    axis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda value, _: tick(round(value, 12), is_share))


def _square(axes: Axes, x_label: str, y_label: str, most: float) -> None:
    axes.plot([0, most], [0, most], color=GREY, linewidth=0.8, linestyle=(0, (3, 2)))
    axes.set(xlim=(0, most), ylim=(0, most), xlabel=x_label, ylabel=y_label)
    for axis in (axes.xaxis, axes.yaxis):
        number_axis(axis, is_share=True)


def roc(x: Sequence[float], y: Sequence[float]) -> Chart:
    with drawing(chart := Chart(), 3.0, 3.7, left=0.56) as axes:
        _square(axes, "False positive rate", "True positive rate", 1)
        axes.fill_between(x, y, color=INK, alpha=0.07, linewidth=0)
        axes.plot(x, y, color=INK, clip_on=False)
    return chart


def precision_recall(recall: np.ndarray, precision: np.ndarray) -> Chart:
    with drawing(chart := Chart(), 3.0, 3.7, left=0.56) as axes:
        axes.axhline(precision[-1], color=GREY, linewidth=0.8, linestyle=(0, (3, 2)))
        axes.plot(recall, precision, color=INK, clip_on=False)
        axes.set(xlim=(0, 1), ylim=(0, min(1, 1.1 * precision.max())))
        axes.set(xlabel="Recall", ylabel="Precision")
        for axis in (axes.xaxis, axes.yaxis):
            number_axis(axis, is_share=True)
    return chart


def calibration(x: np.ndarray, y: np.ndarray, low: np.ndarray, high: np.ndarray) -> Chart:
    with drawing(chart := Chart(), 3.0, 3.7, left=0.56) as axes:
        most = min(1.0, 1.08 * max(x.max(), high.max()))
        _square(axes, "Mean predicted probability", "Observed share of positives", most)
        axes.vlines(x, low, high, color=INK, linewidth=1)
        axes.plot(x, y, "o", color=INK, markersize=4, clip_on=False)
    return chart


def spread(
    lines: Sequence[tuple[str, np.ndarray]], limits: tuple[float, float], width: float, is_log: bool
) -> Chart:
    """The share of rows at or under each value, from each line's evenly spaced quantiles."""
    chart = Chart(legend=[(name, pen) for (name, _), pen in zip(lines, PENS, strict=False)])
    with drawing(chart, 1.8, width, left=0.56) as axes:
        low, high = limits
        for (_, quantiles), pen in zip(lines, PENS, strict=False):
            axes.plot(quantiles, np.linspace(0, 1, len(quantiles)), **_style(pen))
        axes.set(ylim=(-0.02, 1.02), xlabel="Value of a row", ylabel="Rows at or under it")
        number_axis(axes.yaxis, is_share=True)
        if is_log:
            axes.set(xscale="log", xlim=(low / 1.3, high * 1.3), xlabel="Value of a row, log scale")
            axes.xaxis.set_major_locator(ticker.LogLocator(numticks=5))
            axes.xaxis.set_major_formatter(lambda value, _: tick(value))
            axes.minorticks_off()
        else:
            margin = 0.04 * (high - low if high - low > 1e-3 * abs(high) else abs(high) or 1)
            axes.set_xlim(low - margin, high + margin)
            number_axis(axes.xaxis)
    return chart
