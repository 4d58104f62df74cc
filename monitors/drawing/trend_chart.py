"""One measure by period, with its interval band, its limits and the span of its fault."""

from collections.abc import Sequence
from datetime import date

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from monitors.drawing.charts import GREY, PENS, Chart, drawing, number_axis
from monitors.drawing.wording import period_label, tick
from monitors.result_types.run import PeriodUnit, TrendPoint

MEASURED, ESTIMATED = PENS[:2]
FAULT = "#9b1c1c"
_MOST_LABELS, _MOST_DOTS = 5, 60
_LOG_FROM = 12
"""With values this many times the limit, a linear axis would flatten the limits against 0."""


def trend(
    periods: Sequence[date],
    unit: PeriodUnit,
    measured: Sequence[TrendPoint],
    estimated: Sequence[TrendPoint] = (),
    watch: Sequence[float] = (),
    fail: Sequence[float] = (),
    fault: tuple[date | None, date | None] = (None, None),
) -> Chart:
    """Estimated points have their own line and band. `fault` is its first and its last period."""
    position = {period: index for index, period in enumerate(periods)}
    series = np.full((2, 3, len(periods)), np.nan)
    for row, points in zip(series, (measured, estimated), strict=True):
        for point in (p for p in points if p.value is not None and p.period in position):
            low = -np.inf if point.low is None else point.low
            high = np.inf if point.high is None else point.high
            row[:, position[point.period]] = point.value, low, high
    with drawing(chart := Chart(), 1.7, 4.4, left=0.46, bottom=0.24) as axes:
        span = _value_axis(axes, series, [*watch, *fail])
        for (values, *ends), pen in zip(series, (MEASURED, ESTIMATED), strict=True):
            lows, highs = np.clip(ends, *span)
            _band(axes, lows, highs, pen.colour)
            axes.plot(
                values,
                color=pen.colour,
                linestyle=(0, pen.dashes),
                linewidth=1.1,
                marker="o",
                markersize=3 if len(periods) <= _MOST_DOTS else 1,
                markerfacecolor=pen.colour if pen is MEASURED else "white",
            )
        for limits, dashes in ((watch, (1, 2)), (fail, (3, 2))):
            for limit in limits:
                axes.axhline(limit, color=GREY, linewidth=0.9, linestyle=(0, dashes))
        since, until = fault
        if since in position:
            start, stop = position[since] - 0.5, position.get(until or periods[-1], 0) + 0.5
            axes.axvspan(start, stop, color=FAULT, alpha=0.06, linewidth=0)
            axes.axvline(start, color=FAULT, linewidth=1)
        shown = range(0, len(periods), -(-len(periods) // _MOST_LABELS))
        axes.set_xticks(shown, [period_label(periods[index], unit) for index in shown])
        axes.set_xlim(-0.5, len(periods) - 0.5)
        axes.grid(False, axis="x")
    return chart


def _band(axes: Axes, low: np.ndarray, high: np.ndarray, colour: str) -> None:
    """As wide as each period, so that one between two gaps shows too."""
    edges = np.repeat(np.arange(len(low)), 2) + np.tile([-0.5, 0.5], len(low))
    axes.fill_between(edges, low.repeat(2), high.repeat(2), color=colour, alpha=0.16, linewidth=0)


def _value_axis(axes: Axes, series: np.ndarray, limits: list[float]) -> tuple[float, float]:
    """It spans the values, the limits and the usual interval. A thin period's may run off it."""
    values, lows, highs = series.swapaxes(0, 1).reshape(3, -1)
    known = ~np.isnan(values)
    spreads = np.concatenate([(values - lows)[known], (highs - values)[known]])
    usual = 3 * np.median(np.append(spreads[np.isfinite(spreads)], 0))
    ends = np.fmax(lows, values - usual)[known], np.fmin(highs, values + usual)[known]
    shown = np.concatenate([*ends, limits])
    low, high = float(shown.min()), float(shown.max())
    if limits and low >= 0 and high > _LOG_FROM * max(limits) > 0:
        linear = 10 ** np.floor(np.log10(max(limits)))
        axes.set_yscale("symlog", linthresh=linear, linscale=0.6)
        axes.yaxis.set_major_formatter(lambda value, _: tick(value))
        axes.yaxis.set_minor_locator(ticker.NullLocator())
        span = 0.0, 1.5 * high
    else:
        margin = 0.07 * (high - low or 1)
        number_axis(axes.yaxis)
        span = low - margin, high + margin
    axes.set_ylim(span)
    return span
