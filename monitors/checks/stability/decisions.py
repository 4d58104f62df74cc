"""The rate of decisions against the baseline's, and logged decisions against the declared cut."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.data.dataset import Dataset
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact
from monitors.findings.phrases import percent, ratio_phrase
from monitors.stats.intervals import p_equal_shares, ratio
from monitors.stats.sampling import ROWS, WEIGHT
from monitors.stats.tally import Coded


@dataclass(frozen=True)
class DecisionCounts:
    by_decision: tuple[np.ndarray, np.ndarray] | None
    """For each side, the counts by part and decision. None if the baseline has no decisions."""
    against_cut: np.ndarray | None
    """The sample's counts by part, logged decision and the decision that the cut gives."""
    icc: float
    rarer: int


def count_decisions(data: Dataset) -> DecisionCounts | None:
    """None where no decision is known: at an assumed cut, the score's tails say more."""
    target, design = data.target, data.sample.design
    before, now = (scored.outcomes.decision for scored in data.sides)
    if target.task != "binary" or now is None or target.is_cut_assumed:
        return None
    against_cut, sample = None, data.sample.outcomes
    if (
        target.cut_source == "decision_threshold"
        and sample.risk is not None
        and not target.score_is_number
    ):
        # A logged score at the cut itself may have been rounded up to it.
        is_clear = ~np.isnan(sample.risk) & (sample.score != target.cut)
        by_cut = np.where(is_clear, target.positive_by_cut(sample.risk) == target.positive, 2)
        against_cut = design.count(now, Coded(by_cut, 3))[:, :2, :2]
    counts = design.count(now)[:, :2]
    earlier = data.baseline.design.count(before)[:, :2] if before else counts
    iccs = [s.design.icc_of_shares(d) for s, d in zip(data.sides, (before, now), strict=True) if d]
    rarer = int(earlier[..., WEIGHT].sum(axis=0).argmin())
    return DecisionCounts((earlier, counts) if before else None, against_cut, max(iccs), rarer)


def decision_claims(counted: Counted, scope: Scope, warns_because: str | None) -> Iterator[Claim]:
    if (found := counted.of(count_decisions)) is None:
        return
    name, rarer = counted.overview.target.classes[found.rarer], found.rarer
    rate = f"rate of the decision {name}"
    if (favourable := counted.overview.target.favourable) is not None:
        rate = "selection rate" if favourable == rarer else "rate of adverse decisions"
    if found.by_decision:
        totals = [
            side.total(counts) for side, counts in zip(scope.sides, found.by_decision, strict=True)
        ]
        before, now = (
            side.share(c[rarer], c.sum(axis=0), found.icc)
            for side, c in zip(scope.sides, totals, strict=True)
        )
        if before.n and now.n and before.hits + now.hits:
            change = ratio(now.estimate(), before.estimate())
            yield Evidence(
                "stability",
                "decisions",
                "decision_rate_ratio",
                *change,
                now.n,
                f"The {rate} went from {percent(before.value)} to "
                f"{percent(now.value)}{ratio_phrase(change.value)}",
                p_equal_shares(now, before),
                warns_because=warns_because,
                impact=Impact(
                    abs(now.value - before.value) * totals[1][:, ROWS].sum(),
                    f"{'more' if now.value > before.value else 'fewer'} decisions are {name} than "
                    "at the baseline's rate",
                    "decisions",
                ),
            )
    if found.against_cut is not None:
        table = scope.sample.total(found.against_cut)
        differing = table[0, 1] + table[1, 0]
        share = scope.sample.share(differing, differing + table[rarer, rarer], found.icc)
        if share.n:
            statement = (
                f"Of the rows that the log or the cut of {counted.overview.target.cut:.4g} gives "
                "the "
                f"decision {name}, the two disagree on {percent(share.value)}"
            )
            yield Evidence(
                "stability",
                "decisions",
                "override_share",
                *share.estimate(),
                share.n,
                statement,
                impact=Impact(differing[ROWS], "decisions go against the cut", "decisions"),
            )
