"""Estimates with 95% intervals, for shares and for comparisons of two shares."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

Z = float(special.ndtri(0.975))
_LEAST_COUNT_FOR_NORMAL = 200


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


class Share(NamedTuple):
    """`hits` of `n`. With weights, both are scaled to the effective sample size."""

    hits: float
    n: float

    @property
    def value(self) -> float:
        return self.hits / self.n if self.n else math.nan

    def estimate(self) -> Estimate:
        """With Wilson's interval, which is sound at 0%, at 100% and for small n."""
        if not self.n:
            return Estimate(math.nan, 0.0, 1.0)
        low, high = wilson(self.hits, self.n)
        return Estimate(self.value, float(low) if self.hits else 0.0, float(high))


def wilson(hits: Any, n: Any) -> tuple[Any, Any]:
    """As statsmodels' `proportion_confint`, whose import would slow the start of every run."""
    share, room = np.minimum(hits, n) / n, Z**2 / n
    middle, half = share + room / 2, np.sqrt(room * share * (1 - share) + room**2 / 4)
    return ((middle - half) / (1 + room)).clip(0, 1), ((middle + half) / (1 + room)).clip(0, 1)


def divide(top: Any, bottom: Any) -> Any:
    """`top / bottom`, NaN where the bottom is 0."""
    top, bottom = np.broadcast_arrays(np.asarray(top, float), np.asarray(bottom, float))
    return np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom != 0)[()]


def effective_share(hits: float, total: float, squared_total: float) -> Share:
    """From sums of weights and of their squares, by Kish's effective sample size."""
    n = float(effective_size(total, squared_total))
    return Share(hits / total * n if n else 0.0, n)


def difference(a: Estimate, b: Estimate) -> Estimate:
    """`a - b` for independent estimates, by recovering variances from their intervals (MOVER)."""
    gap = a.value - b.value
    return Estimate(
        gap,
        gap - math.hypot(a.value - a.low, b.high - b.value),
        gap + math.hypot(a.high - a.value, b.value - b.low),
    )


def magnitude(gap: Estimate) -> Estimate:
    """The size of a difference, whichever its sign."""
    return Estimate(abs(gap.value), max(gap.low, -gap.high, 0.0), max(gap.high, -gap.low))


def ratio(a: Estimate, b: Estimate) -> Estimate:
    """`a / b` for two independent shares, with Donner and Zou's interval (MOVER-R)."""

    def lowest(top: Estimate, bottom: Estimate) -> float:
        # The smaller root of a quadratic, in the form that stays exact as its first term nears 0.
        product, near = top.value * bottom.value, top.low * (2 * top.value - top.low)
        root = math.sqrt(max(product**2 - near * bottom.high * (2 * bottom.value - bottom.high), 0))
        return near / (product + root) if near > 0 else 0.0

    value = a.value / b.value if b.value else (math.inf if a.value else math.nan)
    inverse = lowest(b, a)
    return Estimate(value, lowest(a, b), 1 / inverse if inverse else math.inf)


def p_no_gap(gap: Estimate) -> float:
    """Two-sided, for an estimate that is near normal, from the half of its interval nearer 0."""
    error = (gap.value - gap.low if gap.value > 0 else gap.high - gap.value) / Z
    return float(2 * special.ndtr(-abs(gap.value) / error)) if error > 0 else float(not gap.value)


def p_equal_shares(a: Share, b: Share) -> float:
    """Two-sided: Fisher's exact test, or the normal test once every expected count is large."""
    a_n, b_n = round(a.n), round(b.n)
    a_hits, b_hits = min(round(a.hits), a_n), min(round(b.hits), b_n)
    hits, n = a_hits + b_hits, a_n + b_n
    if not a_n or not b_n or hits in (0, n):
        return 1.0
    if min(hits, n - hits) * min(a_n, b_n) / n >= _LEAST_COUNT_FOR_NORMAL:
        error = math.sqrt(hits / n * (1 - hits / n) * (1 / a_n + 1 / b_n))
        return float(2 * special.ndtr(-abs(a.value - b.value) / error))
    # The hypergeometric law, written out: SciPy's fisher_exact takes many times as long.
    k = np.arange(max(0, hits - b_n), min(hits, a_n) + 1)
    cells = np.stack([k, a_n - k, hits - k, b_n - hits + k])
    chances = special.softmax(-special.gammaln(cells + 1).sum(axis=0))
    return min(float(chances[chances <= chances[a_hits - k[0]] * (1 + 1e-7)].sum()), 1.0)


def effective_size(total: Any, squared_total: Any) -> Any:
    """Kish's effective sample size, from the sums of the weights and of their squares."""
    return np.nan_to_num(divide(total * total, squared_total))
