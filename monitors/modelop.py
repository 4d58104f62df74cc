"""ModelOp Center's two entry points."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd

from monitors.job import Job, read_job
from monitors.pipeline import run_job
from riskmon_core.errors import InputError

_MATPLOTLIB_FOLDER = "MPLCONFIGDIR"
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
    with _scratch_for_matplotlib():
        result = run_job(_job, baseline, sample)
    yield result


@contextmanager
def _scratch_for_matplotlib() -> Iterator[None]:
    """Aequitas imports Matplotlib, which would write to a home that the platform may not give."""
    if _MATPLOTLIB_FOLDER in os.environ:
        yield
        return
    with tempfile.TemporaryDirectory(prefix="riskmon-") as scratch:
        os.environ[_MATPLOTLIB_FOLDER] = scratch
        try:
            yield
        finally:
            os.environ.pop(_MATPLOTLIB_FOLDER, None)
