"""ModelOp Center's two entry points."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from monitors.job import Job, read_job
from monitors.pipeline import run_job
from schemas.errors import InputError

_job: Job | None = None


def init(job_json: object) -> None:
    """Keep the job's schema, parameters and assets for `metrics`."""
    global _job
    # A job that cannot be read must not leave the one before it in force.
    _job = None
    _job = read_job(job_json)


def metrics(baseline: pd.DataFrame, sample: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield the one result."""
    if _job is None:
        raise InputError("There is no job yet. Call init with the job before metrics.")
    yield run_job(_job, baseline, sample)
