"""Baseline against sample, column by column."""

from dataclasses import dataclass
from typing import get_args

from monitors.checks.stability.result import Bucket, ColumnStability, StabilityResult
from monitors.drawing.privacy import is_tiny
from monitors.result_types.run import Finding, RunResult, Status

MOST_BUCKETS = 24


@dataclass(frozen=True)
class Feature:
    name: str
    stability: ColumnStability
    finding: Finding | None
    is_score: bool
    buckets: list[Bucket]
    rest: Bucket | None
    """The sum of the levels that there is no room for."""

    @property
    def status(self) -> Status:
        return self.finding.status if self.finding else "not_assessed"


def view(result: StabilityResult, run: RunResult) -> list[Feature]:
    """Worst first."""
    if is_tiny(run):
        return []
    judged = {
        each.subject: each for each in run.findings if each.measure == "psi" and not each.segment
    }
    found = [
        Feature(
            name,
            column,
            judged.get(name),
            run.provenance.roles.get(name) != "predictor"
            and name not in run.provenance.protected_classes,
            *_abridged(column.fine_stability_table),
        )
        for test in result.stability
        for name, column in test.values.items()
    ]
    order = get_args(Status)
    return sorted(
        found,
        key=lambda each: (order.index(each.status), -(each.stability.fine_stability_index or 0)),
    )


def _abridged(buckets: list[Bucket]) -> tuple[list[Bucket], Bucket | None]:
    """Of many levels, the largest and those that add most to the index, largest first."""
    if len(buckets) <= MOST_BUCKETS + 1:
        return buckets, None
    by_size = sorted(buckets, key=lambda each: -(each.train_percent + each.eval_percent))
    by_index = sorted(by_size[MOST_BUCKETS // 3 :], key=lambda each: -(each.psi_calc or 0))
    rest = by_index[MOST_BUCKETS - MOST_BUCKETS // 3 :]
    left_out = {each.bucket for each in rest}
    sums = {
        key: sum(getattr(bucket, key) or 0 for bucket in rest)
        for key in Bucket.model_fields.keys() - {"bucket"}
    }
    shown = [each for each in by_size if each.bucket not in left_out]
    return shown, Bucket(bucket=f"{len(rest):,} more levels", **sums)
