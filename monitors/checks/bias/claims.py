"""Every question of fairness, in any scope."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from monitors.checks.bias.calibration import calibration_claims
from monitors.checks.bias.comparisons import error_claims, selection_claims
from monitors.checks.bias.controlled import controlled_claims
from monitors.checks.bias.counts import NO_LABEL, count_groups
from monitors.checks.bias.means import mean_claims, means_tables
from monitors.checks.bias.model_reads import protected_effects
from monitors.checks.bias.rates import ERROR_RATES, GroupTable, Roster
from monitors.checks.bias.scores import count_inferred_scores
from monitors.checks.bias.unknown import unknown_claims
from monitors.checks.check import Counted
from monitors.data import privacy
from monitors.data.outcomes.rows import Target
from monitors.data.overview import Overview
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Note, Standing, assumption, not_assessed
from monitors.result_types.run import Question
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS
from riskmon_core.errors import listing
from riskmon_core.levels import label_of

CHECK = "bias"


def claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    overview = counted.overview
    classes = [field.name for field in overview.roles.protected]
    classes += overview.params.protected_probabilities
    if not classes:
        if overview.target.task != "regression":
            yield not_assessed(CHECK, scope.sample.rows, "the schema has no protected class")
        return
    if scope.is_whole:
        yield from protected_effects(counted)
    yield from unknown_claims(counted, scope)
    compared = set()
    for counts in counted.of(count_groups):
        if len(counts.classes) > 1 and not scope.is_whole:
            continue
        table = GroupTable(counts, scope.sample, overview)
        if len(table.names) < 2:
            continue
        yield from selection_claims(table)
        yield from error_claims(table)
        if not table.is_pair:
            compared.add(counts.classes[0])
            yield from calibration_claims(counted, table, scope.sample)
            yield from _too_few(table, overview, scope)
            yield from _without_labels(table)
    for means in means_tables(counted, scope):
        compared.add(means.roster.classes[0])
        yield from mean_claims(means)
        yield from calibration_claims(counted, means.roster, scope.sample)
        yield from _too_few(means.roster, overview, scope)
    if scope.is_whole:
        yield from controlled_claims(counted)
        yield from _left_aside(counted)
    for name in classes:
        # A segment of one group, when the segments are the groups, has nobody to compare.
        if name not in compared and name != scope.segment_column:
            yield not_assessed(CHECK, scope.sample.rows, _why_not(name, overview.target), name)


def _left_aside(counted: Counted) -> Iterator[Note]:
    """Groups that are too small, and what cannot be asked of probabilities."""
    withheld_groups = dict(counted.overview.withheld_groups)
    for scores in counted.of(count_inferred_scores):
        name, rows = scores.name, counted.overview.whole.sample.total(scores.counts)[:, ROWS]
        withheld_groups[name] = tuple(compress(scores.labels, rows < privacy.LEAST_ROWS))
        if scores.is_assumed:
            message = (
                f"The protected class {name} looks like shares or percentages, and is assumed to "
                "be each row's probability of being in one group. Give all groups' columns in "
                "protected_probabilities or, to compare bands of it, give group_cuts."
            )
            line = f"protected_probabilities: {{{name}: {{one_group: {name}}}}}"
            question = Question(parameter="protected_probabilities", text=message, line=line)
            yield assumption(CHECK, name, question, f"{name}/probabilities")
        reason = f"error rates, calibration and proxies by {name} need each row's own group"
        yield not_assessed(CHECK, 0, reason, name, "inferred_groups", "can_raise")
    for name, withheld in withheld_groups.items():
        if withheld:
            which = listing(withheld) if all(withheld) else f"{len(withheld)} groups"
            reason = (
                f"{name} has under {privacy.LEAST_ROWS} rows for {which}, "
                "so any figure would tell of single people. Rows of the largest group may be left "
                "out with them, so that no total does either"
            )
            yield not_assessed(CHECK, 0, reason, name, "small_groups", "can_raise")


def _why_not(name: str, target: Target) -> str:
    if target.task == "multiclass" and target.favourable is None:
        return "with more than two classes, fairness needs favourable_label"
    return f"{name} has fewer than two groups of {privacy.LEAST_ROWS} rows with a score"


def _too_few(table: Roster, overview: Overview, scope: Scope) -> Iterator[Note]:
    """What could not be compared in one protected class, or not as the user asked."""
    name, rows = table.classes[0], table.totals[:, ROWS]
    if table.is_large.sum() < 2:
        message = (
            f"{name} has fewer than two groups of {LEAST_ROWS_TO_JUDGE} rows, which is "
            "too few for a verdict."
        )
        yield Note(CHECK, name, CHECK, "inconclusive", rows.sum(), message, "must_pass")
    elif table.declared is not None and not table.is_large[table.declared]:
        message = (
            f"The reference group of {name} has fewer than {LEAST_ROWS_TO_JUDGE} rows, which is "
            "too few for a verdict."
        )
        yield Note(CHECK, name, CHECK, "inconclusive", rows.sum(), message, "must_pass")
    declared = overview.params.reference_groups.get(name)
    if scope.is_whole and declared is not None and table.declared is None:
        which = "most rows" if table.target.task == "regression" else "highest rate"
        message = (
            f"The reference group {label_of(declared)!r} has too few scored rows or is among the "
            f"unknown_groups, so the group with the {which} of "
            f"{listing(label for (label,) in table.groups)} is assumed in its place."
        )
        line = f"reference_groups: {{{name}: {table.groups[0][0]}}}"
        yield assumption(
            CHECK, name, Question(parameter="reference_groups", text=message, line=line)
        )


def _without_labels(table: GroupTable) -> Iterator[Note]:
    name, rows = table.classes[0], table.totals[:, ROWS]
    labels = [label for (label,) in table.groups]
    # Labels that are merely late hold nothing back, but labels that one group never gets do.
    labelled = table.counts[0, :, :NO_LABEL, :, ROWS].sum(axis=(1, 2))
    is_uneven = (
        (labelled == 0) & (rows * labelled.sum() / rows.sum() >= LEAST_ROWS_TO_JUDGE)
    ).any()
    for rate, meaning in ERROR_RATES.items() if table.target.task == "binary" else ():
        shares = table.error_rates(rate)
        if (lacking := np.ones(len(rows), bool) if shares is None else shares.n == 0).any():
            groups = listing(label for label, lacks in zip(labels, lacking, strict=True) if lacks)
            reason = f"too few labels give a {meaning} of {name} for {groups}"
            standing: Standing = "must_pass" if is_uneven else "can_raise"
            yield not_assessed(CHECK, rows[lacking].sum(), reason, name, f"{rate}_ratio", standing)
