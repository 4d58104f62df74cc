"""Defaults over those expected, for all grades together and for each."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitors.checks.backtest.counts import count_grades
from monitors.checks.backtest.master_scale import order_of_scale
from monitors.checks.backtest.pool_claims import left_out, pool_claims
from monitors.checks.check import Counted
from monitors.data.outcomes.event_counts import EventTable
from monitors.data.outcomes.score_bins import POSITIVE, class_name
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, EventLevel, Evidence, Impact, not_assessed
from monitors.findings.phrases import ratio_phrase
from monitors.stats.backtest import range_of_years
from monitors.stats.intervals import p_equal_shares, p_share_is

CHECK = "backtest"
ALL_GRADES = "all grades"
MEASURE = "grade_observed_over_expected"
_CORRELATED = (
    "Correlated defaults, as in a year that is good or bad for all borrowers, can move the ratio "
    "this far under a correct PD. To allow for them, test several years with the year as "
    "cluster_column."
)


def subject_of(grade: str) -> str:
    return f"grade {grade}"


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    if (grades := counted.of(count_grades)) is None:
        yield from pool_claims(counted, scope)
        return
    if scope.is_whole:
        yield from order_of_scale(counted.overview.params.master_scale or {})
    now = grades.sample.within(scope.sample)
    yield from left_out(grades.n_without_grade, scope, "grade or no PD")
    if not len(shown := np.flatnonzero(now.rows >= LEAST_ROWS)):
        yield not_assessed(CHECK, scope.sample.rows, f"no grade has {LEAST_ROWS} rows with a label")
        return
    before = grades.baseline.within(scope.baseline) if grades.baseline else None
    common = shown[before.rows[shown] >= LEAST_ROWS] if before else shown[:0]
    is_learnt = grades.master_pds is None and counted.overview.target.is_ranking_only
    if np.isnan(now.expected()[shown]).any() or (is_learnt and not len(common)):
        reason = (
            "the grades have no PDs; give master_scale, a probability as the score, or a baseline "
            "with grades and labels"
        )
        yield not_assessed(CHECK, scope.sample.rows, reason)
        return
    # Periods are many, and each is asked about all grades together.
    asked = scope.is_whole or scope.segment is not None
    subjects = [subject_of(name) for name in grades.names]
    is_relative = is_learnt or counted.overview.params.calibration == "relative"
    in_baseline = None
    if grades.baseline:
        everything = np.arange(len(grades.names))
        pooled = grades.baseline.pooled(counted.overview.whole.baseline, everything)
        in_baseline = pooled.observed_over_expected().at(0) if pooled.rows[0] else None
    if not is_learnt:
        together = grades.sample.pooled(scope.sample, shown)
        level = EventLevel(class_name(counted.overview.target, POSITIVE), in_baseline)
        is_rarer = together.observed().value[0] < 0.5
        whole, *by_grade = (
            replace(claim, level=level if is_rarer else None)
            for claim in (
                *_levels(together, [ALL_GRADES], np.arange(1)),
                *_levels(now, subjects, shown if asked else shown[:0]),
            )
        )
        yield _with_correlation(whole, together, counted, scope)
        yield from by_grade
    if before and grades.baseline and len(common):
        same = grades.sample.pooled(scope.sample, common)
        pooled = grades.baseline.pooled(scope.baseline, common)
        (change,) = _changes(pooled, same, [ALL_GRADES], np.arange(1))
        change = replace(change, standing="must_pass" if is_relative else "can_raise")
        yield _with_correlation(change, same, counted, scope)
        yield from _changes(before, now, subjects, common) if asked else ()


def _with_correlation(
    claim: Evidence, together: EventTable, counted: Counted, scope: Scope
) -> Evidence:
    """Says so where the year alone could explain the ratio, and clusters do not allow for it."""
    observed = together.observed().estimate().at(0)
    if scope.segment or counted.overview.params.cluster_column:
        return claim
    expected = observed.value / claim.value if claim.value > 0 else together.expected()[0]
    nearest = np.clip(expected, observed.low, observed.high)
    lowest, highest = range_of_years(expected)
    return replace(claim, remark=_CORRELATED) if lowest <= nearest <= highest else claim


def _levels(now: EventTable, subjects: list[str], levels: np.ndarray) -> Iterator[Evidence]:
    observed, expected, estimate = now.observed(), now.expected(), now.observed_over_expected()
    p_values = p_share_is(observed, expected)
    for i in levels:
        yield Evidence(
            CHECK,
            subjects[i],
            MEASURE,
            *estimate.at(i),
            observed.n[i],
            f"In {subjects[i]}, {_rate(observed.value[i])} defaulted against a PD of "
            f"{_rate(expected[i])}{ratio_phrase(estimate.value[i]) if expected[i] else ''}",
            p_values[i],
            "must_pass" if subjects[i] == ALL_GRADES else "can_raise",
            impact=_impact(subjects[i], now, i, expected[i]),
        )


def _changes(
    before: EventTable, now: EventTable, subjects: list[str], levels: np.ndarray
) -> Iterator[Evidence]:
    (change, reference), observed = now.change_from(before), now.observed()
    p_values = p_equal_shares(observed.at(levels), reference.at(levels))
    for i, p_value in zip(levels, p_values, strict=True):
        yield Evidence(
            CHECK,
            subjects[i],
            f"{MEASURE}_change",
            *change.at(i),
            observed.n[i],
            f"In {subjects[i]}, {_rate(observed.value[i])} defaulted, where the baseline's rows "
            f"with such PDs had {_rate(reference.value[i])}{ratio_phrase(change.value[i])}",
            p_value,
            "listed_if_raised",
            impact=_impact(subjects[i], now, i, reference.value[i]),
        )


def _impact(subject: str, now: EventTable, level: int, expected: float) -> Impact:
    excess = (now.observed().value[level] - expected) * now.rows[level]
    impact = Impact.of_excess(excess, f"rows than expected defaulted in {subject}")
    return impact.at(now.mean_amount()[level])


def _rate(share: float) -> str:
    """PDs are told apart by hundredths of a per cent."""
    return f"{share:.2%}"
