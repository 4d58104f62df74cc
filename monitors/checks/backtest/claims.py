"""Defaults over those expected, for all grades together and for each."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitors.checks.backtest.counts import count_grades
from monitors.checks.backtest.master_scale import order_of_scale
from monitors.checks.check import Counted
from monitors.checks.performance.calibration import AS_BUILT, is_alike, is_off
from monitors.checks.performance.young_labels import with_young_labels
from monitors.data.outcomes.event_counts import EventTable
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, Standing, not_assessed
from monitors.findings.phrases import ratio_phrase
from monitors.stats.backtest import range_of_years, shifted_together
from monitors.stats.intervals import Share, p_equal_shares, p_share_is

CHECK = "backtest"
ALL_GRADES = "all grades"
MEASURE = "grade_observed_over_expected"
_STANDS_OUT = 0.01
"""The level at which any grade is told apart from all grades together."""
_SHARED = "it does not clearly stand out from the other grades"
_CORRELATED = (
    "Correlated defaults, as in a year that is good or bad for all borrowers, can move the ratio "
    "this far under a correct PD. To allow for them, test several years with the year as "
    "cluster_column."
)


def subject_of(grade: str) -> str:
    return f"grade {grade}"


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    return with_young_labels(counted, scope, lambda asked: _claims(counted, asked))


def _claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    if (grades := counted.of(count_grades)) is None:
        return
    if scope.is_whole:
        yield from order_of_scale(counted.overview.params.master_scale or {})
    now = grades.sample.within(scope.sample)
    if scope.is_whole and grades.n_without_grade:
        reason = f"{grades.n_without_grade:,} rows of the sample have no grade or no PD"
        standing: Standing = (
            "must_pass" if 2 * grades.n_without_grade > scope.sample.rows else "can_raise"
        )
        yield not_assessed(
            CHECK, grades.n_without_grade, reason, "ungraded rows", standing=standing
        )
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
    together = grades.sample.pooled(scope.sample, shown)
    (whole,) = _levels(together, [ALL_GRADES], np.arange(1))
    if before and grades.baseline and len(common):
        pooled = grades.baseline.pooled(scope.baseline, common)
        reference = pooled.observed_over_expected().at(0)
        if is_learnt or (is_off(counted, whole, reference) and is_alike(counted, whole, reference)):
            if not is_learnt:
                yield replace(whole, standing="can_raise", warns_because=AS_BUILT)
            same = grades.sample.pooled(scope.sample, common)
            (change,) = _changes(pooled, same, [ALL_GRADES], np.arange(1))
            yield _with_correlation(change, same, counted, scope)
            yield from _changes(before, now, subjects, common) if asked else ()
            return
    yield _with_correlation(whole, together, counted, scope)
    yield from _levels(now, subjects, shown) if asked else ()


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


def _shared(observed: Share, expected: np.ndarray) -> list[str | None]:
    """Why each grade warns at most: a shift of all grades is judged once, on all of them.

    Otherwise the grade that chance takes furthest would fail a year that the portfolio passes.
    """
    if len(expected) == 1:
        return [None]
    p_values = p_share_is(observed, shifted_together(expected, *observed))
    return [None if p * len(p_values) < _STANDS_OUT else _SHARED for p in p_values]


def _levels(now: EventTable, subjects: list[str], levels: np.ndarray) -> Iterator[Evidence]:
    observed, expected, estimate = now.observed(), now.expected(), now.observed_over_expected()
    p_values = p_share_is(observed, expected)
    for i, excuse in zip(levels, _shared(observed.at(levels), expected[levels]), strict=True):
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
            warns_because=excuse,
            impact=_impact(subjects[i], (observed.value[i] - expected[i]) * now.rows[i]),
        )


def _changes(
    before: EventTable, now: EventTable, subjects: list[str], levels: np.ndarray
) -> Iterator[Evidence]:
    (change, reference), observed = now.change_from(before), now.observed()
    p_values = p_equal_shares(observed.at(levels), reference.at(levels))
    excuses = _shared(observed.at(levels), reference.value[levels])
    for i, p_value, excuse in zip(levels, p_values, excuses, strict=True):
        yield Evidence(
            CHECK,
            subjects[i],
            f"{MEASURE}_change",
            *change.at(i),
            observed.n[i],
            f"In {subjects[i]}, {_rate(observed.value[i])} defaulted, where the baseline's rows "
            f"with such PDs had {_rate(reference.value[i])}{ratio_phrase(change.value[i])}",
            p_value,
            "must_pass" if subjects[i] == ALL_GRADES else "can_raise",
            warns_because=excuse,
            impact=_impact(subjects[i], (observed.value[i] - reference.value[i]) * now.rows[i]),
        )


def _impact(subject: str, excess: float) -> Impact:
    return Impact.of_excess(excess, f"rows than expected defaulted in {subject}")


def _rate(share: float) -> str:
    """PDs are told apart by hundredths of a per cent."""
    return f"{share:.2%}"
