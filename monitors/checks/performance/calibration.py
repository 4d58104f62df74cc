"""Whether the predictions are right on average, or else no less right than in the baseline."""

import math
from collections.abc import Iterator
from dataclasses import replace

from monitors.checks.check import Counted
from monitors.checks.performance.binary import Binary
from monitors.checks.performance.counts import RegressionCounts
from monitors.checks.performance.training import baseline_is_training_data
from monitors.data.scope import Scope
from monitors.data.score_bins import POSITIVE, UNLABELLED
from monitors.findings.evidence import Claim, Evidence, Impact, not_assessed
from monitors.findings.phrases import amount, percent, ratio_phrase
from monitors.findings.verdict import is_past
from monitors.stats.calibration import Recalibration
from monitors.stats.intervals import (
    Estimate,
    difference,
    exactly,
    magnitude,
    p_no_change,
    p_no_gap,
    p_share_is,
    ratio,
    scaled,
)
from monitors.stats.regression import around, around_on_log_scale
from monitors.stats.sampling import ROWS

CHECK = "performance"
_SURELY_OFF = 0.001
AS_BUILT = (
    "the baseline is off in the same way, as with class weights or a conservative estimate, so "
    "the change is judged"
)
_MAYBE_MENDED = "it was the baseline that was off, so the model may have been recalibrated"


def binary_calibration(
    counted: Counted, before: Binary | None, now: Binary, event: int
) -> Iterator[Claim]:
    """`event` is the rarer label: a ratio of the commoner one would hide any error."""
    target = counted.overview.target
    name = target.classes[int(target.positive == (event == POSITIVE))]
    if target.is_ranking_only:
        if before and before.has_probabilities and before.auc():
            fits = before.recalibration(), now.recalibration()
            yield from _changes(before, now, fits, event, name)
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
        way = "extreme" if fit.slope.value < 1 else "timid"
        statement = f"The calibration slope is {fit.slope.value:.2f}, where 1 is right"
        if not 0.8 < fit.slope.value < 1.25:
            statement += f", so the probabilities are too {way}"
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
    alike = [claim for claim, reference in off if is_alike(claim, reference)]
    yield from [_excused(alike[0], AS_BUILT)] if alike else claims
    if not alike or counted.limits.is_set("calibration_gap"):
        yield in_points
    if before and off:
        for change in _changes(before, now, (built, fit), event, name):
            yield change if alike else _excused(change, _MAYBE_MENDED)


def _impact(now: Binary, excess: float, label: str) -> Impact:
    n_rows = now.counts[:, :UNLABELLED, ROWS].sum()
    return Impact.of_excess(excess * n_rows, f"rows than expected have the label {label}")


def no_reference(n: float) -> Claim:
    reason = "the score states no probabilities, so calibration needs a baseline with labels"
    return not_assessed(CHECK, n, reason, "calibration", standing="detail")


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
) -> Iterator[Claim]:
    sides = [
        (counts, side) for counts, side in zip((before, now), scope.sides, strict=True) if counts
    ]
    moments = [counts.within(side) for counts, side in sides]
    sizes = [side.size(side.total(counts.by_label)[1], counts.icc) for counts, side in sides]
    sample, n = moments[-1], sizes[-1]
    deviation = math.sqrt(sample.label_variance)
    stated = (
        f"The mean label is {amount(sample.mean_actual)} and the mean prediction "
        f"{amount(sample.mean_predicted)}"
    )
    is_amount = now.is_never_negative or sample.mean_predicted > deviation
    if not is_amount or min(x for m in moments for x in (m.mean_actual, m.mean_predicted)) <= 0:
        if deviation:
            error = around(sample.means[3], sample.row_variance(sample.error_influence()), n)
            gap = scaled(error, 1 / deviation)
            statement = f"{stated}, which are {abs(gap.value):.2f} deviations of the label apart"
            yield _claim("mean_error", magnitude(gap), n, statement, p_no_gap(gap))
        return
    # A table that happens to lack large values would look too sure by its own errors alone.
    spread = max(each.row_variance(each.ratio_influence()) for each in moments)
    *earlier, level = (
        around_on_log_scale(each.mean_actual / each.mean_predicted, spread, size)
        for each, size in zip(moments, sizes, strict=True)
    )
    claim = _claim(
        "actual_over_predicted", level, n, stated + ratio_phrase(level.value), p_no_change(level)
    )
    if not earlier or not is_off(counted, claim, earlier[0]):
        yield claim
        return
    alike = is_alike(claim, earlier[0])
    yield _excused(claim, AS_BUILT) if alike else claim
    change = around_on_log_scale(level.value / earlier[0].value, spread, 1 / (1 / sizes[0] + 1 / n))
    statement = (
        f"Actual over predicted went from {earlier[0].value:.3f} to "
        f"{level.value:.3f}{ratio_phrase(change.value)}"
    )
    claim = _claim("actual_over_predicted_change", change, n, statement, p_no_change(change))
    yield claim if alike else _excused(claim, _MAYBE_MENDED)


def _claim(
    measure: str,
    estimate: Estimate,
    n: float,
    statement: str,
    p_value: float,
    impact: Impact | None = None,
) -> Evidence:
    return Evidence(
        CHECK, "calibration", measure, *estimate, n, statement, p_value, "main", impact=impact
    )


def _excused(claim: Evidence, reason: str) -> Evidence:
    return replace(claim, standing="detail", warns_because=reason)


def is_off(counted: Counted, claim: Evidence, baseline: Estimate) -> bool:
    """Whether the baseline is surely off in the claim's measure."""
    rule = counted.limits.defaults[claim.measure]
    is_far = baseline.value > 0 and is_past(baseline.value, rule.watch or 1, rule)
    return bool(is_far and p_no_change(baseline) < _SURELY_OFF)


def is_alike(claim: Evidence, baseline: Estimate) -> bool:
    """Whether the sample is at least halfway as far off, and to the same side."""
    return bool((claim.value > math.sqrt(baseline.value)) == (baseline.value > 1))
