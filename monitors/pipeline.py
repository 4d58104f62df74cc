"""The one function behind ModelOp's entry points, the command line and the Python API."""

import os
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monitors import modelop
from monitors.broken import attempt
from monitors.checks import CHECKS
from monitors.checks.check import RunContext
from monitors.counting import count_all
from monitors.data.dataset import Sources
from monitors.data.hashing import hash_baseline, hash_sample
from monitors.data.model.loading import (
    read_model,
    with_classes_read,
    with_declared_categories,
    with_inputs_as_predictors,
)
from monitors.data.named_columns import with_named_columns_apart
from monitors.findings.previous import require_same_columns
from monitors.modelop.bias import import_aequitas
from monitors.modelop.job import Job
from monitors.modelop.model_asset import find_model
from monitors.result.assembly import assemble
from monitors.result_types.run import RunResult
from riskmon_core.background import in_background
from riskmon_core.executors import open_executor
from riskmon_core.progress import Progress, silent
from riskmon_core.tables import Source
from riskmon_core.thread_limits import one_thread

if TYPE_CHECKING:
    from robustness.models import Model

MOST_WORKERS = 8
"""More threads than this gain little under Python's lock."""
ROWS_IN_MEMORY = 60_000_000
COUNTS = (
    hash_baseline,
    hash_sample,
    *(c for check in CHECKS for c in check.counts),
    *modelop.COUNTS,
)
COLUMN_COUNTS = (*(c for check in CHECKS for c in check.column_counts), *modelop.COLUMN_COUNTS)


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
    previous: RunResult | None = None,
) -> dict[str, Any]:
    """`folder` is where the files that the job names are."""
    if previous:
        require_same_columns(previous.provenance, job.name, job.roles)
    with (
        find_model(job, folder, model) as found,
        one_thread("blas"),
        ExitStack() as importing,
    ):
        job, loaded = with_model(job, found, silent if found is None else progress)
        sources = Sources(baseline, sample, job.roles, job.params, loaded, job.is_modelop_job)
        # Not beside a model or Dask: two threads must not race for the imports that they share.
        if loaded is None and not scheduler:
            importing.callback(in_background(import_aequitas, job.roles).exception)
        n_workers = 1 if scheduler else workers or _local_workers(sources)
        with open_executor(n_workers, scheduler) as executor:
            counted, broken = count_all(
                sources, COUNTS, COLUMN_COUNTS, job.limits, executor, progress
            )
            importing.close()
            context = RunContext(sources, found, counted, executor, progress)
            for study in filter(None, (check.study for check in CHECKS)):
                counted.outcomes[study] = attempt(study, context)
            return assemble(job, context, broken, previous)


def with_model(job: Job, source: object, progress: Progress) -> tuple[Job, "Model | None"]:
    """The job, with what the model and the parameters say of its columns, and the model."""
    offered = with_named_columns_apart(job.roles, job.params) if job.is_drafted else job.roles
    progress("Loading the model", 0, 1)
    model = read_model(source, offered, job.params)
    progress("Loading the model", 1, 1)
    roles = with_declared_categories(with_classes_read(job.roles, model), model, job.is_drafted)
    if model and job.set_aside is not None:
        roles = with_inputs_as_predictors(roles, model, job.set_aside)
    if job.is_drafted:
        roles = with_named_columns_apart(roles, job.params, (model and model.feature_names) or ())
    return replace(job, roles=roles, set_aside=None if model else job.set_aside), model


def _local_workers(sources: Sources) -> int:
    """Each holds a column of both tables, so there are fewer for very long ones."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    data = sources.open()
    rows = data.baseline.side.table.n_rows + data.sample.side.table.n_rows
    return min(cores or 1, MOST_WORKERS, max(2, ROWS_IN_MEMORY // rows))
