"""Groups' mean outcomes when each row's group is known only as probabilities.

With a row's probabilities p, outcome y and weight w, there are two estimates:

    weighted    sum(w p y) / sum(w p), which mixes the groups and so understates a gap
    regressed   least squares of y on p, which overstates it if what p was inferred from,
                such as the neighbourhood, bears on y in the same direction

Both, and their sandwich variances, follow from sums of products that add up over rows.
"""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from monitors.stats.group_means import GroupMeans, guarded

Method = Literal["weighted", "regressed"]
METHODS: tuple[Method, ...] = get_args(Method)
_RIDGE = 1e-10
"""Gives groups that the probabilities cannot tell apart a huge variance in place of an error."""


def variables(probabilities: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """From probabilities by group and row: each product of two, then each times the outcome."""
    first, second = np.triu_indices(len(probabilities))
    return np.concatenate([probabilities[first] * probabilities[second], probabilities * outcome])


def means_with_influence(
    method: Method, p: np.ndarray, outcome: np.ndarray, weights: np.ndarray, design_effect: float
) -> tuple[GroupMeans, np.ndarray]:
    """Of a rate, with each row's influence by group, which pairs two outcomes of the same rows."""
    weighted, total = p * weights, weights.sum()
    if method == "weighted":
        loadings = weighted / np.maximum(weighted.sum(axis=1, keepdims=True), 1e-100)
        means = loadings @ outcome
        influence = loadings * (outcome - means[:, None])
        n = 1 / np.maximum((loadings**2).sum(axis=1), 1e-100)
    else:
        inverse = np.linalg.inv(weighted @ p.T + _RIDGE * total * np.eye(len(p)))
        overall = weights @ outcome / total
        means = overall + inverse @ (weighted @ (outcome - overall))
        influence = inverse @ (weighted * (outcome - means @ p))
        n = total / (weights @ weights) / np.diagonal(inverse)
    return _group_means(means, influence @ influence.T, n, design_effect, None), influence


def _group_means(
    value: np.ndarray,
    covariance: np.ndarray,
    n: np.ndarray,
    design_effect: float,
    spread: float | None,
) -> GroupMeans:
    covariance, n = covariance * design_effect, n / design_effect
    np.fill_diagonal(covariance, guarded(np.diagonal(covariance).clip(0), n, spread))
    return GroupMeans(value, covariance, n)


@dataclass(frozen=True)
class MembershipMoments:
    n_groups: int
    sums: np.ndarray
    """Of each of the `variables`, under the weights."""
    products: np.ndarray
    """Of each two of them, under the squared weights."""
    design_effect: float = 1.0
    spread: float | None = None
    """The variance of an outcome that is an amount."""

    def weighted(self) -> GroupMeans:
        weights = np.maximum(self._gram.sum(axis=1), 1e-100)
        means = self._totals / weights
        shares = self._pair_places.sum(axis=1)
        squares = np.einsum("gi,ij,gj->g", shares, self.products, shares)
        meat = self._meat(np.repeat(means[:, None], self.n_groups, axis=1))
        n = np.maximum(weights**2 / np.maximum(squares, 1e-100), 1e-9)
        return self._means(means, meat / np.outer(weights, weights), n)

    def regressed(self) -> GroupMeans:
        gram, total = self._gram, self._gram.sum()
        inverse = np.linalg.inv(gram + _RIDGE * total * np.eye(self.n_groups))
        overall = self._totals.sum() / total
        means = overall + inverse @ (self._totals - overall * gram.sum(axis=1))
        meat = self._meat(np.tile(means, (self.n_groups, 1)))
        one = self._pair_places.sum(axis=(0, 1))
        n = total / (one @ self.products @ one) / np.diagonal(inverse)
        return self._means(means, inverse @ meat @ inverse, n)

    @property
    def _pair_places(self) -> np.ndarray:
        """By two groups, a 1 at the variable that is the product of their probabilities."""
        places = np.zeros((self.n_groups, self.n_groups, len(self.sums)))
        first, second = np.triu_indices(self.n_groups)
        position = np.arange(len(first))
        places[first, second, position] = places[second, first, position] = 1
        return places

    @property
    def _gram(self) -> np.ndarray:
        return self._pair_places @ self.sums

    @property
    def _totals(self) -> np.ndarray:
        return self.sums[-self.n_groups :]

    def _meat(self, fits: np.ndarray) -> np.ndarray:
        """The covariance of sum(w p[g] (y - fits[g] @ p)) over the groups g."""
        scores = -np.einsum("gh,ghi->gi", fits, self._pair_places)
        scores[:, -self.n_groups :] = np.eye(self.n_groups)
        return scores @ self.products @ scores.T

    def _means(self, value: np.ndarray, covariance: np.ndarray, n: np.ndarray) -> GroupMeans:
        return _group_means(value, covariance, n, self.design_effect, self.spread)
