"""The rate of decisions against the baseline's."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.data.dataset import Dataset
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Evidence, Impact
from monitors.findings.phrases import percent, ratio_phrase
from monitors.stats.intervals import p_equal_shares, ratio
from monitors.stats.sampling import ROWS, WEIGHT


@dataclass(frozen=True)
class DecisionCounts:
    by_part: tuple[np.ndarray, np.ndarray]
    """For each side, by part and decision."""
    by_season: np.ndarray | None
    icc: float
    rarer: int


def count_decisions(data: Dataset) -> DecisionCounts | None:
    """None where no decision is known: at an assumed cut, the score's tails say more."""
    before, now = (scored.outcomes.decision for scored in data.sides)
    if data.target.task != "binary" or not (before and now) or data.target.is_cut_assumed:
        return None
    earlier = data.baseline.design.count(before)[:, :2]
    side = data.side_for_clusters
    return DecisionCounts(
        (earlier, data.sample.design.count(now)[:, :2]),
        data.by_season.count(before)[:, :2] if data.by_season else None,
        data.sides[side].design.icc_of_shares((before, now)[side]),
        int(earlier[..., WEIGHT].sum(axis=0).argmin()),
    )


def decision_rate(counted: Counted, scope: Scope) -> Iterator[Evidence]:
    if (found := counted.of(count_decisions)) is None:
        return
    name, rarer = counted.overview.target.classes[found.rarer], found.rarer
    rate, decision = f"rate of the decision {name}", f"the decision {name}"
    if (favourable := counted.overview.target.favourable) is not None:
        rate = "selection rate" if favourable == rarer else "rate of adverse decisions"
        decision = f"the {'favourable' if favourable == rarer else 'unfavourable'} decision"
    totals = scope.totals(found.by_part, found.by_season)
    before, now = (
        side.share(counts[rarer], counts.sum(axis=0), found.icc)
        for side, counts in zip(scope.sides, totals, strict=True)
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
            impact=Impact(
                abs(now.value - before.value) * totals[1][:, ROWS].sum(),
                f"{'more' if now.value > before.value else 'fewer'} rows got {decision} than at "
                "the baseline's rate",
                "decisions",
            ),
        )
