"""Telling a baseline that is the model's training data, on which any model looks better."""

import numpy as np

from monitors.broken import Broken
from monitors.checks.check import Counted
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.counts import (
    BinaryCounts,
    Counts,
    MulticlassCounts,
    RegressionCounts,
    count_baseline,
    count_sample,
)
from monitors.checks.performance.stand_in import has_seen_the_baseline
from monitors.stats.intervals import UNKNOWN, Estimate
from monitors.stats.sampling import WEIGHT, Sampling

IN_SAMPLE = (
    "the baseline looks like the model's training data, where any model does better; give a "
    "baseline of held-out rows"
)
_ALL_BUT_PERFECT = 0.999
_LEAST_LOGISTIC_SLOPE, _LEAST_LINEAR_SLOPE = 1.2, 1.05
_LEAST_EXCESS_AUC, _LEAST_AUC_OVER_EXPECTED = 0.01, 0.05


def baseline_is_training_data(counted: Counted) -> bool:
    """In sample, a model is right more often than its own scores say, or simply always.

    A model that is as timid on the sample's labels is just that, and was not tested in sample.
    """
    try:
        return _is_too_good_for_its_scores(counted) or has_seen_the_baseline(counted)
    except Broken:
        return False


def _is_too_good_for_its_scores(counted: Counted) -> bool:
    counts = counted.of(count_baseline), counted.of(count_sample)
    sides, baseline = counted.overview.whole.sides, counts[0]
    if baseline is None:
        return False
    if isinstance(baseline, MulticlassCounts):
        confusion = sides[0].total(baseline.confusion)[:-1, :, WEIGHT]
        return bool(np.trace(confusion) > _ALL_BUT_PERFECT * confusion.sum())
    if isinstance(baseline, RegressionCounts):
        if baseline.within(sides[0]).unexplained() < 1 - _ALL_BUT_PERFECT:
            return True
        least = _LEAST_LINEAR_SLOPE
    else:
        binary = Binary.of(baseline, sides[0])
        if (auc := binary.auc()) is None or auc.value > _ALL_BUT_PERFECT:
            return auc is not None
        if counted.overview.target.is_ranking_only:
            return _is_alone_above_expected(counted, auc, counts[1])
        if not binary.has_probabilities or auc.value < binary.implied_auc() + _LEAST_EXCESS_AUC:
            return False
        least = _LEAST_LOGISTIC_SLOPE
    before, now = map(_slope, counts, sides)
    return bool(before.low > least and not (now.low > 1 and now.high >= before.low))


def _is_alone_above_expected(counted: Counted, auc: Estimate, sample: Counts | None) -> bool:
    """Points promise no AUC, but `expected_auc` does, and the sample's must bear that out."""
    expected = counted.overview.params.expected_auc
    if expected is None or not isinstance(sample, BinaryCounts):
        return False
    now = Binary.of(sample, counted.overview.whole.sample).auc()
    is_above = auc.low > expected + _LEAST_AUC_OVER_EXPECTED
    return bool(is_above and now and now.value < (auc.value + expected) / 2)


def _slope(counts: Counts | None, side: Sampling) -> Estimate:
    if isinstance(counts, RegressionCounts):
        return counts.within(side).slope(side.size(side.total(counts.by_label)[1], counts.icc))
    if isinstance(counts, BinaryCounts) and counts.probability_sums is not None:
        return Binary.of(counts, side).recalibration().slope
    return UNKNOWN
