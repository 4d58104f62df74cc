"""Labels against scores on each side, in counts that add up over periods and segments."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.rows import Target
from monitors.data.outcomes.score_bins import POSITIVE, UNLABELLED, binary_labels
from monitors.data.sampling.design import SamplingDesign
from monitors.stats.amounts import are_amounts
from monitors.stats.calibration import LEAST_EVENTS
from monitors.stats.classification import auc_influence
from monitors.stats.regression import ErrorMoments
from monitors.stats.sampling import ROWS, WEIGHT, Sampling
from monitors.stats.tally import Coded


@dataclass(frozen=True)
class BinaryCounts:
    by_score: np.ndarray
    """By part, bin of the score and label. Without scores, the decisions are the bins."""
    probability_sums: np.ndarray | None
    """By part and bin, of the labelled rows."""
    ranking_icc: float
    calibration_icc: float
    is_ranked: bool = True
    """False when the decisions are the bins."""


@dataclass(frozen=True)
class MulticlassCounts:
    confusion: np.ndarray
    """By part, label and decision. The last label means that there is none."""
    icc: float
    label_icc: float


@dataclass(frozen=True)
class RegressionCounts:
    by_label: np.ndarray
    """By part, of the scored rows: those without a label, then those with one."""
    not_zero: np.ndarray
    """By part, of the labelled rows whose label is not 0."""
    moments: ErrorMoments
    """With the part as the first axis."""
    is_amount: bool
    icc: float

    def has_enough(self, side: Sampling) -> bool:
        """Labels other than 0, for a slope or a ratio of errors."""
        return bool(side.total(self.not_zero)[ROWS] >= LEAST_EVENTS)

    def within(self, side: Sampling) -> ErrorMoments:
        sums, products = map(side.total, (self.moments.sums, self.moments.products))
        return ErrorMoments(sums, products, self.moments.centre)


Counts = BinaryCounts | MulticlassCounts | RegressionCounts


def count_baseline(data: Dataset) -> Counts | None:
    return _count(data.baseline.mature, data.target)


def count_sample(data: Dataset) -> Counts | None:
    return _count(data.sample.mature, data.target)


def _count(scored: Scored, target: Target) -> Counts | None:
    """None without a label or a score."""
    outcomes, design = scored.outcomes, scored.design
    if outcomes.actual is not None and outcomes.predicted is not None:
        return _regression(outcomes.actual, outcomes.predicted, design)
    label, decision = outcomes.label, outcomes.decision
    if not label or not decision:
        return None
    if target.positive is None:
        icc = design.icc_of_shares(Coded((label.codes == decision.codes).view(np.uint8), 2))
        return MulticlassCounts(
            design.count(label, decision)[:, :, :-1], icc, design.icc_of_shares(label)
        )

    labels, bins, probability = (
        binary_labels(outcomes, target, design.n_rows),
        scored.score_bins,
        outcomes.probability,
    )
    is_labelled = labels.codes != UNLABELLED
    if bins is None or outcomes.risk is None or np.isnan(outcomes.risk[is_labelled]).all():
        bins = binary_labels(replace(outcomes, label=decision), target, design.n_rows)
        by_score = design.count(bins, labels)[:, :-1]
        icc = _ranking_icc(by_score, bins, labels, design)
        return BinaryCounts(by_score, None, icc, design.icc_of_shares(labels), is_ranked=False)
    by_score = design.count(bins, labels)[:, :-1]
    if probability is None:
        return BinaryCounts(by_score, None, _ranking_icc(by_score, bins, labels, design), 0.0)
    known = is_labelled & ~np.isnan(probability)
    sums = design.sum(np.where(known, probability, 0), bins)[:, :-1]
    iccs = (
        _ranking_icc(by_score, bins, labels, design),
        _calibration_icc(probability, labels, known, design),
    )
    return BinaryCounts(by_score, sums, *iccs)


def _ranking_icc(by_score: np.ndarray, bins: Coded, labels: Coded, design: SamplingDesign) -> float:
    negatives, positives, _ = design.whole.total(by_score)[..., WEIGHT].T
    if not design.clusters or not (positives.any() and negatives.any()):
        return 0.0
    return design.icc(np.pad(auc_influence(positives, negatives), (0, 1))[bins.codes, labels.codes])


def _calibration_icc(
    probability: np.ndarray, labels: Coded, known: np.ndarray, design: SamplingDesign
) -> float:
    """The larger of the mean's and the slope's."""
    if not design.clusters:
        return 0.0
    residuals = (labels.codes == POSITIVE) - probability
    margins = special.logit(probability.clip(1e-9, 1 - 1e-9))
    influences = residuals, residuals * (margins - margins[known].mean())
    return max(design.icc(np.where(known, each - each[known].mean(), 0)) for each in influences)


def _regression(
    actual: np.ndarray, predicted: np.ndarray, design: SamplingDesign
) -> RegressionCounts | None:
    known = np.isfinite(actual) & np.isfinite(predicted)
    if not known.any():
        return None
    centre = float(np.median(actual[known][:: known.sum() // 10_000 + 1]))
    variables = ErrorMoments.variables(
        np.where(known, actual, centre), np.where(known, predicted, centre), centre
    )
    variables[0] = known
    has_label = Coded(np.where(np.isfinite(predicted), known, 2).astype(np.uint8), 3)
    sums = np.stack([design.sum(variable, has_label)[:, 1] for variable in variables], axis=-1)
    moments = ErrorMoments(sums, design.products(variables), centre)
    whole = ErrorMoments(design.whole.total(sums), design.whole.total(moments.products), centre)
    icc = 0.0
    if design.clusters and whole.unexplained() > 0:
        icc = max(
            design.icc(each @ variables) for each in (whole.r2_influence(), whole.error_influence())
        )
    is_amount = are_amounts(actual[known], predicted[known])
    counts = design.count(has_label, Coded((actual != 0).view(np.uint8), 2))
    return RegressionCounts(counts[:, :2].sum(axis=2), counts[:, 1, 1], moments, is_amount, icc)
