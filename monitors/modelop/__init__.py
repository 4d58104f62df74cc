"""All that only ModelOp needs: its job, model asset, bias tests, flat keys and daily graphs."""

from collections.abc import Callable, Sequence
from typing import Any

from monitors.checks.check import Counted
from monitors.modelop import bias, flat_keys, graphs
from monitors.modelop.job import Job
from monitors.result_types.part import Part

COUNTS = (bias.count_outcomes, graphs.daily_performance, graphs.daily_residual_tests)
COLUMN_COUNTS = (graphs.daily_index, graphs.daily_drift)


def write(
    job: Job, parts: Sequence[Part], counted: Counted, attempt: Callable[..., Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The daily graphs and the other keys, from the checks' typed results."""
    flat: dict[str, Any] = dict(job.metadata)
    for part in parts:
        flat |= flat_keys.of(part, counted)
    bias_graphs, bias_keys = attempt("Aequitas", "bias", bias.aequitas_tests, counted) or ({}, {})
    daily = None
    if job.params.wants_daily_graphs(job.is_modelop_job):
        daily = attempt("daily graphs", "diagnostics", graphs.daily_graphs, counted, bias_graphs)
    flat |= bias_keys
    return daily or {}, flat | {k: v for k, v in flat_keys.SENTINELS.items() if k not in flat}
