"""Whether the predictions are right on average, and whether that has changed since the baseline."""

import math
from collections.abc import Iterator
from dataclasses import replace

from monitors.checks.check import Counted
from monitors.checks.performance.amounts import log_slopes
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.counts import BinaryCounts, RegressionCounts, count_baseline
from monitors.data.outcomes.score_bins import UNLABELLED, class_name
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, EventLevel, Evidence, Impact, Standing, not_assessed
from monitors.findings.phrases import amount, percent, ratio_phrase
from monitors.stats.calibration import Recalibration
from monitors.stats.intervals import (
    Estimate,
    Share,
    difference,
    exactly,
    magnitude,
    p_equal_shares,
    p_no_change,
    p_no_gap,
    p_share_is,
    ratio,
    scaled,
)
from monitors.stats.regression import ErrorMoments, around, around_on_log_scale
from monitors.stats.sampling import ROWS

CHECK = "performance"
_SLOPE_OF_A_LEAK = 10


def binary_calibration(
    counted: Counted, scope: Scope, before: Binary | None, now: Binary, event: int
) -> Iterator[Claim]:
    """`event` is the rarer label: a ratio of the commoner one would hide any error."""
    target = counted.overview.target
    name, fit = class_name(target, event), now.recalibration()
    if not target.is_ranking_only:
        level = EventLevel(name, counted.derived(_baseline_levels).get(event))
        yield from _levels(counted, now, fit, event, level)
    if before and before.has_probabilities and before.observed(event).hits:
        built = before.recalibration(with_slope=_is_slope_change_asked(counted))
        for change in _changes(before, now, (built, fit), event, name):
            yield replace(change, standing=standing_of_change(counted))
    elif standing_of_change(counted) == "must_pass":
        yield no_reference(counted, now.n)


def standing_of_change(counted: Counted) -> Standing:
    """It is the main question where the level means nothing."""
    is_relative = counted.overview.params.calibration == "relative"
    return "must_pass" if is_relative or counted.overview.target.is_ranking_only else "can_raise"


def _is_slope_change_asked(counted: Counted) -> bool:
    """A slope on training rows says little of new ones, so it serves only for want of a level."""
    is_in_sample = counted.overview.params.baseline_is == "training"
    return not is_in_sample or standing_of_change(counted) == "must_pass"


def no_reference(counted: Counted, n: float) -> Claim:
    """With a master scale, the back-test has judged the calibration of points."""
    reason = "the score does not state the true level, so calibration needs a baseline with labels"
    standing: Standing = "can_raise" if counted.overview.params.master_scale else "must_pass"
    return not_assessed(CHECK, n, reason, "calibration", standing=standing)


def _baseline_levels(counted: Counted) -> dict[int, Estimate]:
    """Observed over expected, by label. Empty without labels."""
    if isinstance(counts := counted.of(count_baseline), BinaryCounts):
        before = Binary.of(counts, counted.overview.whole.baseline)
        if before.has_probabilities and before.labelled.any():
            return {label: before.observed_over_expected(label) for label in range(UNLABELLED)}
    return {}


def _levels(
    counted: Counted, now: Binary, fit: Recalibration, event: int, level: EventLevel
) -> Iterator[Evidence]:
    observed, expected = now.observed(event), now.expected(event)
    over_expected = now.observed_over_expected(event)
    stated = (
        f"{percent(observed.value)} of the labels are {level.event}, where the probabilities "
        f"expect {percent(expected)}"
    )
    claim = _claim(
        "observed_over_expected",
        over_expected,
        observed.n,
        stated + ratio_phrase(over_expected.value),
        p_share_is(observed, expected),
        _impact(now, observed.value - expected, level.event),
    )
    yield replace(claim, level=level)
    yield from _slope(fit.slope, observed.n, fit.p_value, "probabilities")
    gap = difference(observed.estimate(), exactly(expected))
    statement = f"{stated}, a gap of {abs(gap.value):.3f}"
    claim = _claim("calibration_gap", _judged(counted, gap), observed.n, statement, p_no_gap(gap))
    yield replace(claim, standing="can_raise")


def _judged(counted: Counted, excess: Estimate) -> Estimate:
    """Of the labels over the predictions. A conservative model is meant to have it below 0."""
    return excess if counted.overview.params.calibration == "conservative" else magnitude(excess)


def _slope(slope: Estimate, n: float, p_value: float, scores: str) -> Iterator[Evidence]:
    if math.isfinite(slope.value):
        statement = f"The calibration slope is {slope.value:.2f}, where 1 is right"
        statement += _meaning_of_slope(slope, scores)
        yield _claim("calibration_slope", slope, n, statement, p_value)


def _slope_change(built: Estimate, slope: Estimate, n: float) -> Iterator[Evidence]:
    if math.isfinite(slope.value) and built.low > 0:
        gap = difference(slope, built)
        change = Estimate(*(1 + end / built.value for end in gap))
        statement = (
            f"The calibration slope went from {built.value:.2f} to "
            f"{slope.value:.2f}{ratio_phrase(change.value)}"
        )
        yield _claim("calibration_slope_change", change, n, statement, p_no_gap(gap))


def _meaning_of_slope(slope: Estimate, scores: str) -> str:
    if 0.8 < slope.value < 1.25 or slope.low <= 1 <= slope.high:
        return ""
    if slope.low <= 0:
        return f", so outcomes do not rise with the {scores}"
    if slope.value > _SLOPE_OF_A_LEAK:
        return (
            ", so the labels follow the score all but exactly, as if one were made from the other"
        )
    return f", so the {scores} are too {'extreme' if slope.value < 1 else 'timid'}"


def _impact(now: Binary, excess: float, label: str) -> Impact:
    n_rows = now.counts[:, :UNLABELLED, ROWS].sum()
    return Impact.of_excess(excess * n_rows, f"rows than expected have the label {label}")


def _changes(
    before: Binary, now: Binary, fits: tuple[Recalibration, Recalibration], event: int, name: str
) -> Iterator[Evidence]:
    (built, fit), observed = fits, now.observed(event)
    expected = now.expected(event, built)
    change = ratio(*(side.observed_over_expected(event, built) for side in (now, before)))
    statement = (
        f"{percent(observed.value)} of the labels are {name}, where the baseline's rows with such "
        f"scores had {percent(expected)}{ratio_phrase(change.value)}"
    )
    earlier = before.observed(event)
    yield _claim(
        "observed_over_expected_change",
        change,
        observed.n,
        statement,
        p_equal_shares(observed, Share(expected * earlier.n, earlier.n)),
        _impact(now, observed.value - expected, name),
    )
    yield from _slope_change(built.slope, fit.slope, observed.n)


def regression_calibration(
    counted: Counted, scope: Scope, before: RegressionCounts | None, now: RegressionCounts
) -> Iterator[Claim]:
    sides = [
        (counts, side) for counts, side in zip((before, now), scope.sides, strict=True) if counts
    ]
    moments = [counts.within(side) for counts, side in sides]
    sizes = [side.size(side.total(counts.by_label)[1], counts.icc) for counts, side in sides]
    deviation = math.sqrt(moments[-1].label_variance)
    is_amount = now.is_amount or moments[-1].mean_predicted > deviation
    if is_amount and min(x for m in moments for x in (m.mean_actual, m.mean_predicted)) > 0:
        level, *changes = _actual_over_predicted(moments, sizes)
    elif before and before.is_amount and not scope.sample.total(now.not_zero).any():
        yield from _nothing_came(moments, sizes) if before.has_enough(scope.baseline) else ()
        return
    elif deviation:
        level, *changes = _mean_errors(counted, moments, sizes, deviation)
    else:
        return
    yield level
    if now.has_enough(scope.sample):
        *earlier, slope = log_slopes(counted, scope) or map(ErrorMoments.slope, moments, sizes)
        p_value = p_no_gap(difference(slope, exactly(1)))
        yield from _slope(slope, sizes[-1], p_value, "predictions")
        if scope.is_whole and earlier and earlier[0].low > 0 and math.isnan(slope.value):
            reason = "the labels have no slope on the predictions, as when those are all the same"
            yield not_assessed(CHECK, sizes[-1], reason, "slope")
        if before and before.has_enough(scope.baseline) and _is_slope_change_asked(counted):
            changes += _slope_change(earlier[0], slope, sizes[-1])
    yield from (replace(change, standing=standing_of_change(counted)) for change in changes)
    if not changes and standing_of_change(counted) == "must_pass":
        yield no_reference(counted, sizes[-1])


def _actual_over_predicted(moments: list[ErrorMoments], sizes: list[float]) -> Iterator[Evidence]:
    """In both lists the baseline comes first, if it has labels."""
    # A table that happens to lack large values would look too sure by its own errors alone.
    spread = max(each.row_variance(each.ratio_influence()) for each in moments)
    *earlier, level = (
        around_on_log_scale(each.mean_actual / each.mean_predicted, spread, size)
        for each, size in zip(moments, sizes, strict=True)
    )
    statement, n = _means(moments[-1]) + ratio_phrase(level.value), sizes[-1]
    yield _claim("actual_over_predicted", level, n, statement, p_no_change(level))
    for built in earlier:
        change = around_on_log_scale(level.value / built.value, spread, 1 / (1 / sizes[0] + 1 / n))
        statement = (
            f"Actual over predicted went from {built.value:.3f} to "
            f"{level.value:.3f}{ratio_phrase(change.value)}"
        )
        yield _claim("actual_over_predicted_change", change, n, statement, p_no_change(change))


def _nothing_came(moments: list[ErrorMoments], sizes: list[float]) -> Iterator[Evidence]:
    """Every label is 0. Events of the baseline's size would have come at Poisson's rate."""
    before, now = moments
    # Rows of less exposure than the baseline's tell less.
    n = min(sizes[1], sizes[0] * now.sums[0] / before.sums[0])
    size = before.mean_actual + before.label_variance / before.mean_actual
    if (due := n * now.mean_predicted / size) > 0:
        level = Estimate(0.0, 0.0, -math.log(0.025) / due)
        statement = f"Every label is 0, where the mean prediction is {amount(now.mean_predicted)}"
        yield _claim("actual_over_predicted", level, n, statement, min(2 * math.exp(-due), 1))


def _mean_errors(
    counted: Counted, moments: list[ErrorMoments], sizes: list[float], deviation: float
) -> Iterator[Evidence]:
    *earlier, gap = (
        scaled(around(each.means[3], each.row_variance(each.error_influence()), n), 1 / deviation)
        for each, n in zip(moments, sizes, strict=True)
    )
    sample, n = moments[-1], sizes[-1]
    statement = f"{_means(sample)}, which are {abs(gap.value):.2f} deviations of the label apart"
    yield _claim("mean_error", _judged(counted, gap), n, statement, p_no_gap(gap))
    for built in earlier:
        change = difference(gap, built)
        statement = (
            f"The mean label less the mean prediction went from {built.value:.2f} to "
            f"{gap.value:.2f} deviations of the label, a change of {abs(change.value):.2f}"
        )
        yield _claim("mean_error_change", _judged(counted, change), n, statement, p_no_gap(change))


def _means(moments: ErrorMoments) -> str:
    return (
        f"The mean label is {amount(moments.mean_actual)} and the mean prediction "
        f"{amount(moments.mean_predicted)}"
    )


def _claim(
    measure: str,
    estimate: Estimate,
    n: float,
    statement: str,
    p_value: float,
    impact: Impact | None = None,
) -> Evidence:
    return Evidence(
        CHECK, "calibration", measure, *estimate, n, statement, p_value, "must_pass", impact=impact
    )
