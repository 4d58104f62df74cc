"""`run` for Python, and `init` and `metrics` for ModelOp Center."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import pandas as pd

from monitors.modelop.job import Job, read_job
from monitors.params import read_params
from monitors.pipeline import run_job
from riskmon_core.documents import read_yaml
from riskmon_core.errors import InputError
from riskmon_core.progress import Progress, silent
from riskmon_core.progress_log import progress_lines
from riskmon_core.roles import read_roles
from riskmon_core.tables import Source

log = logging.getLogger("riskmon")
_MATPLOTLIB_FOLDER = "MPLCONFIGDIR"
_job: Job | None = None


def run(
    baseline: Source,
    sample: Source,
    schema: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    model: object = None,
    params: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Test `sample` against `baseline`, and return the result.

    The tables are frames or paths, `schema` and `params` are dicts or paths, and `model` is a path
    or a fitted object. `scheduler` is a Dask address. `progress` is called with the stage, the
    steps done and the steps in all. Bad input raises `InputError`.
    """
    if schema is None:
        raise InputError("No schema was given. `riskmon schema` drafts one from a data file.")
    given = (
        read_yaml(os.fspath(params), "the parameters")
        if isinstance(params, str | os.PathLike)
        else params
    )
    job = Job(read_roles(schema), read_params(given))
    return run_job(
        job,
        baseline,
        sample,
        model,
        workers=workers,
        scheduler=scheduler,
        progress=progress or silent,
    )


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
    with _scratch_for_matplotlib(), progress_lines(log.info) as progress:
        result = run_job(_job, baseline, sample, progress=progress)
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
