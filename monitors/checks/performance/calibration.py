"""Whether the predictions are right on average, or else no less right than in the baseline."""

import math
from collections.abc import Iterator
from dataclasses import replace

from monitors.checks.check import Counted
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.counts import RegressionCounts
from monitors.checks.performance.training import IN_SAMPLE, baseline_is_training_data
from monitors.data.outcomes.score_bins import UNLABELLED, class_name
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, not_assessed
from monitors.findings.phrases import amount, percent, ratio_phrase
from monitors.findings.verdict import is_past
from monitors.stats.calibration import Recalibration
from monitors.stats.intervals import (
    Estimate,
    difference,
    divide,
    exactly,
    magnitude,
    p_no_change,
    p_no_gap,
    p_share_is,
    ratio,
    scaled,
)
from monitors.stats.regression import ErrorMoments, around, around_on_log_scale
from monitors.stats.sampling import ROWS

CHECK = "performance"
_SURELY_OFF = 0.001
_SLOPE_OF_A_LEAK = 10
AS_BUILT = (
    "the baseline is off in the same way, as with class weights or a conservative estimate, so "
    "the change is judged"
)
_MAYBE_MENDED = "it was the baseline that was off, so the model may have been recalibrated"
_RIGHT_NOW = "it was the baseline that was off, and the predictions are now right on average"
_SLOPE_WAS_OFF = "it was the baseline's slope that was off, as it is on a model's training rows"


def binary_calibration(
    counted: Counted, before: Binary | None, now: Binary, event: int
) -> Iterator[Claim]:
    """`event` is the rarer label: a ratio of the commoner one would hide any error."""
    target = counted.overview.target
    name = class_name(target, event)
    if target.is_ranking_only:
        if before and before.has_probabilities and before.auc():
            fits = before.recalibration(), now.recalibration()
            # Such a score's probabilities are the baseline's own event rates.
            in_sample = counted.derived(baseline_is_training_data)
            for change in _changes(before, now, fits, event, name):
                yield _excused(change, IN_SAMPLE if in_sample else None)
        else:
            yield no_reference(now.n)
        return
    observed, expected, fit = now.observed(event), now.expected(event), now.recalibration()
    level = now.observed_over_expected(event)
    stated = (
        f"{percent(observed.value)} of the labels are {name}, where the probabilities expect "
        f"{percent(expected)}"
    )
    claims = [
        _claim(
            "observed_over_expected",
            level,
            observed.n,
            stated + ratio_phrase(level.value),
            p_share_is(observed, expected),
            _impact(now, observed.value - expected, name),
        )
    ]
    if math.isfinite(fit.slope.value):
        statement = (
            f"The calibration slope is {fit.slope.value:.2f}, where 1 is right"
            f"{_meaning_of_slope(fit.slope)}"
        )
        claims.append(_claim("calibration_slope", fit.slope, observed.n, statement, fit.p_value))
    gap = difference(observed.estimate(), exactly(expected))
    statement = f"{stated}, a gap of {abs(gap.value):.3f}"
    in_points = Evidence(
        CHECK,
        "calibration",
        "calibration_gap",
        *magnitude(gap),
        observed.n,
        statement,
        p_no_gap(gap),
    )

    off: list[tuple[Evidence, Estimate]] = []
    if before and before.has_probabilities:
        # On training rows the slope says nothing of new ones, but the level does.
        built = before.recalibration(with_slope=not counted.derived(baseline_is_training_data))
        references = before.observed_over_expected(event), built.slope
        off = [pair for pair in zip(claims, references, strict=False) if is_off(counted, *pair)]
    alike = [claim for claim, reference in off if is_alike(counted, claim, reference)]
    for claim in claims:
        if alike and claim is alike[0]:
            yield _excused(claim, AS_BUILT)
        elif not alike or counted.limits.is_set(claim.measure):
            yield claim
        elif claim is claims[0] and claim is not off[0][0]:
            # A slope that was always off is no excuse for the level.
            yield claim
    if not alike or counted.limits.is_set("calibration_gap"):
        yield in_points
    if before and off:
        excuse: str | None = _SLOPE_WAS_OFF
        if off[0][0] is claims[0]:
            moves = divide(observed.value, before.observed(event).value)
            excuse = _why_no_longer_off(
                counted, claims[0], _log(moves), _log(divide(expected, before.expected(event)))
            )
        for change in _changes(before, now, (built, fit), event, name):
            yield change if alike else _excused(change, excuse)


def _meaning_of_slope(slope: Estimate) -> str:
    if 0.8 < slope.value < 1.25 or slope.low <= 1 <= slope.high:
        return ""
    if slope.low <= 0:
        return ", so events do not rise with the probabilities"
    if slope.value > _SLOPE_OF_A_LEAK:
        return (
            ", so the labels follow the score all but exactly, as if one were made from the other"
        )
    return f", so the probabilities are too {'extreme' if slope.value < 1 else 'timid'}"


def _why_no_longer_off(
    counted: Counted, level: Evidence, labels_moved: float, predictions_moved: float
) -> str | None:
    """None where the labels moved under a model that is still off: that is a change like any."""
    if abs(predictions_moved) > abs(labels_moved):
        return _MAYBE_MENDED
    rule = counted.limits.defaults[level.measure]
    return None if is_past(level.value, rule.watch or 1, rule) else _RIGHT_NOW


def _log(factor: float) -> float:
    return math.log(factor) if factor > 0 else -math.inf


def _impact(now: Binary, excess: float, label: str) -> Impact:
    n_rows = now.counts[:, :UNLABELLED, ROWS].sum()
    return Impact.of_excess(excess * n_rows, f"rows than expected have the label {label}")


def no_reference(n: float) -> Claim:
    reason = "the score states no probabilities, so calibration needs a baseline with labels"
    return not_assessed(CHECK, n, reason, "calibration", standing="can_raise")


def _changes(
    before: Binary, now: Binary, fits: tuple[Recalibration, Recalibration], event: int, name: str
) -> Iterator[Evidence]:
    (built, fit), observed = fits, now.observed(event)
    change = ratio(*(side.observed_over_expected(event, built) for side in (now, before)))
    statement = (
        f"{percent(observed.value)} of the labels are {name}, where the baseline's rows with such "
        f"scores had {percent(now.expected(event, built))}{ratio_phrase(change.value)}"
    )
    yield _claim(
        "observed_over_expected_change",
        change,
        observed.n,
        statement,
        p_no_change(change),
        _impact(now, observed.value - now.expected(event, built), name),
    )
    if math.isfinite(fit.slope.value) and built.slope.low > 0:
        gap = difference(fit.slope, built.slope)
        change = Estimate(*(1 + end / built.slope.value for end in gap))
        statement = (
            f"The calibration slope went from {built.slope.value:.2f} to "
            f"{fit.slope.value:.2f}{ratio_phrase(change.value)}"
        )
        yield _claim("calibration_slope_change", change, observed.n, statement, p_no_gap(gap))


def regression_calibration(
    counted: Counted, scope: Scope, before: RegressionCounts | None, now: RegressionCounts
) -> Iterator[Evidence]:
    sides = [
        (counts, side) for counts, side in zip((before, now), scope.sides, strict=True) if counts
    ]
    moments = [counts.within(side) for counts, side in sides]
    sizes = [side.size(side.total(counts.by_label)[1], counts.icc) for counts, side in sides]
    sample, n = moments[-1], sizes[-1]
    deviation = math.sqrt(sample.label_variance)
    is_amount = now.is_never_negative or sample.mean_predicted > deviation
    if not is_amount or min(x for m in moments for x in (m.mean_actual, m.mean_predicted)) <= 0:
        yield from _mean_errors(counted, moments, sizes, deviation) if deviation else ()
        return
    # A table that happens to lack large values would look too sure by its own errors alone.
    spread = max(each.row_variance(each.ratio_influence()) for each in moments)
    *earlier, level = (
        around_on_log_scale(each.mean_actual / each.mean_predicted, spread, size)
        for each, size in zip(moments, sizes, strict=True)
    )
    statement = _means(sample) + ratio_phrase(level.value)
    claim = _claim("actual_over_predicted", level, n, statement, p_no_change(level))
    if not earlier or not is_off(counted, claim, earlier[0]):
        yield claim
        return
    alike = is_alike(counted, claim, earlier[0])
    yield _excused(claim, AS_BUILT) if alike else claim
    change = around_on_log_scale(level.value / earlier[0].value, spread, 1 / (1 / sizes[0] + 1 / n))
    statement = (
        f"Actual over predicted went from {earlier[0].value:.3f} to "
        f"{level.value:.3f}{ratio_phrase(change.value)}"
    )
    labels_moved = _log(sample.mean_actual / moments[0].mean_actual)
    predictions_moved = _log(sample.mean_predicted / moments[0].mean_predicted)
    yield _excused(
        _claim("actual_over_predicted_change", change, n, statement, p_no_change(change)),
        None if alike else _why_no_longer_off(counted, claim, labels_moved, predictions_moved),
    )


def _mean_errors(
    counted: Counted, moments: list[ErrorMoments], sizes: list[float], deviation: float
) -> Iterator[Evidence]:
    """The baseline comes first, if it has labels."""
    *earlier, gap = (
        scaled(around(each.means[3], each.row_variance(each.error_influence()), n), 1 / deviation)
        for each, n in zip(moments, sizes, strict=True)
    )
    sample, n = moments[-1], sizes[-1]
    statement = f"{_means(sample)}, which are {abs(gap.value):.2f} deviations of the label apart"
    claim = _claim("mean_error", magnitude(gap), n, statement, p_no_gap(gap))
    built, watch = (
        earlier[0] if earlier else exactly(0),
        counted.limits.defaults[claim.measure].watch,
    )
    if abs(built.value) <= (watch or 0) or p_no_gap(built) >= _SURELY_OFF:
        yield claim
        return
    alike = gap.value * built.value > 0 and abs(gap.value) > min(abs(built.value) / 2, watch or 0)
    change = difference(gap, built)
    yield _excused(claim, AS_BUILT) if alike else claim
    statement = (
        f"The mean label less the mean prediction went from {built.value:.2f} to {gap.value:.2f} "
        f"deviations of the label, a change of {abs(change.value):.2f}"
    )
    labels_moved = sample.mean_actual - moments[0].mean_actual
    predictions_moved = sample.mean_predicted - moments[0].mean_predicted
    yield _excused(
        _claim("mean_error_change", magnitude(change), n, statement, p_no_gap(change)),
        None if alike else _why_no_longer_off(counted, claim, labels_moved, predictions_moved),
    )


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


def _excused(claim: Evidence, reason: str | None) -> Evidence:
    return replace(claim, standing="can_raise", warns_because=reason) if reason else claim


def is_off(counted: Counted, claim: Evidence, baseline: Estimate) -> bool:
    """Whether the baseline is surely off in the claim's measure."""
    rule = counted.limits.defaults[claim.measure]
    is_far = baseline.value > 0 and is_past(baseline.value, rule.watch or 1, rule)
    return bool(is_far and p_no_change(baseline) < _SURELY_OFF)


def is_alike(counted: Counted, claim: Evidence, baseline: Estimate) -> bool:
    """Whether the sample is off to the same side: past the watch limit, or half as far."""
    watch, halfway = counted.limits.defaults[claim.measure].watch or 1, math.sqrt(baseline.value)
    if baseline.value > 1:
        return bool(claim.value > min(halfway, watch))
    return bool(claim.value < max(halfway, 1 / watch))
