"""Predictions against labels, on each side."""

from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset, Scored
from monitors.stats.classification import Ranking, is_censored
from monitors.stats.intervals import Estimate, Share, effective_share, effective_size
from monitors.stats.ordered import Ordered
from monitors.stats.regression import error_metrics, r2_estimate
from monitors.stats.tally import Coded, cut, tally


@dataclass(frozen=True)
class Calibration:
    """By decile of the probability, from the lowest."""

    weights: np.ndarray
    predicted: np.ndarray
    observed: list[Share]
    brier_score: float
    n: float
    """The effective number of rows with a label and a probability."""


@dataclass(frozen=True)
class Discrimination:
    auc: Estimate
    separation: float
    roc: np.ndarray


@dataclass(frozen=True)
class Classified:
    labelled: Share
    """Of the rows that have a score."""
    n: float
    """The effective number of rows with a label and a score."""
    confusion: np.ndarray
    """Weights by label and decision."""
    is_censored: bool
    discrimination: Discrimination | None = None
    """None without both of two classes."""
    calibration: Calibration | None = None
    """None without probabilities."""


@dataclass(frozen=True)
class Regressed:
    labelled: Share
    n: float
    metrics: dict[str, float]
    r2: Estimate


Measured = Classified | Regressed


def measure_baseline(data: Dataset) -> Measured | None:
    return _measure(data.baseline, data)


def measure_sample(data: Dataset) -> Measured | None:
    return _measure(data.sample, data)


def _measure(scored: Scored, data: Dataset) -> Measured | None:
    """None when no row has both a label and a score."""
    if data.target.task == "regression":
        return _regressed(scored)
    label, decision = scored.outcomes.label, scored.outcomes.decision
    if not label or not decision:
        return None
    counts = tally(label, decision, weights=scored.weights)[:, :-1]
    squares = counts
    if scored.weights is not None:
        squares = tally(label, decision, weights=scored.side.squared_weights)[:, :-1]
    confusion = counts[:-1]
    if not confusion.any():
        return None
    labelled = effective_share(confusion.sum(), counts.sum(), squares.sum())
    n = effective_size(confusion.sum(), squares[:-1].sum())
    positive, probability = data.target.positive, scored.outcomes.probability
    if positive is None:
        return Classified(labelled, n, confusion, is_censored(counts))

    known = None if probability is None else (label.codes < 2) & ~np.isnan(probability)
    if probability is None or known is None or not known.any():
        by_decision = confusion[[positive, 1 - positive]][:, [1 - positive, positive]]
        ranking = Ranking(*(Ordered.of(np.arange(2.0), own) for own in by_decision))
        sizes = effective_size(confusion.sum(axis=1), squares[:-1].sum(axis=1))
        found = _discrimination(ranking, sizes[positive], sizes[1 - positive])
        return Classified(labelled, n, confusion, is_censored(counts), found)

    classes = [known & (label.codes == code) for code in (positive, 1 - positive)]

    def rank(selections: list[np.ndarray]) -> Ranking:
        return Ranking(*(Ordered.of(probability[s], scored.side.weights_of(s)) for s in selections))

    found = _discrimination(rank(classes), *(_effective(scored, own) for own in classes))
    calibration = _calibration(probability[known], classes[0][known], scored.side.weights_of(known))
    return Classified(labelled, n, confusion, is_censored(counts), found, calibration)


def _effective(scored: Scored, rows: np.ndarray) -> float:
    weights = scored.side.weights_of(rows)
    if weights is None:
        return float(rows.sum())
    return float(effective_size(weights.sum(), (weights**2).sum()))


def _discrimination(
    ranking: Ranking, n_positives: float, n_negatives: float
) -> Discrimination | None:
    if not ranking.has_both_classes:
        return None
    auc = ranking.auc_estimate(n_positives, n_negatives)
    return Discrimination(auc, ranking.separation(), ranking.roc())


def _calibration(
    probability: np.ndarray, is_positive: np.ndarray, weights: np.ndarray | None
) -> Calibration:
    edges = np.unique(Ordered.of(probability, weights).quantiles(np.arange(1, 10) / 10))
    decile = cut(probability, edges)
    by_label = tally(decile, Coded(is_positive.view(np.uint8), 2), weights=weights)
    totals = by_label.sum(axis=1)
    squares = totals if weights is None else tally(decile, weights=weights**2)
    sums = tally(decile, weights=probability if weights is None else probability * weights)
    used = totals > 0
    return Calibration(
        totals[used],
        sums[used] / totals[used],
        list(map(effective_share, by_label[used, 1], totals[used], squares[used])),
        float(np.average((probability - is_positive) ** 2, weights=weights)),
        float(effective_size(totals.sum(), squares.sum())),
    )


def _regressed(scored: Scored) -> Regressed | None:
    actual, predicted = scored.outcomes.actual, scored.outcomes.predicted
    if actual is None or predicted is None:
        return None
    has_score = np.isfinite(predicted)
    known = has_score & np.isfinite(actual)
    if not known.any():
        return None
    share = np.average(known[has_score], weights=scored.side.weights_of(has_score))
    n_scored, n = _effective(scored, has_score), _effective(scored, known)
    rows = actual[known], predicted[known], scored.side.weights_of(known)
    overall = error_metrics(*rows, Coded(np.zeros(len(rows[0]), np.uint8), 1))
    metrics = {name: float(values[0]) for name, values in overall.items()}
    return Regressed(Share(share * n_scored, n_scored), n, metrics, r2_estimate(*rows, n))
