"""Each group's rates against its reference's, each rate on its own denominator."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitors.checks.bias.rates import ERROR_RATES, GroupTable, Roster
from monitors.findings.evidence import Cause, Evidence, Impact, Standing
from monitors.findings.ids import comparison_topic
from monitors.findings.phrases import percent, ratio_phrase
from monitors.stats.intervals import Estimate, Share
from monitors.stats.parity import Ratios, against_highest, against_reference
from monitors.stats.sampling import ROWS

CHECK = "bias"


@dataclass(frozen=True)
class Gap:
    """Between two groups, at the cut where it is widest."""

    worse: int
    better: int
    rates: tuple[float, float]
    estimate: Estimate
    """The worse-off group's rate over the other's. The interval spans those of all the cuts."""
    p_value: float
    n: float
    decision: int | None = None
    """Whose rates they are, for selection rates."""
    methods: tuple["Gap", ...] = ()
    """Those that it spans, where there are several estimates."""

    def turned(self) -> "Gap":
        """The same ratio, with the other group on top."""
        with np.errstate(divide="ignore"):
            value, high, low = 1 / np.array(self.estimate)
        rates, estimate = self.rates[::-1], Estimate(value, low, high)
        return replace(self, worse=self.better, better=self.worse, rates=rates, estimate=estimate)


@dataclass(frozen=True)
class GapEvidence(Evidence):
    classes: tuple[str, ...] = ()
    groups: tuple[tuple[str, ...], ...] = ()
    """The subject and the group that it is held against, each with its label in every class.

    Empty where the gap is not one between all their rows.
    """
    reference: str = ""


def selection_gaps(
    roster: Roster, gaps_of: Callable[[int, int | None], dict[int, Gap]]
) -> dict[int, Gap]:
    """Against the declared reference, else the highest rate, as in the four-fifths rule.

    `gaps_of` is given a decision and the reference. Without a favourable one, the worse counts.
    """
    is_two_way = len(roster.names) == 2 and not roster.is_minor.any()
    reference = 0 if roster.declared is None and is_two_way else roster.declared
    decisions = (0, 1) if roster.favourable is None else (roster.favourable,)
    by_decision = {decision: gaps_of(decision, reference) for decision in decisions}
    searches = len(decisions) if reference is None else 1
    gaps = {}
    for group in by_decision[decisions[0]]:
        decision = min(by_decision, key=lambda d: _badness(by_decision[d][group].estimate))
        gap = by_decision[decision][group]
        gaps[group] = replace(gap, p_value=min(searches * gap.p_value, 1), decision=decision)
    return gaps


def selection_claims(table: GroupTable) -> Iterator[Evidence]:
    def gaps_of(decision: int, reference: int | None) -> dict[int, Gap]:
        by_cut = [table.selection_rates(decision, cut) for cut in table.judged_cuts]
        return _gaps(table, by_cut, reference)

    for group, gap in selection_gaps(table, gaps_of).items():
        statement = _statement(table, gap, "selection rate")
        claim = gap_evidence(table, group, gap, "selection_rate_ratio", statement)
        yield replace(
            claim, impact=impact_of(table, gap, table.totals[gap.worse, ROWS], "selection rate")
        )


def error_claims(table: GroupTable) -> Iterator[Evidence]:
    """Against the declared reference, else the largest group."""
    reference = table.largest if table.declared is None else table.declared
    for rate, name in ERROR_RATES.items():
        by_cut = [shares for cut in table.judged_cuts if (shares := table.error_rates(rate, cut))]
        if not by_cut:
            return
        base_rates = table.base_rates().tolist()
        # An error that hands out the favourable outcome harms the group that gets less of it.
        higher_is_worse = table.wrong_decision(rate) != table.favourable
        for group, gap in _gaps(table, by_cut, reference, higher_is_worse).items():
            if gap.n:
                end = (
                    f", at base rates of {percent(base_rates[gap.worse])} and "
                    f"{percent(base_rates[gap.better])}"
                )
                statement = _statement(table, gap, name) + end
                claim = gap_evidence(table, group, gap, f"{rate}_ratio", statement, "can_raise")
                at_risk = table.counts[0, gap.worse, 1 - table.wrong_decision(rate), :, ROWS].sum()
                yield replace(claim, impact=impact_of(table, gap, at_risk, name))


def impact_of(table: Roster, gap: Gap, n_rows: float, rate: str) -> Impact:
    worse, better = table.names[gap.worse], table.names[gap.better]
    what = f"more decisions for {worse} would be favourable at the {rate} of {better}"
    if table.favourable is None:
        what = f"decisions for {worse} would change at the {rate} of {better}"
    return Impact(abs(gap.rates[0] - gap.rates[1]) * n_rows, what, "decisions")


def _badness(estimate: Estimate) -> tuple[float, float]:
    return 2.0 if math.isnan(estimate.value) else round(estimate.value, 9), estimate.low


def _gaps(
    table: GroupTable, by_cut: list[Share], reference: int | None, higher_is_worse: bool = False
) -> dict[int, Gap]:
    """By group. Without a reference, each is held against the highest rate of the others."""
    ratios = [
        against_highest(rates, table.candidates)
        if reference is None
        else against_reference(rates, reference)
        for rates in by_cut
    ]
    return widest_gaps(ratios, reference is None, higher_is_worse)


def widest_gaps(
    ratios: list[Ratios], is_against_highest: bool, higher_is_worse: bool = False
) -> dict[int, Gap]:
    """By group, from the ratios at each cut."""
    value, low, high = np.array([each.estimate for each in ratios]).swapaxes(0, 1)
    if is_against_highest:
        value, low, high = (np.minimum(end, 1) for end in (value, low, high))
    groups = np.arange(value.shape[1])
    with np.errstate(divide="ignore", over="ignore"):
        cut = np.nan_to_num(np.abs(np.log(value)), nan=-1, posinf=1e9).round(9).argmax(axis=0)
        value, low, high = value[cut, groups], low.min(axis=0), high.max(axis=0)
        is_turned = (value != 1) & ~np.isnan(value) & ((value > 1) != higher_is_worse)
        ends = np.where(is_turned, [1 / value, 1 / high, 1 / low], [value, low, high]).T.tolist()
    rates = [np.transpose(each.rates).tolist() for each in ratios]
    gaps = {}
    for group, at in enumerate(cut.tolist()):
        other = int(ratios[at].other[group])
        if other != group:
            worse, better = (other, group) if is_turned[group] else (group, other)
            is_highest = is_against_highest and value[group] == 1
            p_value = (
                1.0 if is_highest else min(float(ratios[at].p_value[group]) * len(ratios), 1.0)
            )
            group_rate, others = rates[at][group]
            pair = (others, group_rate) if is_turned[group] else (group_rate, others)
            gaps[group] = Gap(
                worse,
                better,
                pair,
                Estimate(*ends[group]),
                p_value,
                float(ratios[at].n[group]),
            )
    return gaps


def _statement(roster: Roster, gap: Gap, name: str) -> str:
    is_highest = gap.estimate.value == 1 and gap.rates[0] > gap.rates[1]
    how_far = ", and no large group has more" if is_highest else ratio_phrase(gap.estimate.value)
    return (
        f"The {name} is {percent(gap.rates[0])} for {roster.names[gap.worse]} against "
        f"{percent(gap.rates[1])} for {roster.names[gap.better]}{how_far}"
    )


def gap_evidence(
    roster: Roster,
    group: int,
    gap: Gap,
    measure: str,
    statement: str,
    standing: Standing | None = None,
) -> GapEvidence:
    standing = standing or roster.standing(group, gap.worse if gap.better == group else gap.better)
    if gap.decision is not None and roster.favourable is None:
        statement += (
            f", if {roster.target.classes[gap.decision]} is the outcome that people want; both "
            "outcomes are judged as no favourable_label is set"
        )
    if len(roster.judged_cuts) > 1:
        statement += f", at the worst of {len(roster.judged_cuts)} plausible cuts"
    return GapEvidence(
        CHECK,
        roster.names[gap.worse],
        measure,
        *gap.estimate,
        gap.n,
        statement,
        gap.p_value,
        "listed_if_raised" if roster.is_pair else standing,
        column=roster.classes[0],
        topic=comparison_topic(roster.names[group], roster.names),
        cause=Cause("protected_class", roster.classes),
        classes=roster.classes,
        groups=(roster.groups[gap.worse], roster.groups[gap.better]),
        reference=roster.names[gap.better],
    )
