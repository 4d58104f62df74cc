"""Running every count on the workers, so that one that breaks does not stop the others."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from monitors.broken import Broken, attempt
from monitors.checks.check import Counted
from monitors.data.bins.column import Column, bin_column, tested_columns
from monitors.data.dataset import Dataset, Sources
from monitors.data.overview import take_overview
from monitors.findings.limits import Limits
from riskmon_core.errors import InputError
from riskmon_core.executors import Executor
from riskmon_core.progress import Progress

Count = Callable[[Dataset], Any]
ColumnCount = Callable[[Dataset, Column], Any]


def count_all(
    sources: Sources,
    counts: Sequence[Count],
    column_counts: Sequence[ColumnCount],
    limits: Limits,
    executor: Executor,
    progress: Progress,
) -> tuple[Counted, dict[str, Broken]]:
    """The counts, and the columns that could not be cut into bins."""
    counts, column_counts = list(dict.fromkeys(counts)), list(dict.fromkeys(column_counts))
    names = tested_columns(sources.roles, sources.params)
    jobs: list[Count] = [
        take_overview,
        *counts,
        *(partial(_count_column, column_counts, n) for n in names),
    ]
    overview, *finished = _run_in_order(jobs, sources, executor, progress)
    outcomes: dict[Callable[..., Any], Any] = dict(zip(counts, finished, strict=False))

    by_name = dict(zip(names, finished[len(counts) :], strict=True))
    broken = {name: found for name, found in by_name.items() if isinstance(found, Broken)}
    columns = [found for name, found in by_name.items() if found and name not in broken]
    columns.sort(key=lambda column: column[0])
    for position, count in enumerate(column_counts):
        found = [each[position] for _, each in columns if each[position] is not None]
        outcomes[count] = next((each for each in found if isinstance(each, Broken)), found)
    return Counted(overview, limits, outcomes), broken


def _count_column(
    counts: Sequence[ColumnCount], name: str, data: Dataset
) -> tuple[int, list[Any]] | None:
    """The column's rank in ModelOp's order, and what each count made of it."""
    if (column := bin_column(name, data)) is None:
        return None
    rank = 2 if column.field.role == "score" else int(column.field.is_numerical)
    return rank, [attempt(count, data, column) for count in counts]


def _run_in_order(
    jobs: Sequence[Count], sources: Sources, executor: Executor, progress: Progress
) -> list[Any]:
    """Of several input errors, the first job's is raised, whichever worker is quicker."""
    finished: dict[int, Any] = {}
    outcomes: list[Any] = []
    progress("Standard tests", 0, len(jobs))
    for position, outcome in executor.run(_count, sources, jobs):
        finished[position] = outcome
        while len(outcomes) in finished:
            outcomes.append(finished.pop(len(outcomes)))
            if isinstance(outcomes[-1], InputError):
                raise outcomes[-1]
        progress("Standard tests", len(outcomes) + len(finished), len(jobs))
    return outcomes


def _count(sources: Sources, job: Count) -> Any:
    try:
        return attempt(job, sources.open()) if job is not take_overview else job(sources.open())
    except InputError as error:
        return error
