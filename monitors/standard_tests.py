"""Running the tests that need no model, so that one that breaks does not stop the others."""

from collections.abc import Callable
from functools import partial
from typing import Any

from monitors.broken import Broken, attempt
from monitors.checks.bias import bias
from monitors.checks.diagnostics import diagnostics
from monitors.checks.drift import drift
from monitors.checks.fairness import fairness
from monitors.checks.performance import performance
from monitors.checks.proxies import proxies
from monitors.checks.quality import data_quality
from monitors.checks.segments import segments
from monitors.checks.stability import stability
from monitors.counting.columns import summarise_column
from monitors.counting.groups import count_groups
from monitors.counting.identity import count_repeats, hash_table
from monitors.counting.moments import count_moments
from monitors.counting.overview import Overview, count_untested_strays, take_overview
from monitors.counting.performance import measure_performance
from monitors.counting.residuals import diagnose_residuals
from monitors.findings.evidence import Section
from monitors.inputs.dataset import Dataset, Inputs
from monitors.progress import Progress
from riskmon_core.errors import InputError
from riskmon_core.executors import Executor

Count = Callable[[Dataset], Any]
COUNTS: dict[str, Count] = {
    "overview": take_overview,
    "moments": count_moments,
    "residuals": diagnose_residuals,
    "baseline hash": partial(hash_table, "baseline"),
    "sample hash": partial(hash_table, "sample"),
    "baseline": partial(measure_performance, "baseline"),
    "sample": partial(measure_performance, "sample"),
    "groups": count_groups,
    "repeats": count_repeats,
}
# Each test: the check that its findings belong to, and the counts that it reads.
TESTS: tuple[tuple[Callable[..., Section], str, tuple[str, ...]], ...] = (
    (performance, "performance", ("baseline", "sample")),
    (segments, "performance", ("columns",)),
    (stability, "stability", ("columns",)),
    (bias, "bias", ("groups",)),
    (fairness, "bias", ("groups",)),
    (proxies, "proxy", ("columns",)),
    (drift, "stability", ("columns",)),
    (diagnostics, "diagnostics", ("moments", "residuals")),
    (data_quality, "data_quality", ("columns", "repeats", "strays")),
)


def run_standard_tests(
    inputs: Inputs, executor: Executor, progress: Progress, *, has_model: bool
) -> tuple[Overview, list[Section]]:
    roles = inputs.roles
    names = [field.name for field in (*roles.predictors, *roles.with_role("score"))]
    names = list(dict.fromkeys(names + list(filter(None, [inputs.params.probability_column]))))
    counts = COUNTS | {"strays": partial(count_untested_strays, has_model)}
    jobs: list[Count] = [*counts.values(), *(partial(summarise_column, name) for name in names)]
    outcomes = _run_in_order(jobs, inputs, executor, progress)
    counted = dict(zip(counts, outcomes, strict=False))
    overview = counted["overview"]

    sections, columns = [], []
    for name, summary in zip(names, outcomes[len(counts) :], strict=True):
        if isinstance(summary, Broken):
            sections.append(summary.section(name, "stability", overview.sample.rows))
        elif summary is not None:
            columns.append(summary)
    # ModelOp's order: categorical predictors, numerical ones, then the score.
    counted["columns"] = sorted(
        columns, key=lambda own: 2 if own.field.role == "score" else own.field.is_numerical
    )
    for test, check, needs in TESTS:
        summaries = [counted[name] for name in needs]
        broken = [own for own in summaries if isinstance(own, Broken)]
        section: Any = broken[0] if broken else attempt(test, overview, *summaries)
        if isinstance(section, Broken):
            section = section.section(test.__name__, check, overview.sample.rows)
        sections.append(section)
    for side in ("baseline", "sample"):
        hashed = counted[f"{side} hash"]
        if isinstance(hashed, Broken):
            sections.append(hashed.section(f"{side} hash", "provenance", 0))
        else:
            sections.append(Section({"provenance": {side: hashed}}))
    return overview, sections


def _run_in_order(
    jobs: list[Count], inputs: Inputs, executor: Executor, progress: Progress
) -> list[Any]:
    """Of several input errors, the first job's is raised, whichever worker is quicker."""
    finished: dict[int, Any] = {}
    outcomes: list[Any] = []
    for position, outcome in executor.run(_count, inputs, jobs):
        finished[position] = outcome
        while len(outcomes) in finished:
            outcomes.append(finished.pop(len(outcomes)))
            if isinstance(outcomes[-1], InputError):
                raise outcomes[-1]
        progress("Standard tests", len(outcomes) + len(finished), len(jobs))
    return outcomes


def _count(inputs: Inputs, job: Count) -> Any:
    try:
        return attempt(job, inputs.open()) if job is not take_overview else job(inputs.open())
    except InputError as error:
        return error
