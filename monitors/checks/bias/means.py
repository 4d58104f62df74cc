"""Groups compared by their means: a regression's scores, and groups known only as probabilities."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitors.checks.bias.comparisons import (
    Gap,
    GapEvidence,
    gap_evidence,
    impact_of,
    selection_gaps,
    widest_gaps,
)
from monitors.checks.bias.rates import Roster
from monitors.checks.bias.scores import (
    GroupScores,
    InferredScores,
    count_group_scores,
    count_inferred_scores,
)
from monitors.checks.check import Counted
from monitors.data import privacy
from monitors.data.overview import Overview
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Evidence
from monitors.findings.phrases import amount, percent, ratio_phrase
from monitors.stats.group_means import GroupMeans, MeanPairs, means_of_amounts, rate_ratios
from monitors.stats.intervals import Estimate, divide, magnitude
from monitors.stats.membership import MembershipMoments
from monitors.stats.sampling import ROWS, Sampling

SMD = "standardised_mean_difference"


@dataclass(frozen=True)
class MeansTable:
    """One protected class within one scope."""

    roster: Roster
    estimates: list[list[GroupMeans]]
    """By method and cut. Probabilities have two methods: weighted, then regressed."""
    deviation: float | None
    """Of a regression's scores. None where the means are rates of the decision 1."""

    @property
    def is_inferred(self) -> bool:
        return len(self.estimates) > 1

    def gaps(self) -> dict[int, Gap]:
        cuts = self.roster.judged_cuts
        pairs = [[by_cut[cut].pairs() for cut in cuts] for by_cut in self.estimates]
        return compare(self.roster, pairs, self.deviation)


def means_tables(counted: Counted, scope: Scope) -> list[MeansTable]:
    side, overview = scope.sample, counted.overview
    tables = [
        *(known_means(scores, side, overview) for scores in counted.of(count_group_scores)),
        *(_inferred(scores, side, overview) for scores in counted.of(count_inferred_scores)),
    ]
    return [table for table in tables if table]


def known_means(scores: GroupScores, side: Sampling, overview: Overview) -> MeansTable | None:
    counts = side.total(scores.counts)
    roster = Roster.of_class(scores.name, scores.labels, counts, overview, 1, scores.unknown)
    if len(roster.names) < 2:
        return None
    means, variance = means_of_amounts(side.total(scores.sums), side.design_effect(scores.icc))
    means = means._replace(value=means.value + scores.centre).of(roster.present)
    return MeansTable(roster, [[means]], _deviation(variance))


def _inferred(scores: InferredScores, side: Sampling, overview: Overview) -> MeansTable | None:
    counts, n_cuts = side.total(scores.counts), scores.sums.shape[1]
    roster = Roster.of_class(scores.name, scores.labels, counts, overview, n_cuts)
    if len(roster.names) < 2:
        return None
    weight, total, squares = side.total(scores.powers)
    variance = None if scores.centre is None else max(squares / weight - (total / weight) ** 2, 0)
    by_cut = [
        MembershipMoments(
            len(scores.labels), sums, products, side.design_effect(scores.icc), variance
        )
        for sums, products in zip(side.total(scores.sums), side.total(scores.products), strict=True)
    ]
    estimates = [
        [
            means._replace(value=means.value + (scores.centre or 0)).of(roster.present)
            for means in map(method, by_cut)
        ]
        for method in (MembershipMoments.weighted, MembershipMoments.regressed)
    ]
    return MeansTable(roster, estimates, None if variance is None else _deviation(variance))


def _deviation(variance: float) -> float:
    """Scores that are all the same have no gap, in any unit."""
    return math.sqrt(variance) or 1.0


def compare(
    roster: Roster, by_method: Sequence[Sequence[MeanPairs]], deviation: float | None
) -> dict[int, Gap]:
    """By group, from the pairs of each method and judged cut."""
    if deviation is not None:
        return _of_methods([_differences(roster, pairs, deviation) for (pairs,) in by_method], 0)

    def of_decision(decision: int, reference: int | None) -> dict[int, Gap]:
        found = [[p if decision else p.complement() for p in by_cut] for by_cut in by_method]
        # Every method takes the group that the first finds highest, so that their gaps compare.
        ranks = [_highest_first(pairs, roster.candidates) for pairs in found[0]]
        ratios = (
            [rate_ratios(p, reference, ranked) for p, ranked in zip(by_cut, ranks, strict=True)]
            for by_cut in found
        )
        return _of_methods([widest_gaps(each, reference is None) for each in ratios], 1)

    return selection_gaps(roster, of_decision)


def _highest_first(pairs: MeanPairs, candidates: np.ndarray) -> np.ndarray:
    leads = np.nan_to_num(pairs.mean - pairs.other).sum(axis=1)[candidates]
    return candidates[np.argsort(-leads.round(12), kind="stable")]


def _differences(roster: Roster, pairs: MeanPairs, deviation: float) -> dict[int, Gap]:
    """Against the declared reference, else the largest group. The estimates keep their sign."""
    reference = roster.largest if roster.declared is None else roster.declared
    against = pairs.at(np.arange(len(roster.names)), reference)
    estimate, p_values = against.standardised_difference(deviation), against.p_value()
    return {
        group: Gap(
            group,
            reference,
            (against.mean[group], against.other[group]),
            estimate.at(group),
            float(p_values[group]),
            float(against.n[group]),
        )
        for group in range(len(roster.names))
        if group != reference
    }


def _of_methods(by_method: list[dict[int, Gap]], parity: float) -> dict[int, Gap]:
    """The larger gap, with an interval that reaches parity as nearly as the smaller one's does.

    So a finding fails on the smaller gap, warns on the larger, and passes only on both.
    """
    if len(by_method) == 1:
        return by_method[0]
    spanning = {}
    for group in sorted(by_method[0].keys() & by_method[1].keys()):
        gaps = [found[group] for found in by_method]
        if gaps[1].n < privacy.LEAST_ROWS:
            # Without the second estimate, nothing bounds the gap from above.
            value, low, high = gaps[0].estimate
            ends = (0 if parity else -math.inf, high) if value <= parity else (low, math.inf)
            spanning[group] = replace(gaps[0], estimate=Estimate(value, *ends), methods=(gaps[0],))
            continue
        sizes = np.nan_to_num([abs(gap.estimate.value - parity) for gap in gaps], nan=-1)
        at = int(sizes.round(9).argmax())
        larger = gaps[at]
        gaps = [gap.turned() if gap.better == larger.worse else gap for gap in gaps]
        value, smaller = larger.estimate.value, gaps[1 - at].estimate
        low, high = min(larger.estimate.low, smaller.low), max(larger.estimate.high, smaller.high)
        ends = (low, smaller.high) if value <= parity else (smaller.low, high)
        spanning[group] = replace(larger, estimate=Estimate(value, *ends), methods=tuple(gaps))
    return spanning


def mean_claims(table: MeansTable) -> Iterator[Evidence]:
    roster = table.roster
    for group, gap in table.gaps().items():
        gaps = gap.methods or (gap,)
        first, *others = (figures(roster, each, table.deviation is None) for each in gaps)
        statement = (
            f"The {'selection rate' if table.deviation is None else 'mean score'} is {first}"
        )
        if others:
            statement += f", weighting by the probabilities, and {others[0]}, regressing on them"
        elif gap.methods:
            statement += ", weighting by the probabilities, which tell too little to regress on"
        claim = evidence(roster, group, gap, table.deviation is None, statement)
        if table.deviation is None:
            smaller = min(gaps, key=lambda each: abs(each.rates[0] - each.rates[1]))
            rows = roster.totals[gap.worse, ROWS]
            claim = replace(claim, impact=impact_of(roster, smaller, rows, "selection rate"))
        yield claim


def figures(roster: Roster, gap: Gap, is_rate: bool) -> str:
    mean, other = map(percent if is_rate else amount, gap.rates)
    size = f", {abs(gap.estimate.value):.2f} standard deviations apart"
    if is_rate:
        size = ratio_phrase(divide(*map(float, gap.rates)))
    worse, better = roster.names[gap.worse], roster.names[gap.better]
    return f"{mean} for {worse} against {other} for {better}{size}"


def evidence(roster: Roster, group: int, gap: Gap, is_rate: bool, statement: str) -> GapEvidence:
    if not is_rate:
        gap = replace(gap, estimate=magnitude(gap.estimate))
    return gap_evidence(roster, group, gap, "selection_rate_ratio" if is_rate else SMD, statement)
