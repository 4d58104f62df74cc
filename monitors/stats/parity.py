"""Ratios between groups' rates."""

from typing import NamedTuple

import numpy as np
from scipy import special

from monitors.stats.intervals import Estimate, Share, p_equal_shares, ratio


class Ratios(NamedTuple):
    """One entry a group."""

    estimate: Estimate
    p_value: np.ndarray
    other: np.ndarray
    """The group that it is held against."""
    rates: tuple[np.ndarray, np.ndarray]
    """Its own, and the other group's."""
    n: np.ndarray


def _of_shares(rates: Share, estimate: Estimate, p_value: np.ndarray, other: np.ndarray) -> Ratios:
    both = rates.value, rates.value[other]
    return Ratios(estimate, p_value, other, both, np.minimum(rates.n, rates.n[other]))


def against_reference(rates: Share, reference: int) -> Ratios:
    other = rates.at(reference)
    estimate = ratio(rates.estimate(), other.estimate())
    return _of_shares(
        rates, estimate, p_equal_shares(rates, other), np.full(len(rates.n), reference)
    )


def against_highest(rates: Share, candidates: np.ndarray) -> Ratios:
    """Each group's rate over the highest of the other candidates', as in Hsu's method.

    The highest rate is partly luck. So the upper end and the p-value allow for every candidate
    that could have been picked, and the lower end holds against them all.
    """
    groups = np.arange(len(rates.n))
    group_rates, others = rates.at(groups[:, None]), rates.at(candidates)
    is_other, n_others = groups[:, None] != candidates, max(len(candidates) - 1, 1)
    z = float(-special.ndtri(0.025 / n_others))
    plain = ratio(group_rates.estimate(), others.estimate())
    wide = plain if n_others == 1 else ratio(group_rates.estimate(z), others.estimate(z))
    highest = np.where(is_other, others.value, -1).round(12).argmax(axis=1)
    surest = np.where(is_other, wide.high, np.inf).argmin(axis=1)
    low = np.where(is_other, plain.low, np.inf).min(axis=1)
    estimate = Estimate(plain.value[groups, highest], low, wide.high[groups, surest])
    p_value = p_equal_shares(rates, others.at(surest)) * (n_others + 1) / 2
    return _of_shares(rates, estimate, np.minimum(p_value, 1), candidates[highest])
