"""The event rate along a score that states no probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from monitors.stats.calibration import logistic_fit

_MOST_KNOTS, _EVENTS_A_KNOT = 12, 25
_POOR_FIT = 0.01
_PRIOR_EVENTS = 3


@dataclass(frozen=True)
class EventCurve:
    """Log-odds that are straight between knots, and beyond them follow the overall slope."""

    knots: np.ndarray
    log_odds: np.ndarray
    slope: float
    percent_sign: int = 0
    """If the score is a percentage, its sign. The knots are then of its log-odds."""

    def at(self, score: np.ndarray) -> np.ndarray:
        x = _straightened(score, self.percent_sign)
        beyond = x - x.clip(self.knots[0], self.knots[-1])
        margin = np.interp(x, self.knots, self.log_odds) + self.slope * beyond
        return special.expit(margin.clip(-30, 30))


def fit_event_curve(score: np.ndarray, events: np.ndarray, n: np.ndarray) -> EventCurve:
    """From narrow, rising bins of the score, in which both classes occur.

    Points and log-odds make one straight line. Where that fits poorly, each band gets its own rate.
    """
    score, events, n = score[n > 0], events[n > 0], n[n > 0]
    start = special.logit(events.sum() / n.sum())
    if score[0] == score[-1]:
        return EventCurve(score[:1], np.array([start]), 0.0)

    def fit(x: np.ndarray, knots: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, float]:
        log_odds, _, deviance = logistic_fit(_hats(x, knots), 0 * x, hits, n, [start] * len(knots))
        return log_odds, deviance

    signs = [0] + [sign for sign in (1, -1) if (np.abs(sign * score - 50) <= 50 + 1e-9).all()]
    shapes = {sign: _straightened(score, sign) for sign in signs}
    lines = {sign: fit(x, x[[0, -1]], events) for sign, x in shapes.items()}
    sign = min(lines, key=lambda sign: lines[sign][1])
    x, (ends, deviance) = shapes[sign], lines[sign]
    line = EventCurve(x[[0, -1]], ends, float((ends[1] - ends[0]) / (x[-1] - x[0])), sign)

    n_knots = min(int(min(events.sum(), (n - events).sum()) / _EVENTS_A_KNOT), _MOST_KNOTS)
    middles = np.searchsorted(np.cumsum(n), np.linspace(0, n.sum(), n_knots)[1:-1])
    knots = np.unique(x if len(x) <= n_knots else x[[0, *middles, -1]])
    if len(knots) < 3:
        return line
    if special.chdtrc(len(knots) - 2, max(deviance - fit(x, knots, events)[1], 0)) > _POOR_FIT:
        return line
    # A band with few events leans on the line, lest chance give it a rate near 0.
    hats, expected = _hats(x, knots), n * line.at(score)
    rarer = hats @ np.minimum(np.maximum(expected, events), n - np.minimum(expected, events))
    shrunk = events + (_PRIOR_EVENTS / (_PRIOR_EVENTS + rarer)) @ hats * (expected - events)
    return EventCurve(knots, fit(x, knots, shrunk)[0], line.slope, sign)


def _hats(x: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """The weight of each knot at each point."""
    return np.stack([np.interp(x, knots, unit) for unit in np.eye(len(knots))])


def _straightened(score: np.ndarray, percent_sign: int) -> np.ndarray:
    if not percent_sign:
        return score
    return percent_sign * special.logit((percent_sign * score / 100).clip(1e-5, 1 - 1e-5))
