"""The one function behind ModelOp's entry points, the command line and the Python API."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from monitors.broken import Broken, attempt
from monitors.counting.overview import Overview
from monitors.findings.evidence import Section, not_assessed
from monitors.inputs.dataset import Inputs
from monitors.job import Job
from monitors.model_file import find_model
from monitors.params import read_params
from monitors.progress import Progress, silent
from monitors.result import assemble
from monitors.standard_tests import run_standard_tests
from riskmon_core.documents import read_yaml
from riskmon_core.errors import InputError
from riskmon_core.executors import Executor, open_executor
from riskmon_core.roles import read_roles
from riskmon_core.tables import Source

MOST_WORKERS = 8
"""More threads than this gain little under Python's lock."""
ROWS_IN_MEMORY = 60_000_000


def run(
    baseline: Source,
    sample: Source,
    schema: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    model: object = None,
    params: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> dict[str, Any]:
    """Test `sample` against `baseline`, and return the result.

    The tables are frames or paths, `schema` and `params` are dicts or paths, and `model` is a path
    or a fitted object. `scheduler` is a Dask address. Bad input raises `InputError`.
    """
    if schema is None:
        raise InputError("No schema was given. `riskmon schema` drafts one from a data file.")
    given = (
        read_yaml(os.fspath(params), "the parameters")
        if isinstance(params, str | os.PathLike)
        else params
    )
    job = Job(read_roles(schema), read_params(given))
    return run_job(job, baseline, sample, model, workers=workers, scheduler=scheduler)


def run_job(
    job: Job,
    baseline: Source,
    sample: Source,
    model: object = None,
    *,
    folder: Path = Path(),
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> dict[str, Any]:
    """`folder` is where the files that the job names are."""
    if scheduler:
        # Workers have working folders of their own.
        baseline, sample = (
            Path(source).absolute() if isinstance(source, str | os.PathLike) else source
            for source in (baseline, sample)
        )
    inputs = Inputs(baseline, sample, job.roles, job.params)
    with (
        find_model(job, folder, model) as found,
        threadpool_limits(1, user_api="blas"),
        open_executor(1 if scheduler else workers or _local_workers(inputs), scheduler) as executor,
    ):
        has_model = found is not None and job.params.robustness is not False
        overview, sections = run_standard_tests(inputs, executor, progress, has_model=has_model)
        sections.append(_explanations(found, inputs, overview, executor, progress))
    return assemble(job, overview, sections, has_model=has_model)


def _explanations(
    model: object, inputs: Inputs, overview: Overview, executor: Executor, progress: Progress
) -> Section:
    n = overview.sample.rows
    if inputs.params.robustness is False:
        return Section({}, [not_assessed("robustness", n, "the parameter robustness is false")])
    if model is None:
        return Section({}, [not_assessed("robustness", n, "no model file was given")])
    from monitors.explanations import assess_explanations

    section = attempt(assess_explanations, model, inputs, overview, executor, progress)
    return (
        section.section("robustness", "robustness", n) if isinstance(section, Broken) else section
    )


def _local_workers(inputs: Inputs) -> int:
    """Each holds a column of both tables, so there are fewer for very long ones."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    data = inputs.open()
    rows = data.baseline.side.table.n_rows + data.sample.side.table.n_rows
    return min(cores or 1, MOST_WORKERS, max(2, ROWS_IN_MEMORY // rows))
