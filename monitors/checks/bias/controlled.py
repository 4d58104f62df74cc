"""Gaps between groups among rows that are alike in the control columns."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from monitors.checks.bias.comparisons import Gap
from monitors.checks.bias.counts import known_groups
from monitors.checks.bias.means import compare, evidence, figures
from monitors.checks.bias.rates import Roster
from monitors.checks.bias.scores import Answers, read_answers
from monitors.checks.check import Counted
from monitors.data import privacy
from monitors.data.dataset import Dataset
from monitors.data.partitions.categories import read_categories
from monitors.data.partitions.groups import Groups
from monitors.findings.evidence import Claim, not_assessed
from monitors.stats.group_means import MeanPairs
from monitors.stats.stratified import within_strata
from riskmon_core.errors import listing
from riskmon_core.names import fold

MOST_BANDS, LEAST_BANDS = 20, 3
_ROWS_IN_A_STRATUM = 10


@dataclass(frozen=True)
class ControlledPairs:
    name: str
    labels: tuple[str, ...]
    is_inferred: bool
    counts: np.ndarray
    """By group, its rows and their weight."""
    by_cut: list[MeanPairs]
    deviation: float | None


@dataclass(frozen=True)
class ControlledGaps:
    counted: ControlledPairs
    roster: Roster
    gaps: dict[int, Gap]
    unmatched: list[str]
    """The groups that have too few rows like those of their reference."""


def count_controlled(data: Dataset) -> list[ControlledPairs]:
    if not data.params.control_columns or (answers := read_answers(data)) is None:
        return []
    strata = _strata(data)
    classes = [(g.name, g.labels, False, _indicators(g)) for g in known_groups(data)] + [
        (m.name, m.labels, True, sparse.csr_array(m.probabilities.T)) for m in data.memberships
    ]
    return [
        ControlledPairs(name, labels, is_inferred, *_within(data, members, strata, answers))
        for name, labels, is_inferred, members in classes
        if members.sum(axis=1)[answers.is_scored].any()
    ]


def _strata(data: Dataset) -> np.ndarray:
    """Numbers get as many bands as leave some rows in each stratum."""
    side, names = data.sample.side, set(map(fold, data.params.control_columns))
    fields = [field for field in data.roles.fields if fold(field.name) in names]
    strata = np.zeros(side.size.rows, np.int64)
    n_numerical = sum(field.is_numerical for field in fields)
    for field in sorted(fields, key=lambda field: (field.is_numerical, field.name)):
        room = side.size.rows / _ROWS_IN_A_STRATUM / (strata.max() + 1)
        n_bands = int(np.clip(room ** (1 / max(n_numerical, 1)), LEAST_BANDS, MOST_BANDS))
        (rows,) = read_categories(field, [side], data.params, n_bands).rows
        strata = pd.factorize(strata * rows.size + rows.codes)[0]
        n_numerical -= field.is_numerical
    return strata


def _indicators(groups: Groups) -> sparse.csr_array:
    codes = groups.rows.codes
    shape, starts = (len(codes), groups.rows.size), np.arange(len(codes) + 1)
    return sparse.csr_array((np.ones(len(codes)), codes, starts), shape)[:, :-1]


def _within(
    data: Dataset, members: sparse.csr_array, strata: np.ndarray, answers: Answers
) -> tuple[np.ndarray, list[MeanPairs], float | None]:
    design = data.sample.design
    rows = np.flatnonzero(answers.is_scored & (members.sum(axis=1) > 0))
    members, strata = members[rows], pd.factorize(strata[rows])[0]
    all_weights = design.weighted(answers.is_scored * 1.0)
    weights, is_rate = all_weights[rows], answers.centre is None

    def design_effect(residuals: np.ndarray) -> float:
        influence = np.bincount(rows, residuals, design.n_rows)
        return design.whole.design_effect(design.icc(influence))

    by_cut = [
        within_strata(members, strata, outcome[rows], weights, is_rate, design_effect)
        for outcome in answers.by_cut
    ]
    counts = np.column_stack([members.sum(axis=0), members.T @ weights])
    if answers.centre is None:
        return counts, by_cut, None
    (pairs,), (scores,) = by_cut, answers.by_cut
    pairs = pairs._replace(mean=pairs.mean + answers.centre, other=pairs.other + answers.centre)
    variance = np.cov(scores, aweights=all_weights, ddof=0)
    return counts, [pairs], float(np.sqrt(variance)) or 1.0


def controlled_gaps(counted: Counted) -> Iterator[ControlledGaps]:
    for found in counted.of(count_controlled):
        roster = Roster.of_class(
            found.name, found.labels, found.counts, counted.overview, len(found.by_cut)
        )
        if len(roster.names) > 1:
            present = np.ix_(roster.present, roster.present)
            by_cut = [found.by_cut[cut].at(*present) for cut in roster.judged_cuts]
            gaps = compare(roster, [by_cut], found.deviation)
            matched = {group: gap for group, gap in gaps.items() if gap.n >= privacy.LEAST_ROWS}
            unmatched = [roster.names[group] for group in gaps if group not in matched]
            yield ControlledGaps(found, roster, matched, unmatched)


def controlled_claims(counted: Counted) -> Iterator[Claim]:
    controls = listing(counted.overview.params.control_columns)
    for found in controlled_gaps(counted):
        roster, is_rate = found.roster, found.counted.deviation is None
        what = "selection rate" if is_rate else "mean score"
        prefix = "regressed_controlled_" if found.counted.is_inferred else "controlled_"
        for group, gap in found.gaps.items():
            statement = (
                f"Among rows alike in {controls}, the {what} is {figures(roster, gap, is_rate)}"
            )
            claim = evidence(roster, group, gap, is_rate, statement)
            yield replace(claim, measure=prefix + claim.measure, standing="can_raise", groups=())
        if found.unmatched:
            reason = (
                f"too few rows of {listing(found.unmatched)} are like the other group's in "
                f"{controls}. Give fewer control_columns, or coarser ones"
            )
            yield not_assessed("bias", 0, reason, found.counted.name, "controlled_gap", "can_raise")
