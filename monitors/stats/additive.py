"""Ridge models with one effect for each bucket of each column: of an outcome, and of a shift."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import linalg, sparse, special

Family = Literal["logistic", "gamma"]
_PRIOR_VARIANCES = np.append(0, np.geomspace(1e-4, 3, 30))
_PRIOR_VARIANCE_OF_A_SHIFT = 0.5
_ROUGHNESS = 0.25
_MOST_STEPS = 30


@dataclass(frozen=True)
class BucketDesign:
    """For each column, which of its buckets have an order. Neighbours get like effects."""

    is_ordered: Sequence[np.ndarray]

    def indicators(self, codes: np.ndarray) -> sparse.csr_array:
        """One row for each column of `codes`, with a 1 for each bucket that it is in."""
        starts = np.cumsum([0, *map(len, self.is_ordered)])
        places = (codes + starts[:-1, None]).T.ravel()
        rows = np.arange(0, len(places) + 1, len(codes))
        return sparse.csr_array((np.ones(len(places)), places, rows), (codes.shape[1], starts[-1]))

    def prior_root(self) -> np.ndarray:
        """A square root of the effects' prior covariance: a random walk, and a little noise."""
        roots = []
        for ordered in self.is_ordered:
            steps = np.cumsum(ordered) * ordered / max(ordered.sum(), 1)
            noise = np.where(ordered, _ROUGHNESS**2, _ROUGHNESS)
            roots.append(np.linalg.cholesky(np.minimum.outer(steps, steps) + np.diag(noise)))
        return linalg.block_diag(*roots)


@dataclass(frozen=True)
class _Spectrum:
    """The directions in which both the prior and the rows' covariance are diagonal."""

    means: np.ndarray
    directions: np.ndarray
    information: np.ndarray

    @classmethod
    def of(cls, x: sparse.csr_array, weights: np.ndarray, root: np.ndarray) -> "_Spectrum":
        means = x.T @ weights / weights.sum()
        dense = x.astype(np.float32).toarray() * np.sqrt(weights, dtype=np.float32)[:, None]
        gram = dense.T @ dense - weights.sum() * np.outer(means, means)
        information, vectors = np.linalg.eigh(root.T @ gram @ root)
        return cls(means, root @ vectors, np.maximum(information, 0))


def fit_outcome(
    x: sparse.csr_array,
    root: np.ndarray,
    y: np.ndarray,
    start: np.ndarray,
    weights: np.ndarray,
    family: Family,
) -> Callable[[sparse.csr_array, np.ndarray], np.ndarray]:
    """What the columns add to the means in `start`, as a function of new rows and their `start`.

    The weights add up to the effective size. The evidence chooses the penalty, so columns that
    add nothing leave `start` as it is. So does the overall level, which `start` knows better.
    """
    is_logistic = family == "logistic"
    link, mean = (special.logit, special.expit) if is_logistic else (np.log, np.exp)
    curvature = start * (1 - start) if is_logistic else np.ones(len(y))
    if is_logistic:
        y = y - curvature * (weights @ (y - start)) / (weights @ curvature)
    else:
        y = y / max(np.average(y / start, weights=weights), 1e-12)
        weights = weights / max(np.average((y / start - 1) ** 2, weights=weights), 1e-6)
    spectrum = _Spectrum.of(x, weights * curvature, root)
    score = spectrum.directions.T @ (
        x.T @ (weights * ((y - start) if is_logistic else y / start - 1))
    )
    gains = 1 + np.outer(_PRIOR_VARIANCES, spectrum.information)
    prior = _PRIOR_VARIANCES[
        (_PRIOR_VARIANCES[:, None] * score**2 / gains - np.log(gains)).sum(axis=1).argmax()
    ]
    if not prior:
        return lambda rows, their_start: their_start
    penalty = np.append(1 / (1 + prior * spectrum.information), 0)
    basis = spectrum.directions * np.sqrt(prior * penalty[:-1])
    unit, offset = 1 / np.sqrt(weights @ curvature), link(start)

    def shift(rows: sparse.csr_array, point: np.ndarray) -> np.ndarray:
        effects = basis @ point[:-1]
        return rows @ effects - spectrum.means @ effects + unit * point[-1]

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        margin = offset + shift(x, point)
        if is_logistic:
            each, slope = np.logaddexp(0, margin) - y * margin, special.expit(margin) - y
        else:
            ratio = y * np.exp(-margin)
            each, slope = ratio + margin, 1 - ratio
        slope *= weights
        gradient = np.append(
            basis.T @ (x.T @ slope - spectrum.means * slope.sum()), unit * slope.sum()
        )
        return weights @ each + penalty @ point**2 / 2, gradient + penalty * point

    best = _minimise(loss, len(penalty))
    return lambda rows, their_start: mean(link(their_start) + shift(rows, best))


def balancing_weights(
    x: sparse.csr_array, root: np.ndarray, weights: np.ndarray, means: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """Entropy balancing: for each column of `means`, weights under which `x` has about those means.

    `sizes` say how many rows each is worth. `weights`, and each column of the result, add up to 1.
    """
    spectrum = _Spectrum.of(x, weights, root)
    ridge = 1 / (_PRIOR_VARIANCE_OF_A_SHIFT * sizes)
    scale = 1 / np.sqrt(spectrum.information[:, None] + ridge)
    rows, prior = x.astype(np.float32), weights.astype(np.float32)[:, None]

    def tilted(point: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        coefficients = point.reshape(scale.shape) * scale
        effects = spectrum.directions @ coefficients
        margins = rows @ effects.astype(np.float32)
        top = margins.max(axis=0)
        odds = np.exp(margins - top) * prior
        total = odds.sum(axis=0, dtype=float)
        return (
            coefficients,
            odds / total.astype(np.float32),
            np.log(total) + top - (means * effects).sum(axis=0),
        )

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        coefficients, shares, losses = tilted(point)
        gradient = spectrum.directions.T @ (rows.T @ shares - means) + ridge * coefficients
        return losses.sum() + (ridge * coefficients**2).sum() / 2, (gradient * scale).ravel()

    return tilted(_minimise(loss, scale.size, 3e-3))[1].astype(float)


def _minimise(
    loss: Callable[[np.ndarray], tuple[float, np.ndarray]], size: int, slope: float = 0.02
) -> np.ndarray:
    from scipy.optimize import minimize

    options = {"maxiter": _MOST_STEPS, "gtol": slope}
    return minimize(loss, np.zeros(size), jac=True, method="L-BFGS-B", options=options).x
