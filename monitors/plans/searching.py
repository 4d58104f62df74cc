"""From a plan to a folder of alternatives: the record, its page and the candidates' files."""

import os
from datetime import date
from pathlib import Path
from typing import Any

import pydantic_core

from monitors.data.dataset import Sources
from monitors.modelop.model_asset import find_model
from monitors.pipeline import with_model
from monitors.plan_file import read_plan
from monitors.remedies.search import search
from monitors.report.rendering import render_alternatives
from monitors.request import RunRequest, prepare
from riskmon_core.errors import InputError
from riskmon_core.files import make_folder, write_atomically
from riskmon_core.progress import Progress, silent
from riskmon_core.thread_limits import one_thread

RECORD, PAGE = "alternatives.json", "alternatives.html"


def alternatives(
    path: str | os.PathLike[str],
    out: str | os.PathLike[str] | None = None,
    *,
    as_of: date | str | None = None,
    seed: int = 0,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Look for a better or a fairer model than that of the plan at `path`, and return the record.

    The new folder `out` gets the record, its page and each refit. `as_of` leaves out later rows,
    and `seed` draws and splits the rows. Bad input raises `InputError`.
    """
    plan, progress = read_plan(path := Path(path)), progress or silent
    progress("Reading the tables", 0, 1)
    prepared = prepare(RunRequest.of(plan, path.parent, as_of))
    folder = None if out is None else make_folder(Path(out))
    if folder and any(not each.name.startswith(".") for each in folder.iterdir()):
        raise InputError(
            f"The folder {folder} is not empty. Choose a new one, so that no earlier record or "
            "model is replaced, or taken for one of this search."
        )
    with find_model(prepared.job, prepared.folder, prepared.model) as found, one_thread("blas"):
        job, model = with_model(prepared.job, found, silent)
        tables = prepared.baseline, prepared.sample
        data = Sources(*tables, job.roles, job.params, model, is_modelop_job=False).open()
        progress("Reading the tables", 1, 1)
        record, files = search(data, job.limits, job.name, seed, progress)
    stored = record.model_dump(mode="json")
    if folder:
        files[PAGE] = render_alternatives(stored).encode()
        files[RECORD] = pydantic_core.to_json(stored, indent=1) + b"\n"
        for name, content in files.items():
            write_atomically(folder / name, content)
    return stored
