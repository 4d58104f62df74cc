"""Every question of stability, in any scope."""

from collections.abc import Iterator
from functools import partial

from monitors.checks.check import Counted
from monitors.checks.facts import against_first_periods, facts_of, in_season
from monitors.checks.stability.counts import ColumnCounts, count_buckets
from monitors.checks.stability.decisions import decision_rate
from monitors.checks.stability.hidden import hidden_changes
from monitors.checks.stability.index import Shares
from monitors.checks.stability.overrides import overrides
from monitors.checks.stability.pairs import correlation_changes
from monitors.data.buckets import MISSING, OTHER
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, Standing, not_assessed

CHECK = "stability"
_WORTH_EXPLAINING = 0.05


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    overview, columns = counted.overview, counted.by_column(count_buckets)
    if not scope.baseline.rows:
        yield not_assessed(CHECK, scope.sample.rows, "the baseline has no such rows")
        return
    columns = [column for column in columns if scope.predictor in (None, column.name)]

    def of_outputs(asked: Scope) -> Iterator[Claim]:
        for column in columns:
            yield from _of_column(column, counted, asked) if column.is_score else ()
        yield from decision_rate(counted, asked)

    for column in columns:
        yield from in_season(counted, scope, partial(_of_column, column, counted))
    yield from in_season(counted, scope, partial(decision_rate, counted))
    yield from against_first_periods(counted, scope, of_outputs)
    yield from overrides(counted, scope)
    if scope.is_whole:
        yield from correlation_changes(counted)

    score, has_score = overview.roles.only("score"), any(column.is_score for column in columns)
    if score and not overview.baseline_has_score:
        reason = "the baseline has no scores; add them, or give the model that gave the sample's"
        yield not_assessed(
            CHECK, 0, reason, score.name, standing="can_raise" if has_score else "must_pass"
        )
    elif not has_score:
        reason = "the schema has no score, whose drift is the main question of stability"
        yield not_assessed(CHECK, scope.sample.rows, reason)


def _of_column(column: ColumnCounts, counted: Counted, scope: Scope) -> Iterator[Claim]:
    """The stability index comes first."""
    fine = column.fine_by_segment.get(scope.segment or "", column.fine)
    name, labels, by_cell = column.name, fine.labels, column.cells.within(scope)
    standing: Standing = "must_pass" if column.is_score else "most_must_pass"
    if name in counted.derived(facts_of).not_inputs:
        standing = "can_raise"
    shares = Shares.of(fine, by_cell, scope, column.cells.icc)
    if labels[0] == MISSING and shares.p[0] == shares.q[0] == 1:
        yield not_assessed(
            CHECK, shares.sizes[1], f"{name} has no value at all", name, standing=standing
        )
        return
    psi, p_value = shares.test()
    if column.is_mostly_unique and (psi.value < _WORTH_EXPLAINING or not psi.low):
        reason = (
            f"{name} is mostly unique or rare text, which hides any change. If it holds numbers, "
            "leave only those in it; else group its values, or make it a non_predictor"
        )
        yield not_assessed(CHECK, shares.sizes[1], reason, name, standing=standing)
        return
    statement = f"{name} has a stability index of {psi.value:.3f}"
    if psi.value >= _WORTH_EXPLAINING:
        statement += f", chiefly as {shares.largest_move(labels)}"
    if column.n_pooled:
        statement += f", with {column.n_pooled:,} rare levels pooled"
    mostly_pooled = bool(column.n_pooled) and shares.q[labels.index(OTHER)] > 0.5
    yield Evidence(
        CHECK,
        name,
        "psi",
        *psi,
        shares.sizes[1],
        statement,
        p_value,
        standing,
        weak=mostly_pooled or column.is_mostly_unique,
        impact=Impact(
            shares.moved * scope.sample.rows, f"rows have moved to other values of {name}"
        ),
    )
    if scope.is_brief:
        return
    # The decision rate says the same of a score of two classes.
    if not column.is_score or column.cells.field.is_numerical or len(labels) > 2:
        yield from hidden_changes(column, scope, counted)
