"""The mean outcome of each group, and the comparisons of two, where plain shares will not do."""

from typing import NamedTuple

import numpy as np
from scipy import special

from monitors.stats.intervals import Estimate, Z, divide
from monitors.stats.parity import Ratios


class MeanPairs(NamedTuple):
    """Each field is by group and by the group that it is held against."""

    mean: np.ndarray
    other: np.ndarray
    mean_variance: np.ndarray
    other_variance: np.ndarray
    covariance: np.ndarray
    n: np.ndarray
    """The effective rows behind the comparison."""

    def at(self, *index: np.ndarray | int) -> "MeanPairs":
        return MeanPairs(*(field[index] for field in self))

    def complement(self) -> "MeanPairs":
        """The rates of the other decision."""
        return self._replace(mean=1 - self.mean, other=1 - self.other)

    @property
    def gap_error(self) -> np.ndarray:
        variance = self.mean_variance + self.other_variance - 2 * self.covariance
        return np.sqrt(np.maximum(variance, 1e-300))

    def p_value(self) -> np.ndarray:
        return 2 * special.ndtr(-np.abs(self.mean - self.other) / self.gap_error)

    def standardised_difference(self, deviation: float) -> Estimate:
        gap, margin = self.mean - self.other, Z * self.gap_error
        return Estimate(*(end / deviation for end in (gap, gap - margin, gap + margin)))

    def rate_ratio(self, z: float = Z) -> Estimate:
        """With Fieller's interval. An estimate of a rate can stray outside 0 to 1."""
        mean, other = self.mean.clip(0, 1), self.other.clip(0, 1)
        product = mean * other - z * z * self.covariance
        top, bottom = mean**2 - z * z * self.mean_variance, other**2 - z * z * self.other_variance
        root = product + np.sqrt(np.maximum(product**2 - top * bottom, 0))
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = (
                np.where(top > 0, top / root, 0),
                np.where(bottom > 0, root / bottom, np.inf),
            )
            return Estimate(mean / other, low, high)


class GroupMeans(NamedTuple):
    value: np.ndarray
    covariance: np.ndarray
    n: np.ndarray
    """The independent rows of a known group that would tell as much."""

    def of(self, groups: np.ndarray) -> "GroupMeans":
        return GroupMeans(
            self.value[groups], self.covariance[np.ix_(groups, groups)], self.n[groups]
        )

    def estimate(self) -> Estimate:
        margin = Z * np.sqrt(np.diagonal(self.covariance))
        return Estimate(self.value, self.value - margin, self.value + margin)

    def pairs(self) -> MeanPairs:
        variance = np.diagonal(self.covariance)
        fields = self.value[:, None], self.value, variance[:, None], variance, self.covariance
        return MeanPairs(*np.broadcast_arrays(*fields, np.minimum.outer(self.n, self.n)))


def guarded(variance: np.ndarray, n: np.ndarray, spread: float | None) -> np.ndarray:
    """A small group that happens to lack events, or large amounts, would look too sure.

    A rate, for which `spread` is None, gets about the room that Wilson's interval gives it. An
    amount gets at least the variance `spread` of all rows.
    """
    return variance + (Z / n) ** 2 if spread is None else np.maximum(variance, spread / n)


def rate_ratios(pairs: MeanPairs, reference: int | None, ranked: np.ndarray) -> Ratios:
    """Against the reference, else against the first other group in `ranked`.

    The upper end and the p-value then allow for every group that could have come first.
    """
    groups = np.arange(len(pairs.mean))
    if reference is None:
        other = np.where(groups == ranked[0], ranked[:2][-1], ranked[0])
    else:
        other = np.full(len(groups), reference)
    n_others = max(len(ranked) - 1, 1) if reference is None else 1
    chosen = pairs.at(groups, other)
    high = chosen.rate_ratio(float(-special.ndtri(0.025 / n_others))).high
    return Ratios(
        chosen.rate_ratio()._replace(high=high),
        np.fmin(chosen.p_value() * (n_others + 1) / 2, 1),
        other,
        (chosen.mean.clip(0, 1), chosen.other.clip(0, 1)),
        chosen.n,
    )


def means_of_amounts(sums: np.ndarray, design_effect: np.ndarray) -> tuple[GroupMeans, float]:
    """Of known groups, and the variance of all rows.

    `sums` is by group, power of the weights (1, 2) and power of the amount (0, 1, 2). Its last
    group holds the rows whose group is unknown.
    """
    weight, total, squares = sums[:, 0].sum(axis=0)
    spread = max(float(divide(squares, weight) - divide(total, weight) ** 2), 0.0)
    (weights, totals, _), heavy = sums[:-1, 0].T, sums[:-1, 1].T
    means = divide(totals, weights)
    variance = divide(heavy[2] - 2 * means * heavy[1] + means**2 * heavy[0], weights**2)
    n = divide(weights**2, heavy[0]) / design_effect
    return GroupMeans(means, np.diag(guarded(variance * design_effect, n, spread)), n), spread
