"""Logged decisions that go against the declared cut, beyond those that the baseline has too."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.data.dataset import Dataset, Scored
from monitors.data.outcomes.rows import Target
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Evidence, Impact
from monitors.findings.phrases import percent
from monitors.stats.intervals import difference, divide, magnitude, p_equal_shares, scaled
from monitors.stats.sampling import ROWS, WEIGHT
from monitors.stats.tally import Coded

CHECK = "stability"


@dataclass(frozen=True)
class OverrideCounts:
    """Each table is by part, logged decision and the decision that a cut gives."""

    against_declared: np.ndarray
    against_followed: tuple[np.ndarray, np.ndarray] | None
    """For each side, with the cut that its log follows best. Only if the baseline has overrides."""
    icc: float
    rarer: int


def count_overrides(data: Dataset) -> OverrideCounts | None:
    target = data.target
    if target.cut_source != "decision_threshold" or target.score_is_number:
        return None
    before, now = (_tables(scored, target) for scored in data.sides)
    if now is None:
        return None
    followed = (before[1], now[1]) if before and _differing(before[1].sum(axis=0)).any() else None
    scored = data.sides[data.side_for_clusters if before else 1]
    assert scored.outcomes.decision
    icc = scored.design.icc_of_shares(scored.outcomes.decision)
    rarer = int((before or now)[0][..., WEIGHT].sum(axis=(0, 2)).argmin())
    return OverrideCounts(now[0], followed, icc, rarer)


def _tables(scored: Scored, target: Target) -> tuple[np.ndarray, np.ndarray] | None:
    """Against the declared cut, and against the one that the log follows best."""
    logged, risk = scored.outcomes.decision, scored.outcomes.risk
    if logged is None or risk is None:
        return None
    # A logged score at the cut itself may have been rounded up to it.
    is_clear = ~np.isnan(risk) & (scored.outcomes.score != target.cut) & (logged.codes < 2)
    declared = followed = target.positive_by_cut(risk)
    rows = scored.draw.rows[is_clear[scored.draw.rows]]
    is_positive = logged.codes[rows] == target.positive
    values, place = np.unique(risk[rows], return_inverse=True)
    # Raising the cut past a row gains it if its logged decision is negative, and else loses it.
    gains = np.append(0, np.cumsum(np.bincount(place, 1 - 2.0 * is_positive, len(values))))
    if is_positive.sum() + gains.max() > (declared[rows] == is_positive).sum():
        followed = risk >= np.append(values, np.inf)[gains.argmax()]
    first, second = (
        scored.design.count(logged, Coded(np.where(is_clear, by == target.positive, 2), 3))[
            :, :2, :2
        ]
        for by in (declared, followed)
    )
    return first, second


def overrides(counted: Counted, scope: Scope) -> Iterator[Evidence]:
    if (found := counted.of(count_overrides)) is None:
        return
    target, rarer = counted.overview.target, found.rarer
    table = scope.sample.total(found.against_declared)
    differing, how = _differing(table), "the two disagree on"
    concerned = differing + table[rarer, rarer]
    if found.against_followed and scope.baseline.rows:
        before, now = scope.totals(found.against_followed)
        yield from _changes(found, scope, before, now, target.classes)
        if not counted.limits.is_set("override_share"):
            differing, how = (
                np.maximum(differing - _differing(now), 0),
                "the log follows another cut in",
            )
    if (share := scope.sample.share(differing, concerned, found.icc)).n:
        statement = (
            f"Of the rows that the log or the cut of {target.cut:.4g} gives the decision "
            f"{target.classes[rarer]}, {how} {percent(share.value)}"
        )
        impact = Impact(differing[ROWS], "decisions go against the cut", "decisions")
        yield Evidence(
            CHECK,
            "decisions",
            "override_share",
            *share.estimate(),
            share.n,
            statement,
            impact=impact,
        )


def _changes(
    found: OverrideCounts,
    scope: Scope,
    before: np.ndarray,
    now: np.ndarray,
    classes: tuple[str, ...],
) -> Iterator[Evidence]:
    """Each side apart, since more of one kind would hide behind fewer of the other."""
    for by_cut, logged in ((0, 1), (1, 0)):
        earlier, later = (
            side.share(table[logged, by_cut], table[:, by_cut].sum(axis=0), found.icc)
            for side, table in zip(scope.sides, (before, now), strict=True)
        )
        if not (earlier.n and later.n):
            continue
        gap, open_to_it = (
            difference(later.estimate(), earlier.estimate()),
            now[:, by_cut].sum(axis=0),
        )
        # As a share of the rarer decisions, like `override_share`, with those that have gone.
        gone = max(-gap.value, 0) * open_to_it[WEIGHT] if logged == found.rarer else 0
        concerned = (_differing(now) + now[found.rarer, found.rarer])[WEIGHT] + gone
        change = magnitude(scaled(gap, divide(open_to_it[WEIGHT], concerned)))
        what = f"decisions are overridden to {classes[logged]}"
        statement = (
            f"Of the rows that the cut gives {classes[by_cut]}, those logged as {classes[logged]} "
            f"went from {percent(earlier.value)} to {percent(later.value)}, a change of "
            f"{percent(change.value)} of the rarer decisions"
        )
        yield Evidence(
            CHECK,
            f"overrides to {classes[logged]}",
            "override_share_change",
            *change,
            later.n,
            statement,
            p_equal_shares(later, earlier),
            impact=Impact.of_excess(gap.value * open_to_it[ROWS], what)._replace(unit="decisions"),
        )


def _differing(table: np.ndarray) -> np.ndarray:
    return table[0, 1] + table[1, 0]
