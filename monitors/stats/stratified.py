"""Gaps between groups among rows of the same stratum.

The outcome is regressed on the groups with one intercept a stratum. For two known groups, that is
Mantel and Haenszel's risk difference. Each pair's means are given at the mix of strata where the
two meet.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from monitors.stats.group_means import MeanPairs, guarded
from monitors.stats.intervals import divide

_RIDGE = 1e-10
_LEAST_OVERLAP = 1.25
"""Two groups that share fewer than five rows' worth of strata are not compared."""


def within_strata(
    members: sparse.csr_array,
    strata: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    is_rate: bool,
    design_effect: Callable[[np.ndarray], float],
) -> MeanPairs:
    """`members` is by row and group, and adds up to 1 in each row. Strata are numbered from 0.

    `design_effect` is given the residuals. A pair that cannot be compared has an `n` of 0.
    """
    n_rows, n_groups = members.shape
    rows, sizes = np.bincount(strata), np.bincount(strata, weights)
    by_stratum = sparse.csr_array((np.ones(n_rows), (strata, np.arange(n_rows))))

    def scaled(matrix: sparse.csr_array, factors: np.ndarray) -> sparse.csr_array:
        return sparse.diags_array(factors) @ matrix

    mix = scaled(by_stratum @ scaled(members, weights), 1 / sizes)

    def centred_products(factors: np.ndarray) -> np.ndarray:
        """The sum of factor x (members - its stratum's mix), times its own transpose."""
        weighted = scaled(members, factors)
        cross = ((by_stratum @ weighted).T @ mix).toarray()
        between = (mix.T @ scaled(mix, np.bincount(strata, factors))).toarray()
        return (members.T @ weighted).toarray() - cross - cross.T + between

    total = weights.sum()
    # Only gaps are determined, so a constant term pins down the common level.
    gram = centred_products(weights) + total / n_groups**2 + _RIDGE * total * np.eye(n_groups)
    inverse, means = np.linalg.inv(gram), np.bincount(strata, weights * outcome) / sizes
    effects = inverse @ (members.T @ (weights * (outcome - means[strata])))
    intercepts = means - mix @ effects
    residuals = outcome - members @ effects - intercepts[strata]
    # Each stratum's intercept has used up one of its rows.
    squares = residuals**2 * (rows / np.maximum(rows - 1, 1))[strata]
    covariance = inverse @ centred_products(weights**2 * squares) @ inverse

    inflation = design_effect(residuals)
    rows_a_weight = total / (weights @ weights) / inflation
    n = rows_a_weight / np.maximum(_of_gaps(inverse), 1 / total)
    spread = None if is_rate else float(np.average(squares, weights=weights))
    gap_variance = guarded(_of_gaps(covariance).clip(0) * inflation, n, spread)

    overlap = (mix.T @ scaled(mix, sizes)).toarray()
    level = divide((mix.T @ scaled(mix, sizes * intercepts)).toarray(), overlap)
    group_weights = members.T @ weights
    both = np.maximum(np.add.outer(group_weights, group_weights), 1e-300)
    variance = np.average((outcome - np.average(outcome, weights=weights)) ** 2, weights=weights)
    level_variance, other_share = variance / (both * rows_a_weight), group_weights / both
    return MeanPairs(
        level + effects[:, None],
        level + effects,
        level_variance + other_share**2 * gap_variance,
        level_variance + (1 - other_share) ** 2 * gap_variance,
        level_variance - other_share * (1 - other_share) * gap_variance,
        n * (overlap * rows_a_weight >= _LEAST_OVERLAP),
    )


def _of_gaps(covariance: np.ndarray) -> np.ndarray:
    variances = np.diagonal(covariance)
    return np.add.outer(variances, variances) - 2 * covariance
