"""`run` for Python, and `init` and `metrics` for ModelOp Center."""

import logging
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from monitors.modelop.job import Job, read_job
from monitors.params import read_params
from monitors.pipeline import run_job
from monitors.result.reading import read_run
from riskmon_core.documents import read_yaml
from riskmon_core.drafting import draft_schema
from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from riskmon_core.progress import Progress, silent
from riskmon_core.progress_log import progress_lines
from riskmon_core.roles import Scalar, read_roles
from riskmon_core.tables import Source, open_tables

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
    label: str | None = None,
    score: str | None = None,
    protected: str | Sequence[str] = (),
    date: str | None = None,
    weight: str | None = None,
    positive_label: Scalar | None = None,
    previous: Mapping[str, Any] | str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Test `sample` against `baseline`, and return the result.

    The tables are frames or paths, `schema` and `params` are dicts or paths, and `model` is a path
    or a fitted object. In place of a schema, `label`, `score`, `protected`, `date` and `weight`
    name columns; `date` also serves a schema that has none. `previous` is an earlier result of
    the model, or its path.
    `scheduler` is a Dask address. `progress` is called with the stage, the steps
    done and the steps in all. Bad input raises `InputError`.
    """
    protected = [protected] if isinstance(protected, str) else list(protected or ())
    named = [name for name in (label, score, *protected, date, weight) if name is not None]
    is_drafted = len(named) > (date is not None)
    if (schema is None) != is_drafted or (positive_label is not None and not is_drafted):
        raise InputError("Give the roles in exactly one way: schema, or label and score.")
    if wrong := [name for name in named if not isinstance(name, str)]:
        raise InputError(
            f"label, score, protected, date and weight take names of columns, and not a "
            f"{type(wrong[0]).__name__}. Put the values in the tables, and give their name."
        )
    given = (
        read_yaml(os.fspath(params), "the parameters")
        if isinstance(params, str | os.PathLike)
        else params
    )
    checked = read_params(given)
    earlier = None if previous is None else read_run(previous)
    if schema is None:
        tables = open_tables({"the baseline": baseline, "the sample": sample}, named)
        positive = None if positive_label is None else label_of(positive_label)
        draft = draft_schema(tables, label, score, protected, positive, weight, date)
        for guess in draft.guesses:
            log.warning("Schema: %s", guess)
        schema = draft.schema
        if not scheduler:
            baseline, sample = tables
    job = Job(read_roles(schema).dated_by(date), checked, is_drafted=is_drafted)
    return run_job(
        job,
        baseline,
        sample,
        model,
        workers=workers,
        scheduler=scheduler,
        progress=progress or silent,
        previous=earlier,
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
