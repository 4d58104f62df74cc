"""Narrow bins of the score, the same in both tables, and what each row should have brought."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from monitors.data.outcomes.rows import Outcomes, Target
from monitors.data.sampling.design import SamplingDesign
from monitors.stats.amounts import are_amounts
from monitors.stats.calibration import recalibrate
from monitors.stats.event_curve import EventCurve, fit_event_curve
from monitors.stats.intervals import divide
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, cut, tally

N_BINS = 512
_BANDS_OF_AMOUNTS, _LEAST_KEPT = 20, 0.1
NEGATIVE, POSITIVE, UNLABELLED = range(3)


@dataclass(frozen=True)
class Expectation:
    """By row, and 0 where there is no label. Errors that all rows share are taken out of it."""

    observed: np.ndarray
    """Whether the rarer class occurred, or a regression's label."""
    expected: np.ndarray
    variance: np.ndarray
    icc: float

    def by(self, axis: Coded, design: SamplingDesign) -> np.ndarray:
        """The three sums by part and code, along the last axis."""
        sums = [design.sum(values, axis) for values in (self.observed, self.expected)]
        return np.stack([*sums, design.sum(self.variance, axis, power=2)], axis=-1)


def bin_scores(sides: Sequence[Outcomes], target: Target) -> list[Coded | None]:
    """By rising risk. The last code means that there is no score."""
    if not target.is_ranking_only:
        return _bin_probabilities(sides)
    # Nothing is known of such a score's spacing, so the bins hold equally many rows.
    pooled = Ordered.of(np.concatenate([side.risk for side in sides if side.risk is not None]))
    edges = np.unique(pooled.values)
    if len(edges) >= N_BINS:
        edges = np.unique(pooled.quantiles(np.arange(1, N_BINS) / N_BINS))

    def binned(risk: np.ndarray) -> Coded:
        codes = np.where(np.isnan(risk), N_BINS, np.searchsorted(edges, risk))
        return Coded(codes.astype(np.uint16), N_BINS + 1)

    return [None if side.risk is None else binned(side.risk) for side in sides]


def with_baseline_rates(
    sides: list[Outcomes], bins: Coded | None, design: SamplingDesign, target: Target
) -> list[Outcomes]:
    """A score that only ranks stands for the event rate that the baseline had at that score."""
    curve = _event_curve(sides[0], bins, design, target) if target.is_ranking_only else None
    return [
        replace(side, probability=curve.at(side.risk)) if curve and side.risk is not None else side
        for side in sides
    ]


def _event_curve(
    outcomes: Outcomes, bins: Coded | None, design: SamplingDesign, target: Target
) -> EventCurve | None:
    """None without both classes."""
    if bins is None or outcomes.risk is None:
        return None
    labels = binary_labels(outcomes, target, len(bins.codes))
    table = tally(bins, labels, weights=design.weights)[:-1, :UNLABELLED]
    if not table.sum(axis=0).all():
        return None
    known = (labels.codes != UNLABELLED) & (bins.codes < N_BINS)
    sums = tally(bins, weights=design.weighted(np.where(known, outcomes.risk, 0)))[:-1]
    means, n = divide(sums, table.sum(axis=1)), known.sum()
    if design.clusters:
        residuals = (labels.codes - table[:, POSITIVE].sum() / table.sum()) * known
        n /= design.whole.design_effect(design.icc(residuals))
    table *= n / table.sum()
    return fit_event_curve(means, table[:, POSITIVE], table.sum(axis=1))


def _bin_probabilities(sides: Sequence[Outcomes]) -> list[Coded | None]:
    """Evenly in log-odds. 0 and 1 have the end bins to themselves, and the last code is none."""
    margins = [
        None if side.probability is None else special.logit(side.probability) for side in sides
    ]
    finite = np.concatenate([[], *(m[np.isfinite(m)] for m in margins if m is not None)])
    low, high = np.quantile(finite, [0.001, 0.999]) if len(finite) else (0.0, 0.0)
    width = 1.5 * (high - low or 1) / N_BINS

    def binned(margin: np.ndarray) -> Coded:
        inner = np.clip((margin - (low + high) / 2) / width + N_BINS / 2, 1, N_BINS - 2)
        codes = np.nan_to_num(inner, nan=N_BINS).astype(np.uint16)
        codes[margin == -np.inf], codes[margin == np.inf] = 0, N_BINS - 1
        return Coded(codes, N_BINS + 1)

    return [None if margin is None else binned(margin) for margin in margins]


def binary_labels(outcomes: Outcomes, target: Target, n_rows: int) -> Coded:
    """`NEGATIVE`, `POSITIVE` or `UNLABELLED` for each row."""
    if outcomes.label is None:
        return Coded(np.full(n_rows, UNLABELLED, np.uint8), 3)
    recode = np.array([target.positive == 0, target.positive == 1, UNLABELLED], np.uint8)
    return Coded(recode.take(outcomes.label.codes), 3)


def class_name(target: Target, label: int) -> str:
    """Of `NEGATIVE` or `POSITIVE`."""
    return target.classes[int(target.positive == (label == POSITIVE))]


def expectation(
    outcomes: Outcomes, bins: Coded | None, design: SamplingDesign, target: Target
) -> Expectation | None:
    """None without scores, and for a regression whose values are no amounts."""
    if outcomes.actual is not None and outcomes.predicted is not None:
        known = np.isfinite(outcomes.actual) & np.isfinite(outcomes.predicted)
        actual, predicted = (np.where(known, x, 0) for x in (outcomes.actual, outcomes.predicted))
        if not are_amounts(actual, predicted) or not actual.any() or not predicted.any():
            return None
        expected = _levelled(actual, predicted, known, design)
        squares = (actual - expected) ** 2
        # A slice that happens to lack large values would look too sure by its own errors alone.
        typical = expected**2 * squares.sum() / (expected @ expected)
        return Expectation(actual, expected, squares + typical, design.icc(actual - expected))
    if bins is None or outcomes.risk is None or outcomes.label is None:
        return None
    labels = binary_labels(outcomes, target, design.n_rows)
    known = (labels.codes != UNLABELLED) & (bins.codes < N_BINS)
    table = tally(bins, labels, weights=design.weights)[:-1, :UNLABELLED]
    if not table.sum(axis=0).all():
        return None
    if target.is_ranking_only:
        curve = _event_curve(outcomes, bins, design, target)
        assert curve
        expected = curve.at(np.where(known, outcomes.risk, 0))
    else:
        assert outcomes.probability is not None
        probability = np.where(known, outcomes.probability, 0)
        means = divide(tally(bins, weights=design.weighted(probability))[:-1], table.sum(axis=1))
        table *= known.sum() / table.sum()
        expected = recalibrate(means, table[:, POSITIVE], table.sum(axis=1)).apply(probability)
    rarer = int(table.sum(axis=0).argmin())
    expected = (expected if rarer == POSITIVE else 1 - expected) * known
    observed = (known & (labels.codes == rarer)) * 1.0
    return Expectation(
        observed, expected, expected * (1 - expected), design.icc(observed - expected)
    )


def _levelled(
    actual: np.ndarray, predicted: np.ndarray, known: np.ndarray, design: SamplingDesign
) -> np.ndarray:
    """Predictions that are right on average: by a factor, a margin, or the mix that fits best.

    A free slope would also take up the faults of the strongest predictors, which slices must show.
    """
    total, weight = design.weighted(actual).sum(), design.weighted(known * 1.0).sum()
    promised = design.weighted(predicted).sum()
    by_factor = predicted * total / promised
    by_margin = np.maximum(predicted + (total - promised) / weight, _LEAST_KEPT * by_factor) * known
    by_margin *= total / design.weighted(by_margin).sum()
    shares = np.arange(1, _BANDS_OF_AMOUNTS) / _BANDS_OF_AMOUNTS
    weights = None if design.weights is None else design.weights[known]
    bands = cut(predicted, np.unique(Ordered.of(predicted[known], weights).quantiles(shares)))
    errors, gaps = (
        tally(bands, weights=design.weighted(each - by_factor)) for each in (actual, by_margin)
    )
    spread = tally(bands, weights=design.weighted(actual - by_factor) ** 2)
    mix = divide(np.nansum(divide(errors * gaps, spread)), np.nansum(divide(gaps**2, spread)))
    return by_factor + np.clip(np.nan_to_num(mix), 0, 1) * (by_margin - by_factor)
