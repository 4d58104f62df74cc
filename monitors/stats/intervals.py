"""Estimates with 95% intervals, for shares and for comparisons of two shares."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

Z = float(special.ndtri(0.975))
_LEAST_COUNT_FOR_NORMAL = 200
_CLEARLY_CHANCE = 0.1


class Estimate(NamedTuple):
    """The fields may be arrays."""

    value: Any
    low: Any
    high: Any

    def at(self, index: Any) -> "Estimate":
        """One entry of an estimate whose fields are arrays."""
        return Estimate(*(np.asarray(end)[index] for end in self))


UNKNOWN = Estimate(math.nan, -math.inf, math.inf)


class Share(NamedTuple):
    """`hits` of `n`, both scaled to the effective sample size. They may be arrays."""

    hits: Any
    n: Any

    @property
    def value(self) -> Any:
        return divide(self.hits, self.n)

    def at(self, index: Any) -> "Share":
        return Share(self.hits[index], self.n[index])

    def estimate(self, z: float = Z) -> Estimate:
        """With Wilson's interval, which is sound at 0%, at 100% and for small n."""
        hits, n = self
        spread = z * np.sqrt(np.maximum(hits * (n - hits), 0) / (n + 1e-300) + z * z / 4)
        centre, scale = hits + z * z / 2, n + z * z
        return Estimate(
            self.value, (centre - spread) / scale * (hits > 0), (centre + spread) / scale
        )


def divide(top: Any, bottom: Any) -> Any:
    """`top / bottom`, NaN where the bottom is 0."""
    if isinstance(top, float | int) and isinstance(bottom, float | int):
        return np.float64(top / bottom if bottom else math.nan)
    return (top / np.where(bottom != 0, bottom, np.nan))[()]


def exactly(value: float) -> Estimate:
    return Estimate(value, value, value)


def normal_estimate(value: Any, error: Any) -> Estimate:
    """With Wald's interval, from a standard error."""
    return Estimate(value, value - Z * error, value + Z * error)


def bounded_mean(mean: float, deviation: float, n: int, least: float = 0) -> Estimate:
    """A t interval for values from `least` to 1, whose `deviation` was divided by n.

    The error is never under 1/n: a few rows that happen to agree prove nothing about the rest.
    """
    if n < 2:
        return Estimate(mean, least, 1.0)
    margin = float(special.stdtrit(n - 1, 0.975)) * max(deviation / math.sqrt(n - 1), 1 / n)
    return Estimate(mean, max(mean - margin, least), min(mean + margin, 1.0))


def scaled(estimate: Estimate, factor: float) -> Estimate:
    return Estimate(*(end * factor for end in estimate))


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
    """`a / b` for independent positive estimates, with Donner and Zou's interval (MOVER-R)."""

    def lowest(top: Estimate, bottom: Estimate) -> Any:
        # The smaller root of a quadratic, in the form that stays exact as its first term nears 0.
        product, near = top.value * bottom.value, top.low * (2 * top.value - top.low)
        square = product**2 - near * bottom.high * (2 * bottom.value - bottom.high)
        return np.fmax(near / (product + np.sqrt(np.maximum(square, 0))), 0)

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return Estimate(np.divide(a.value, b.value), lowest(a, b), 1 / lowest(b, a))


def p_two_sided(z: Any) -> Any:
    return 2 * special.ndtr(-abs(z))


def p_no_gap(gap: Estimate) -> float:
    """Two-sided, for an estimate that is near normal, from the half of its interval nearer 0."""
    error = (gap.value - gap.low if gap.value > 0 else gap.high - gap.value) / Z
    return float(p_two_sided(gap.value / error)) if error > 0 else float(not gap.value)


def p_no_change(factor: Estimate) -> float:
    """The same for a ratio, whose logarithm is near normal."""
    if not factor.value >= 0:
        return 1.0
    return p_no_gap(Estimate(*np.log(np.clip(factor, 1e-300, 1e300))))


def p_share_is(share: Share, rate: Any) -> Any:
    """Twice the smaller binomial tail, which the beta function extends to effective counts."""
    hits, misses = share.hits, np.maximum(share.n - share.hits, 0)
    at_least = np.where(hits > 0, special.betainc(hits + 1e-300, misses + 1, rate), 1)
    at_most = np.where(misses > 0, special.betainc(misses + 1e-300, hits + 1, 1 - rate), 1)
    return np.fmin(2 * np.minimum(at_least, at_most), 1)[()]


def p_share_at_most(share: Share, rate: float) -> float:
    """The upper binomial tail alone."""
    hits, n = share
    return float(special.betainc(hits, n - hits + 1, rate)) if hits else 1.0


def p_within_range(outside: Share, n_before: float) -> float:
    """Some values always pass an earlier sample's ends. Their number is about negative binomial."""
    return float(special.betainc(max(outside.hits, 1e-9), 2, outside.n / (outside.n + n_before)))


def p_equal_shares(a: Share, b: Share) -> Any:
    """Two-sided: the normal test, or Fisher's where counts are small and the gap may be real."""
    a_hits, a_n, b_hits, b_n = np.broadcast_arrays(*a, *b)
    hits, n = a_hits + b_hits, a_n + b_n
    with np.errstate(divide="ignore", invalid="ignore"):
        error = np.sqrt(hits * (n - hits) / (n * a_n * b_n))
        p_values = np.array(np.fmin(p_two_sided((a_hits / a_n - b_hits / b_n) / error), 1))
        is_small = np.minimum(hits, n - hits) * np.minimum(a_n, b_n) / n < _LEAST_COUNT_FOR_NORMAL
    for i in np.flatnonzero(is_small & (p_values < _CLEARLY_CHANCE)):
        p_values.flat[i] = p_fisher(*(round(x.flat[i]) for x in (a_hits, a_n, b_hits, b_n)))
    return p_values[()]


def p_fisher(a_hits: int, a_n: int, b_hits: int, b_n: int) -> float:
    """The hypergeometric law, written out: SciPy's fisher_exact takes many times as long."""
    a_hits, b_hits = min(a_hits, a_n), min(b_hits, b_n)
    hits = a_hits + b_hits
    k = np.arange(max(0, hits - b_n), min(hits, a_n) + 1)
    logs = -special.gammaln(np.stack([k, a_n - k, hits - k, b_n - hits + k]) + 1).sum(axis=0)
    chances = np.exp(logs - logs.max())
    return min(
        float(chances[chances <= chances[a_hits - k[0]] * (1 + 1e-7)].sum() / chances.sum()), 1.0
    )
