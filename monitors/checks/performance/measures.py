"""The measures and curves of a whole table, exactly. Findings rest on the counts instead."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from monitors.checks.performance.lift import Labelled
from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.score_bins import NEGATIVE, POSITIVE, UNLABELLED, binary_labels
from monitors.data.outcomes.task import has_values
from monitors.data.privacy import pooled_ends, shown_cuts
from monitors.data.sampling.design import SamplingDesign
from monitors.data.side import levels_of
from monitors.stats.classification import Ranking, binary_metrics
from monitors.stats.intervals import Share
from monitors.stats.ordered import Ordered
from monitors.stats.regression import error_metrics
from monitors.stats.sampling import ROWS, WEIGHT
from monitors.stats.tally import Coded, cut, tally

_RARE = 0.1
"""Under this share of positives, a ROC curve hides how many of the alerts are false."""


@dataclass(frozen=True)
class Deciles:
    """Of the probability, from the lowest. One of a few rows joins the next."""

    rows: np.ndarray
    weights: np.ndarray
    predicted: np.ndarray
    observed: Share
    brier_score: float


@dataclass(frozen=True)
class Measured:
    labelled_share: float
    """Of the rows that have a score."""
    errors: dict[str, float] | None = None
    """Of a regression. The rest is of a classifier."""
    confusion: np.ndarray | None = None
    """Weights by label and decision."""
    auc: float | None = None
    is_ranked: bool = False
    """The AUC is of scores, and not of predicted classes."""
    deciles: Deciles | None = None
    """None without probabilities."""
    separation: float | None = None
    roc: np.ndarray | None = None
    """Rows of (FPR, TPR), from (0, 0) to (1, 1)."""
    average_precision: float | None = None
    precisions: np.ndarray | None = None
    """At each point of the ROC curve. Both are for a rare positive class alone."""


def measure_baseline(data: Dataset) -> Measured | None:
    return _measure(data.baseline, data, with_curves=data.target.is_scorecard)


def measure_sample(data: Dataset) -> Measured | None:
    return _measure(data.sample, data, with_curves=True)


def _measure(scored: Scored, data: Dataset, *, with_curves: bool) -> Measured | None:
    """None when no row has both a label and a score."""
    target = data.target
    if target.task == "regression":
        return _regressed(scored)
    label, decision, risk = scored.outcomes.label, scored.outcomes.decision, scored.outcomes.risk
    if not label or not decision:
        return None
    counts = tally(label, decision, weights=scored.weights)[:, :-1]
    if not counts[:-1].any():
        return None
    measured = Measured(counts[:-1].sum() / counts.sum(), confusion=counts[:-1])
    if target.positive is None:
        return measured
    labels = binary_labels(scored.outcomes, target, scored.design.n_rows)
    if risk is None or not (known := (labels.codes != UNLABELLED) & ~np.isnan(risk)).any():
        auc = float(binary_metrics(counts[:-1], target.positive)["auc"])
        return replace(measured, auc=None if math.isnan(auc) else auc)

    classes = (known & (labels.codes == code) for code in (POSITIVE, NEGATIVE))
    ranking = Ranking(*(Ordered.of(risk[rows], scored.side.weights_of(rows)) for rows in classes))
    measured = replace(measured, is_ranked=True)
    if (probability := scored.outcomes.probability) is not None and not target.is_ranking_only:
        deciles = _deciles(np.where(known, probability, np.nan), labels, scored.design.undivided)
        measured = replace(measured, deciles=deciles)
    if not ranking.has_both_classes:
        return measured
    if with_curves:
        # The confusion matrix, the deciles, the bands and the grades cut the same rows.
        published = [int((known & (decision.codes != target.positive)).sum())]
        published += np.cumsum(measured.deciles.rows).tolist() if measured.deciles else []
        published += _rows_up_to_levels(scored, data, known)
        cuts = ranking.cuts()
        cuts = cuts[shown_cuts(ranking.rows_below(cuts), published)]
        roc = np.column_stack(ranking.rates_from(cuts[::-1]))
        measured = replace(measured, separation=ranking.separation(), roc=roc)
    if ranking.positives.total < _RARE * (ranking.positives.total + ranking.negatives.total):
        precisions = None if measured.roc is None else ranking.precision(*measured.roc.T)
        average = ranking.average_precision()
        measured = replace(measured, average_precision=average, precisions=precisions)
    return replace(measured, auc=ranking.auc())


def _rows_up_to_levels(scored: Scored, data: Dataset, known: np.ndarray) -> list[int]:
    """The `known` rows from the safest to the end of each band and of each grade."""
    sizes, name = [], data.params.grade_column
    if (bands := data.bands) and (own := bands.sample if scored is data.sample else bands.baseline):
        sizes.append(own.counts[:, ::-1, :UNLABELLED, ROWS].sum(axis=(0, 2)))
    if name and has_values(scored.side, (field := data.roles.named(name)).name):
        (grades,) = levels_of(field, [scored.side])
        risks = pd.Series(scored.outcomes.risk)[known].groupby(grades.codes[known])
        sizes.append(risks.size()[risks.mean().sort_values().index].to_numpy())
    return [int(end) for rows in sizes for end in np.cumsum(rows)]


def _deciles(probability: np.ndarray, labels: Coded, design: SamplingDesign) -> Deciles:
    """`probability` is NaN where there is no label."""
    decile = cut(
        probability,
        np.unique(Ordered.of(probability, design.weights).quantiles(np.arange(1, 10) / 10)),
    )
    ends = pooled_ends(tally(decile)[:-1])
    pooled = np.searchsorted(ends, np.arange(decile.size), "right").astype(np.uint8)
    decile = Coded(pooled.take(decile.codes), len(ends) + 1)
    counts, residuals = (
        design.count(decile, labels)[0, :-1],
        np.nan_to_num((labels.codes == POSITIVE) - probability),
    )
    totals = counts.sum(axis=1)
    used = totals[:, WEIGHT] > 0
    return Deciles(
        totals[used, ROWS],
        totals[used, WEIGHT],
        design.sum(probability, decile)[0, :-1][used] / totals[used, WEIGHT],
        design.whole.share(counts[used, POSITIVE], totals[used], design.icc(residuals)),
        float(design.weighted(residuals) @ residuals / totals[:, WEIGHT].sum()),
    )


def _regressed(scored: Scored) -> Measured | None:
    if (known := Labelled.of(scored)) is None or scored.outcomes.predicted is None:
        return None
    has_score = np.isfinite(scored.outcomes.predicted)
    share = np.average(known.rows[has_score], weights=scored.side.weights_of(has_score))
    whole = Coded(np.zeros(len(known.actual), np.uint8), 1)
    overall = error_metrics(known.actual, known.predicted, known.weights, whole)
    return Measured(
        float(share), errors={name: float(values[0]) for name, values in overall.items()}
    )
