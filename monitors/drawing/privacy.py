"""A figure over a handful of rows tells of the people behind it, so a report withholds it."""

from monitors.data.privacy import LEAST_ROWS
from monitors.result_types.run import RunResult


def sample_rows(result: RunResult) -> int:
    sample = result.provenance.sample
    return sample.rows or sample.effective_rows


def is_tiny(result: RunResult) -> bool:
    """Whether either table is so small that its buckets would describe single people."""
    baseline = result.provenance.baseline
    return min(sample_rows(result), baseline.rows or baseline.effective_rows) < LEAST_ROWS
