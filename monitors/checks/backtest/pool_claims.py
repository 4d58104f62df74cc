"""A regression's outcomes over its estimates, for all pools together and for each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from monitors.checks.backtest.pool_counts import Pools, count_pools
from monitors.checks.check import Counted
from monitors.checks.performance.calibration import standing_of_change
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, Standing, not_assessed
from monitors.findings.phrases import amount, ratio_phrase
from monitors.stats.intervals import Share, divide, p_equal_shares, p_share_is, ratio, scaled
from monitors.stats.sampling import ROWS, Sampling

CHECK = "backtest"
ALL_POOLS = "all pools"
MEASURE = "pool_actual_over_predicted"
_PRIOR_ROWS, _LARGEST_RATIO = 10, 1_000
RARE = 1e-6
"""At so low a rate, the tests of a share are those of Poisson's counts."""


@dataclass(frozen=True)
class PoolTable:
    """Of one scope: each pool, and last all together."""

    counts: np.ndarray
    sums: np.ndarray
    products: np.ndarray
    money: np.ndarray
    design_effects: np.ndarray

    @classmethod
    def of(cls, pools: Pools, side: Sampling) -> "PoolTable":
        by_part = pools.counts, pools.moments.sums, pools.moments.products, pools.money
        tables = (np.concatenate([t, t.sum(axis=0)[None]]) for t in map(side.total, by_part))
        counts, sums, products, money = tables
        return cls(counts, sums, products, money, side.design_effect(pools.icc))

    @property
    def estimated(self) -> np.ndarray:
        return divide(self.sums[:, 1], self.sums[:, 0])

    @property
    def realised(self) -> np.ndarray:
        return divide(self.sums[:, 1:].sum(axis=1), self.sums[:, 0])

    @property
    def reference(self) -> np.ndarray:
        """The estimates' sum, or NaN where no ratio can be taken. A loss against 0 must show."""
        estimates, outcomes = self.sums[:, 1], self.sums[:, 1:].sum(axis=1)
        floored = np.where(estimates == 0, outcomes / _LARGEST_RATIO, estimates)
        return np.where((floored > 0) & (self.counts[:, ROWS] >= LEAST_ROWS), floored, np.nan)

    def squares(self, constant: Any, estimate: Any, excess: Any) -> np.ndarray:
        """The sum of the square of this combination of the variables, under the squared weights."""
        terms = np.zeros(self.sums.shape)
        terms[:, 0], terms[:, 1], terms[:, 2] = map(np.nan_to_num, (constant, estimate, excess))
        return np.einsum("pi,pij,pj->p", terms, self.products, terms).clip(0)

    def dispersion(self) -> np.ndarray:
        """The variance of a pool's sum of outcomes, over that sum.

        Where few outcomes are above 0, it leans on all pools, lest no loss at all look sure.
        """
        totals = self.sums[:, 1:].sum(axis=1).clip(0)
        scatter = self.squares(0, 1 - divide(self.realised, self.estimated), 1)
        n_losses = np.nan_to_num(divide(totals**2, self.squares(0, 1, 1)))
        own = n_losses * np.nan_to_num(divide(scatter, totals))
        usual = divide(scatter[:-1].sum(), totals[-1])
        if not totals[-1]:
            usual = divide(self.products[-1, 1, 1], self.sums[-1, 1])
        return (own + _PRIOR_ROWS * usual) / (n_losses + _PRIOR_ROWS) * self.design_effects

    def as_events(self, other: "PoolTable | None") -> Share:
        """The outcomes as events of one size, whose rate is `RARE` if the estimates are right."""
        # A table that happens to lack large values would look too sure by its own errors alone.
        unit = np.fmax(self.dispersion(), other.dispersion() if other else 0)
        unit = np.maximum(unit, 1e-7 * self.reference)
        n = self.reference / unit / RARE
        return Share(np.minimum(self.sums[:, 1:].sum(axis=1).clip(0) / unit, n), n)


def subject_of_pool(name: str) -> str:
    return f"pool {name}"


def left_out(n: int, scope: Scope, lacking: str) -> Iterator[Claim]:
    if scope.is_whole and n:
        standing: Standing = "must_pass" if 2 * n > scope.sample.rows else "can_raise"
        reason = f"{n:,} rows of the sample have no {lacking}"
        yield not_assessed(CHECK, n, reason, "ungraded rows", standing=standing)


def pool_claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    if (pools := counted.of(count_pools)) is None:
        return
    yield from left_out(pools.n_without_pool, scope, "pool")
    now = pools.sample and PoolTable.of(pools.sample, scope.sample)
    if not now or np.isnan(now.reference[-1]):
        reason = f"it needs {LEAST_ROWS} rows with a pool and a label, and a mean estimate above 0"
        yield not_assessed(CHECK, scope.sample.rows, reason)
        return
    before = PoolTable.of(pools.baseline, scope.baseline) if pools.baseline else None
    subjects = [*map(subject_of_pool, pools.names), ALL_POOLS]
    events, earlier = now.as_events(before), before and before.as_events(now)
    # Periods are many, and each is asked about all pools together.
    for i in np.flatnonzero(now.reference > 0)[0 if scope.is_whole or scope.segment else -1 :]:
        level = _level(counted, subjects[i], now, i, events.at(i))
        yield level
        if earlier and earlier.hits[i] > 0:
            change = ratio(events.at(i).estimate(), earlier.at(i).estimate())
            is_main = subjects[i] == ALL_POOLS
            yield replace(
                level,
                measure=f"{MEASURE}_change",
                statement=f"In {subjects[i]}, outcomes over estimates went from "
                f"{earlier.value[i] / RARE:.3f} to {level.value:.3f}{ratio_phrase(change.value)}",
                p_value=p_equal_shares(events.at(i), earlier.at(i)),
                standing=standing_of_change(counted) if is_main else "listed_if_raised",
                impact=None,
                **change._asdict(),
            )


def _level(counted: Counted, subject: str, now: PoolTable, i: int, events: Share) -> Evidence:
    level, n = scaled(events.estimate(), 1 / RARE), now.counts[i, ROWS]
    statement = (
        f"In {subject}, the mean outcome is {amount(now.realised[i])} against an estimate of "
        f"{amount(now.estimated[i])}{ratio_phrase(level.value) if now.estimated[i] else ''}"
    )
    way, sign = ("under", 1) if level.value > 1 else ("over", -1)
    impact = Impact(n, f"rows of {subject} are {way}estimated on average")
    if counted.overview.params.amount_column:
        impact = impact.at(sign * now.money[i, 1] / now.money[i, 2])
    standing: Standing = "must_pass" if subject == ALL_POOLS else "can_raise"
    p_value = p_share_is(events, RARE)
    return Evidence(CHECK, subject, MEASURE, *level, n, statement, p_value, standing, impact=impact)
