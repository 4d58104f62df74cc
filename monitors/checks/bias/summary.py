"""From the counts to each group's figures in the whole sample."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from monitors.checks.bias.controlled import ControlledGaps, controlled_gaps
from monitors.checks.bias.counts import count_groups
from monitors.checks.bias.means import MeansTable, known_means, means_tables
from monitors.checks.bias.rates import ERROR_RATES, GroupTable, Roster
from monitors.checks.bias.result import (
    BiasResult,
    ControlledGap,
    GroupMean,
    GroupRates,
    InferredGroup,
)
from monitors.checks.bias.scores import GroupScores, count_group_scores
from monitors.checks.check import Counted
from monitors.data import privacy
from monitors.data.overview import Overview
from monitors.result_types.part import Interval
from monitors.result_types.rounding import rounded, rounded_ends
from monitors.stats.group_means import MeanPairs
from monitors.stats.intervals import Estimate, Share
from monitors.stats.parity import against_reference
from monitors.stats.sampling import ROWS


def summarise(counted: Counted) -> BiasResult:
    overview = counted.overview
    known = {
        counts.classes[0]: GroupTable(counts, overview.whole.sample, overview)
        for counts in counted.of(count_groups)
        if len(counts.classes) == 1
    }
    means = {table.roster.classes[0]: table for table in means_tables(counted, overview.whole)}
    keys: dict[str, Any] = {
        "group_rates": [row for table in known.values() for row in _rows(table, overview)],
        "group_means": [
            row
            for scores in counted.of(count_group_scores)
            if scores.name in means
            for row in _means(scores, means[scores.name].roster, overview)
        ],
        "inferred_groups": [
            row for table in means.values() if table.is_inferred for row in _inferred(table)
        ],
        "controlled_gaps": [
            row for found in controlled_gaps(counted) for row in _controlled(found, known | means)
        ],
    }
    return BiasResult(**{key: rows for key, rows in keys.items() if rows})


def _selected(roster: Roster) -> tuple[int, str]:
    """The decision whose rate is shown, and its class."""
    target = roster.target
    selected = (target.positive or 0) if roster.favourable is None else roster.favourable
    return selected, target.classes[selected if target.favourable is None else target.favourable]


def _reference(roster: Roster, rates: np.ndarray) -> int:
    if roster.declared is not None:
        return roster.declared
    if roster.target.task == "regression":
        return roster.largest
    return int(roster.candidates[rates[roster.candidates].round(12).argmax()])


def _rows(judged: GroupTable, overview: Overview) -> Iterator[GroupRates]:
    table = GroupTable(replace(judged.counted, unknown=()), judged.side, overview)
    if not table.names:
        return
    target = table.target
    selected, selected_class = _selected(table)
    shares = {"selection_rate": table.selection_rates(selected)}
    for rate in ERROR_RATES if target.task == "binary" else ():
        shares[rate] = table.error_rates(rate) or Share(*[0 * shares["selection_rate"].n] * 2)
    estimates = {rate: share.estimate() for rate, share in shares.items()}
    rates = judged.selection_rates(selected).value
    reference = judged.present[_reference(judged, rates)] if judged.names else None
    for position, group in enumerate(table.present):
        figures: dict[str, Any] = {}
        for rate, share in shares.items():
            ends = estimates[rate].at(position) if share.n[position] else (None,) * 3
            figures |= zip((rate, f"{rate}_low", f"{rate}_high"), map(rounded, ends), strict=True)
            figures[f"{rate}_n"] = round(share.n[position])
        yield GroupRates(
            protected_class=table.counted.classes[0],
            group=table.counted.groups[group][0],
            is_reference=bool(group == reference),
            is_unknown=group in judged.counted.unknown,
            selected_class=selected_class,
            **figures,
        )
    blank: dict[str, Any] = {key: 0 if key.endswith("_n") else None for key in figures}
    for name in filter(None, overview.withheld_groups[table.classes[0]]):
        yield GroupRates(
            protected_class=table.counted.classes[0],
            group=name,
            is_reference=False,
            is_unknown=False,
            selected_class=selected_class,
            **blank,
        )


def _interval(estimate: Estimate) -> Interval:
    return Interval(**rounded_ends(estimate))


def _gap(roster: Roster, pairs: MeanPairs, deviation: float | None) -> Estimate:
    if deviation is not None:
        return pairs.standardised_difference(deviation)
    return (pairs if _selected(roster)[0] else pairs.complement()).rate_ratio()


def _levels(table: MeansTable, method: int) -> Estimate:
    """Each group's mean score, or its rate of the selected decision."""
    value, low, high = table.estimates[method][0].estimate()
    if table.deviation is not None:
        return Estimate(value, low, high)
    ends = (value, low, high) if _selected(table.roster)[0] else (1 - value, 1 - high, 1 - low)
    return Estimate(*np.clip(ends, 0, 1))


def _means(scores: GroupScores, judged: Roster, overview: Overview) -> Iterator[GroupMean]:
    table = known_means(replace(scores, unknown=()), overview.whole.sample, overview)
    assert table
    roster, means, levels = table.roster, table.estimates[0][0], _levels(table, 0)
    reference = roster.groups.index(judged.groups[_reference(judged, means.value)])
    gaps = _gap(roster, means.pairs(), table.deviation)
    for group, (label,) in enumerate(roster.groups):
        gap = None if group == reference else _interval(gaps.at((group, reference)))
        yield GroupMean(
            protected_class=roster.classes[0],
            group=label,
            is_reference=group == reference,
            n=round(means.n[group]),
            mean=_interval(levels.at(group)),
            standardised_difference=gap,
            is_unknown=(label,) not in judged.groups,
        )


def _inferred(table: MeansTable) -> Iterator[InferredGroup]:
    roster, levels = table.roster, [_levels(table, method) for method in (0, 1)]
    reference = _reference(roster, levels[0].value)
    for group, (label,) in enumerate(roster.groups):
        figures: dict[str, Any] = {}
        for method, name in enumerate(("weighted", "regressed")):
            means = table.estimates[method][0]
            tells = (means.n[[group, reference]] >= privacy.LEAST_ROWS) | (name == "weighted")
            gap = _gap(roster, means.pairs().at(group, reference), table.deviation)
            figures[name] = _interval(levels[method].at(group)) if tells[0] else None
            figures[f"{name}_gap"] = _interval(gap) if tells.all() and group != reference else None
        yield InferredGroup(
            protected_class=roster.classes[0],
            group=label,
            is_reference=group == reference,
            expected_rows=round(roster.totals[group, ROWS]),
            selected_class=_selected(roster)[1] if table.deviation is None else None,
            **figures,
        )


def _controlled(
    found: ControlledGaps, tables: dict[str, GroupTable | MeansTable]
) -> Iterator[ControlledGap]:
    """Beside the raw gap that was estimated in the same way: for probabilities, by regressing."""
    roster, counted = found.roster, found.counted
    table, groups = tables[counted.name], np.arange(len(roster.groups))
    if isinstance(table, GroupTable):
        rates = table.selection_rates(_selected(roster)[0])
        reference = _reference(roster, rates.value)
        raw, sizes = against_reference(rates, reference).estimate, table.totals[:, ROWS]
    else:
        reference = _reference(roster, _levels(table, 0).value)
        pairs = table.estimates[-1][0].pairs().at(groups, reference)
        raw = _gap(roster, pairs, table.deviation)
        sizes = pairs.n if table.is_inferred else roster.totals[:, ROWS]
    within = counted.by_cut[0].at(roster.present, roster.present[reference])
    controlled = _gap(roster, within, counted.deviation)
    for group, (label,) in enumerate(roster.groups):
        if group != reference and sizes[group] >= privacy.LEAST_ROWS:
            is_matched = within.n[group] >= privacy.LEAST_ROWS
            yield ControlledGap(
                protected_class=counted.name,
                group=label,
                reference=roster.groups[reference][0],
                selected_class=_selected(roster)[1] if counted.deviation is None else None,
                raw=_interval(raw.at(group)),
                controlled=_interval(controlled.at(group)) if is_matched else None,
            )
