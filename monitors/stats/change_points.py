"""Where a series of estimates is in a faulty state. Higher values are worse."""

import numpy as np

from monitors.stats.intervals import Estimate, Z

_CLEAR_ERRORS = 3
_MOST_SCORE = 4
"""No single point counts for more standard errors than this, however many rows it has."""


def episodes(series: Estimate, sizes: np.ndarray, limit: float) -> list[range]:
    """The runs of points that are faulty on balance, from the earliest.

    A point counts as faulty once it is past the limit and clear of the sound level. Where points
    are noisy or the fault is small, it need only be nearer the fault's level than the sound one.
    """
    values, low, high = series
    errors = np.maximum(np.where(values > limit, values - low, high - values) / Z, 1e-12)
    is_inside = _highest_level(values, sizes)
    threshold = np.full(len(values), limit)
    if not is_inside.all() and np.median(low[~is_inside]) <= limit:
        sound = np.median(values[~is_inside])
        faulty = np.average(values[is_inside], weights=sizes[is_inside])
        clear = np.maximum(limit, sound + _CLEAR_ERRORS * errors)
        threshold = np.minimum((sound + faulty) / 2, clear)
    return _positive_runs(((values - threshold) / errors).clip(-_MOST_SCORE, _MOST_SCORE))


def _highest_level(values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Which points are in the raised run of the best least-squares fit of two levels."""
    shares = sizes / sizes.sum()
    weight, excess = (
        np.append(0, np.cumsum(each)) for each in (shares, shares * (values - shares @ values))
    )
    inside = weight - weight[:, None]
    spread = np.sqrt(np.maximum(inside * (1 - inside), 0))
    contrast = (excess - excess[:, None]) / np.where(spread > 1e-6, spread, np.inf)
    start, stop = divmod(int(contrast.argmax()), len(weight))
    positions = np.arange(len(values))
    return (positions >= start) & (positions < stop) if stop > start else positions >= 0


def _positive_runs(scores: np.ndarray) -> list[range]:
    """The run with the highest sum, and then the same on either side of it."""
    sums = np.append(0, np.cumsum(scores))
    found, rests = [], [(0, len(scores))]
    while rests:
        first, last = rests.pop()
        rest = sums[first : last + 1]
        gains = rest - np.minimum.accumulate(rest)
        if gains.max() > 0:
            stop = first + int(gains.argmax())
            start = first + int(sums[first:stop].argmin())
            found.append(range(start, stop))
            rests += [(first, start), (stop, last)]
    return sorted(found, key=lambda run: run.start)
