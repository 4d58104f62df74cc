"""`run` for Python, and `init` and `metrics` for ModelOp Center."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from monitors.modelop.job import Job, read_job
from monitors.pipeline import run_job
from monitors.request import RunRequest, prepare
from monitors.result.reading import read_run
from riskmon_core.errors import InputError
from riskmon_core.progress import Progress, silent
from riskmon_core.progress_log import progress_lines
from riskmon_core.roles import Scalar
from riskmon_core.tables import Source

log = logging.getLogger("riskmon")
_MATPLOTLIB_FOLDER = "MPLCONFIGDIR"
_job: Job | None = None


def run(
    baseline: "Source | Mapping[str, Any]",
    sample: "Source | Mapping[str, Any]",
    schema: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    model: object = None,
    params: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    *,
    label: str | None = None,
    score: str | None = None,
    protected: str | Sequence[str] = (),
    date: str | None = None,
    weight: str | None = None,
    positive_label: Scalar | None = None,
    predictors: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    previous: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Test `sample` against `baseline`, and return the result.

    The tables are frames, paths or blocks as in a plan, `schema` and `params` are dicts or paths,
    and `model` is a path or a fitted object. In place of a schema, `label`, `score`, `protected`,
    `date`, `weight`, `predictors` and `ignore` name columns; `date` also serves a schema that has
    none. `previous` is an earlier result of the model, or its path.
    `scheduler` is a Dask address. `progress` is called with the stage, the steps
    done and the steps in all. Bad input raises `InputError`.
    """
    protected, predictors, ignore = (
        [names] if isinstance(names, str) else [] if names is None else list(names)
        for names in (protected, predictors, ignore)
    )
    named = label, score, *protected, date, weight, *predictors, *ignore
    if wrong := [name for name in named if not isinstance(name, str | None)]:
        raise InputError(
            "label, score, protected, date, weight, predictors and ignore take names of columns, "
            f"and not a {type(wrong[0]).__name__}. Put the values in the tables, and give their "
            "name."
        )
    request = RunRequest(
        baseline,
        sample,
        schema,
        model=model,
        params=params,
        label=label,
        score=score,
        protected=protected,
        date=date,
        weight=weight,
        positive_label=positive_label,
        predictors=predictors,
        ignore=ignore,
    )
    earlier = None if previous is None else read_run(previous)
    prepared = prepare(request, scheduler)
    return prepared.run(workers=workers, progress=progress or silent, previous=earlier)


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
