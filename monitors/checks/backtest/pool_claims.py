"""A regression's outcomes over its estimates, for all pools together and for each."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from monitors.checks.backtest.pool_counts import Pools, count_pools
from monitors.checks.check import Counted
from monitors.checks.performance.calibration import standing_of_change
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.findings.evidence import Claim, Evidence, Impact, Standing, not_assessed
from monitors.findings.phrases import amount, ratio_phrase
from monitors.stats.intervals import (
    Estimate,
    Share,
    divide,
    p_equal_shares,
    p_share_is,
    ratio,
    scaled,
)
from monitors.stats.sampling import ROWS, Sampling

CHECK = "backtest"
ALL_POOLS = "all pools"
MEASURE = "pool_actual_over_predicted"
_PRIOR_ROWS = 10
_RARE = 1e-6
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

    def squares(
        self, estimate: np.ndarray | float, excess: float, constant: np.ndarray | float = 0
    ) -> np.ndarray:
        """Of a combination of the variables, under the squared weights."""
        terms = np.nan_to_num(
            np.stack(np.broadcast_arrays(constant, estimate, excess, self.estimated)[:3], axis=-1)
        )
        return np.einsum("pi,pij,pj->p", terms, self.products, terms).clip(0)

    def dispersion(self) -> np.ndarray:
        """The variance of a pool's sum of outcomes, over that sum.

        Where few outcomes are above 0, it leans on all pools, lest no loss at all look sure.
        """
        totals = self.sums[:, 1:].sum(axis=1).clip(0)
        scatter = self.squares(1 - divide(self.realised, self.estimated), 1)
        n_losses = np.nan_to_num(divide(totals**2, self.squares(1, 1)))
        usual = (
            scatter[:-1].sum() / totals[-1]
            if totals[-1]
            else divide(self.squares(1, 0)[-1], self.sums[-1, 1])
        )
        own = n_losses * np.nan_to_num(divide(scatter, totals))
        return (own + _PRIOR_ROWS * usual) / (n_losses + _PRIOR_ROWS) * self.design_effects

    def as_counts(self, other: "PoolTable | None") -> Share:
        """The outcomes as events of one size, whose rate is `_RARE` if the estimates are right."""
        # A table that happens to lack large values would look too sure by its own errors alone.
        unit = np.fmax(self.dispersion(), other.dispersion() if other else 0)
        estimates = np.where(self.sums[:, 1] > 0, self.sums[:, 1], np.nan)
        unit = np.fmax(unit, 1e-7 * estimates)
        n = estimates / unit / _RARE
        return Share(np.minimum(divide(self.sums[:, 1:].sum(axis=1).clip(0), unit), n), n)

    def ratio_interval(self, other: "PoolTable | None") -> Estimate:
        return scaled(self.as_counts(other).estimate(), 1 / _RARE)


def subject_of_pool(name: str) -> str:
    return f"pool {name}"


def pool_claims(counted: Counted, scope: Scope) -> Iterator[Claim]:
    if (pools := counted.of(count_pools)) is None:
        return
    if scope.is_whole and (n := pools.n_without_pool):
        standing: Standing = "must_pass" if 2 * n > scope.sample.rows else "can_raise"
        reason = f"{n:,} rows of the sample have no pool"
        yield not_assessed(CHECK, n, reason, "ungraded rows", standing=standing)
    now = pools.sample and PoolTable.of(pools.sample, scope.sample)
    if not now or not _is_testable(now)[-1]:
        reason = f"it needs {LEAST_ROWS} rows with a pool and a label, and a mean estimate above 0"
        yield not_assessed(CHECK, scope.sample.rows, reason)
        return
    before = PoolTable.of(reference, scope.baseline) if (reference := pools.baseline) else None
    counts, earlier_counts = now.as_counts(before), before and before.as_counts(now)
    subjects, column = (
        [*map(subject_of_pool, pools.names), ALL_POOLS],
        counted.overview.params.amount_column,
    )
    # Periods are many, and each is asked about all pools together.
    asked = np.flatnonzero(_is_testable(now))[0 if scope.is_whole or scope.segment else -1 :]
    for i in asked:
        subject, n = subjects[i], now.counts[i, ROWS]
        events = counts.at(i)
        level = scaled(events.estimate(), 1 / _RARE)
        statement = (
            f"In {subject}, the mean outcome is {amount(now.realised[i])} against an estimate of "
            f"{amount(now.estimated[i])}{ratio_phrase(level.value)}"
        )
        shortfall = now.money[i, 1] / now.sums[i, 0] * n
        what = f"rows of {subject} are {'under' if level.value > 1 else 'over'}estimated on average"
        is_alike = column and (shortfall > 0) == (level.value > 1)
        impact = Impact(n, what, amount=abs(shortfall) if is_alike else None)
        standing = "must_pass" if subject == ALL_POOLS else "can_raise"
        p_value = p_share_is(events, _RARE)
        yield Evidence(
            CHECK, subject, MEASURE, *level, n, statement, p_value, standing, impact=impact
        )
        if before and earlier_counts and _is_testable(before)[i] and before.realised[i] > 0:
            earlier = earlier_counts.at(i)
            change = ratio(events.estimate(), earlier.estimate())
            statement = (
                f"In {subject}, outcomes over estimates went from {earlier.value / _RARE:.3f} to "
                f"{level.value:.3f}{ratio_phrase(change.value)}"
            )
            standing = standing_of_change(counted) if subject == ALL_POOLS else "listed_if_raised"
            p_value = p_equal_shares(events, earlier)
            yield Evidence(
                CHECK,
                subject,
                f"{MEASURE}_change",
                *change,
                n,
                statement,
                p_value,
                standing,
                impact=impact,
            )


def _is_testable(table: PoolTable) -> np.ndarray:
    return (table.counts[:, ROWS] >= LEAST_ROWS) & (table.sums[:, 1] > 0)
