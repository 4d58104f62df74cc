"""The table of a regression's pools and the supervisors' statistics. No status rests on these."""

import numpy as np

from monitors.checks.backtest.pool_claims import RARE, PoolTable
from monitors.checks.backtest.pool_counts import PoolCounts
from monitors.checks.performance.lift import figure
from monitors.data.privacy import LEAST_ROWS
from monitors.data.sampling.scope import Scope
from monitors.result_types.part import Part
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.stats import backtest
from monitors.stats.intervals import divide, scaled
from monitors.stats.sampling import ROWS, SQUARED, WEIGHT, kish


class Outcome(Part):
    n: int
    """The labelled rows."""
    estimated: float | None
    observed: float | None
    low: float | None
    """With `high`, the 95% interval of the mean outcome, given these estimates."""
    high: float | None
    t_test_p: float | None
    """One-sided: small when the estimates are too low."""
    loss_shortfall: float | None
    """1 less the estimates' sum over the outcomes', each row times its amount if it has one."""


class PoolOutcome(Outcome):
    grade: str
    """Or a range such as `C to D`, where a pool has fewer than five labelled rows."""
    share: float | None


class PoolBacktest(Outcome):
    """Of all pools together."""

    generalised_auc: float | None
    baseline_generalised_auc: float | None
    generalised_auc_change_p: float | None
    """Small when it has fallen. The baseline's is taken as fixed."""


def summarise_pools(
    found: PoolCounts, whole: Scope
) -> tuple[list[PoolOutcome], PoolBacktest | None]:
    now = PoolTable.of(found.sample, whole.sample) if found.sample else None
    if not found.sample or not now or now.counts[-1, ROWS] < LEAST_ROWS:
        return [], None
    before = PoolTable.of(found.baseline, whole.baseline) if found.baseline else None
    excess = now.realised - now.estimated
    variance = divide(now.squares(-excess, 0, 1), now.counts[:, SQUARED])
    ends = scaled(now.as_events(before).estimate(), divide(now.reference, RARE * now.sums[:, 0]))
    columns = {
        "estimated": now.estimated,
        "observed": now.realised,
        "low": ends.low,
        "high": ends.high,
        "t_test_p": backtest.t_test_p(excess, variance, kish(now.counts)),
        "loss_shortfall": divide(now.money[:, 1], now.money[:, :2].sum(axis=1)),
    }
    *pools, together = (
        {"n": int(n)} | {name: figure(values[i]) for name, values in columns.items()}
        for i, n in enumerate(now.counts[:, ROWS])
    )
    shares = now.counts[:-1, WEIGHT] / now.counts[-1, WEIGHT]
    earlier = found.baseline.auc if found.baseline else np.nan
    _, p_value = backtest.auc_change(earlier, found.sample.auc, found.sample.auc_error)
    return [
        PoolOutcome.model_validate({"grade": name, "share": figure(share), **figures})
        for name, share, figures in zip(found.names, shares, pools, strict=True)
    ], PoolBacktest.model_validate(
        together
        | {
            "generalised_auc": rounded(found.sample.auc, STABILITY_DIGITS),
            "baseline_generalised_auc": rounded(earlier, STABILITY_DIGITS),
            "generalised_auc_change_p": rounded(p_value, STABILITY_DIGITS),
        }
    )
