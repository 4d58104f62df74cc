"""Running a plan: finding its day and its earlier runs, and storing what comes out."""

import os
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import pydantic_core

from monitors.plan_file import Plan, read_plan
from monitors.plans import store
from monitors.report import render_report
from monitors.request import Prepared, RunRequest, log, prepare
from monitors.result_types.run import StoredRun
from riskmon_core.dates import read_days
from riskmon_core.files import check_outputs, clear_drafts, make_folder, write_atomically
from riskmon_core.progress import Progress, silent
from riskmon_core.tables import open_table, read_together
from riskmon_core.windows import last_day


def run_plan(
    path: str | os.PathLike[str],
    as_of: date | str | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Run the plan at `path`, store the result and its report, and return the result.

    `as_of` sets that parameter, leaves out later rows, and names the files. The other arguments
    are those of `run`. Bad input raises `InputError`.
    """
    plan = read_plan(path := Path(path))
    return run_and_store(plan, path, as_of, workers, scheduler, progress or silent)[0]


def run_and_store(
    plan: Plan,
    path: Path,
    as_of: date | str | None,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
    tell: Callable[[str], None] = log.warning,
) -> tuple[dict[str, Any], Path]:
    """The result, and the file of its report."""
    progress("Reading the tables", 0, 1)
    prepared = prepare(RunRequest.of(plan, path.parent, as_of), scheduler, tell)
    progress("Reading the tables", 1, 1)
    job = prepared.job
    if (day := job.params.as_of or _last_day(prepared)) is None:
        day = date.today()
        job = replace(job, params=job.params.model_copy(update={"as_of": day}))
    folder = make_folder(results_folder(plan, path))
    file, report = folder / f"{day}.json", folder / f"{day}.html"
    check_outputs([file, report], [path, *prepared.files])
    clear_drafts(folder)
    earlier = store.earlier_runs(folder, day, job.name)
    result = replace(prepared, job=job).run(
        workers=workers, progress=progress, previous=earlier[max(earlier)] if earlier else None
    )
    runs = [{"day": each, **dict(run)} for each, run in earlier.items()] + [{"day": day, **result}]
    result["stored_runs"] = [
        StoredRun(**{key: run[key] for key in StoredRun.model_fields}).stored() for run in runs
    ]
    store.store_result(file, pydantic_core.to_json(result, indent=1) + b"\n")
    write_atomically(report, render_report(result).encode())
    return result, report


def results_folder(plan: Plan, path: Path) -> Path:
    return path.parent / str(plan.results)


def _last_day(prepared: Prepared) -> date | None:
    if (dated := prepared.job.roles.only("prediction_date")) is None:
        return None
    sample = copy(open_table(prepared.sample, "the sample", prepared.job.roles.names))
    read_together([sample], [], {dated.name: dated.epoch_unit} if dated.epoch_unit else None)
    return last_day(read_days(sample.column(dated.name)))
