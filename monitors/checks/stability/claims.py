"""Every question of stability, in any scope."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.facts import facts_of, in_season
from monitors.checks.stability.blocks import Block, blocks
from monitors.checks.stability.counts import ColumnCounts, count_buckets
from monitors.checks.stability.decisions import decision_rate
from monitors.checks.stability.hidden import hidden_changes
from monitors.checks.stability.index import Shares
from monitors.checks.stability.overrides import overrides
from monitors.checks.stability.pairs import correlation_changes
from monitors.data.buckets import MISSING, OTHER, Buckets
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
    yield from in_season(counted, scope, partial(_of_columns, counted, columns))
    yield from in_season(counted, scope, partial(decision_rate, counted))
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


def _of_columns(counted: Counted, columns: Sequence[ColumnCounts], scope: Scope) -> Iterator[Claim]:
    yield from (indices := _indices(counted, columns, scope))
    if not scope.is_brief:
        tested = {claim.subject for claim in indices if isinstance(claim, Evidence)}
        yield from (c for c in hidden_changes(counted, columns, scope) if c.subject in tested)


def _indices(counted: Counted, columns: Sequence[ColumnCounts], scope: Scope) -> list[Claim]:
    found = blocks(counted, columns, _fine)
    if own := [column for column in columns if scope.segment in column.fine_by_segment]:
        found = [*found, Block.of(own, [_buckets(column, scope).membership for column in own])]
    claims = {
        claim.subject: claim
        for block in found
        for claim in _of_block(counted, block, scope, is_own=block.columns is own)
    }
    return [claims[column.name] for column in columns]


def _fine(column: ColumnCounts) -> np.ndarray:
    return column.fine.membership


def _buckets(column: ColumnCounts, scope: Scope) -> Buckets:
    return column.fine_by_segment.get(scope.segment or "", column.fine)


def _of_block(counted: Counted, block: Block, scope: Scope, is_own: bool) -> Iterator[Claim]:
    shares, not_inputs = (
        Shares.of(block.within(scope), scope, block.icc),
        counted.derived(facts_of).not_inputs,
    )
    psi, p_values = shares.test()
    figures = np.column_stack([*psi, shares.sizes[1], p_values, shares.moved * scope.sample.rows])
    for i, (value, low, high, n, p_value, moved) in enumerate(figures.tolist()):
        column = block.columns[i]
        if not is_own and scope.segment in column.fine_by_segment:
            continue
        name, labels = column.name, _buckets(column, scope).labels
        standing: Standing = "must_pass" if column.is_score else "most_must_pass"
        standing = "can_raise" if name in not_inputs else standing
        if labels[0] == MISSING and shares.p[i, 0] == shares.q[i, 0] == 1:
            yield not_assessed(CHECK, n, f"{name} has no value at all", name, standing=standing)
            continue
        if column.is_mostly_unique and (value < _WORTH_EXPLAINING or not low):
            reason = (
                f"{name} is mostly unique or rare text, which hides any change. If it holds "
                "numbers, leave only those in it; else group its values, or make it a non_predictor"
            )
            yield not_assessed(CHECK, n, reason, name, standing=standing)
            continue
        statement = f"{name} has a stability index of {value:.3f}"
        if value >= _WORTH_EXPLAINING:
            statement += f", chiefly as {shares.largest_move(i, labels)}"
        if column.n_pooled:
            statement += f", with {column.n_pooled:,} rare levels pooled"
        mostly_pooled = bool(column.n_pooled) and shares.q[i, labels.index(OTHER)] > 0.5
        yield Evidence(
            CHECK,
            name,
            "psi",
            value,
            low,
            high,
            n,
            statement,
            p_value,
            standing,
            weak=mostly_pooled or column.is_mostly_unique,
            impact=Impact(moved, f"rows have moved to other values of {name}"),
        )
