"""From the counts to the one result: each check's keys, the findings and the statuses."""

import gc
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from typing import Any, TypeVar

from monitors import modelop
from monitors.broken import Broken, attempt
from monitors.checks import CHECKS, CONCERNS
from monitors.checks.check import Check, Counted, RunContext
from monitors.checks.facts import facts_of
from monitors.checks.stability.drawn_rows import attribution
from monitors.findings import judge
from monitors.findings.acceptance import open_status, with_acceptances
from monitors.findings.concerns import Traced, trace
from monitors.findings.evidence import Claim, Note, not_assessed
from monitors.findings.issues import gather
from monitors.findings.main_measures import main_measures
from monitors.findings.memory import compared, tracked_ids
from monitors.findings.previous import require_same_model
from monitors.history.search import History, search
from monitors.history.trends import day_keys, period_keys
from monitors.modelop.job import Job
from monitors.params import Params
from monitors.result.days_covered import days_covered
from monitors.result.late_extract import late_extract_notes
from monitors.result.provenance import provenance
from monitors.result.segments import listed, segment_claims, small_segment_notes, summarise_segments
from monitors.result.set_aside import set_aside_notes, set_aside_questions
from monitors.result_types.part import Part
from monitors.result_types.run import (
    FORMAT_VERSION,
    Acceptance,
    Issue,
    Provenance,
    Question,
    RunResult,
    status_key,
)

T = TypeVar("T")
log = logging.getLogger("riskmon")


class Breakages:
    """The tests that broke. Each is an error of the run, and a finding that is not assessed."""

    def __init__(self, n_rows: int) -> None:
        self.n_rows = n_rows
        self.errors: list[str] = []
        self.claims: list[Claim] = []

    def add(self, test: str, check: str, broken: Broken) -> None:
        log.error("The %s test broke: %s", test, broken)
        self.errors.append(f"{test}: {broken}")
        reason = f"the {test} test broke with {broken}"
        self.claims.append(not_assessed(check, self.n_rows, reason, test))

    def run(self, test: str, check: str, work: Callable[..., T], *arguments: Any) -> T | None:
        outcome = attempt(work, *arguments)
        if isinstance(outcome, Broken):
            self.add(test, check, outcome)
            return None
        return outcome


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Daily graphs are a great many small lists, each of which would bring a collection nearer."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def assemble(
    job: Job,
    context: RunContext,
    broken_columns: Mapping[str, Broken],
    previous: RunResult | None = None,
) -> dict[str, Any]:
    counted, overview = context.counted, context.counted.overview
    breakages = Breakages(overview.sample.rows)
    for name, broken in broken_columns.items():
        breakages.add(name, "stability", broken)
    parts, claims = list[Part](), list[Claim](small_segment_notes(overview))
    claims += set_aside_notes(job, overview.sample.rows)
    claims += late_extract_notes(overview, job.is_window)
    unbroken = []
    for check in CHECKS:
        if assessed := breakages.run(check.name, check.name, _assess, check, counted):
            parts.append(assessed[0])
            claims += assessed[1]
            unbroken.append(check)
    history = breakages.run("history", "stability", search, claims, counted, unbroken)
    history = history or History(claims)
    graphs, flat = modelop.write(job, parts, counted, breakages.run)
    about = provenance(job, counted, breakages.run)

    tracked, facts = tracked_ids(previous), facts_of(counted)
    verdicts = judge.judge(
        history.claims + breakages.claims, counted.limits, facts, tracked, history.n_searched
    )
    verdicts = _followed_up(context, verdicts, parts, breakages)
    needed = [check.name for check in CHECKS if check.is_needed(overview)]
    parts.append(summarise_segments(overview, verdicts, needed))
    shown = listed(verdicts, counted, tracked)
    findings = [verdict.finding for verdict in shown]
    traced = [
        replace(trace(v.finding, CONCERNS, about, v.claim), days=days_covered(v.claim, counted))
        for v in shown
    ]
    issues = breakages.run("issues", "stability", _issues, traced, about, counted, tracked)
    questions = [
        question
        for check in unbroken
        for question in breakages.run(check.name, check.name, _ask, check, counted, shown) or ()
    ]
    questions += [v.claim.question for v in shown if isinstance(v.claim, Note) and v.claim.question]
    statuses: dict[str, Any] = {
        status_key(check.name): judge.check_status(verdicts, check.name) or "not_applicable"
        for check in CHECKS
        if check.has_status and (not check.is_optional or judge.check_status(verdicts, check.name))
    }
    status = judge.run_status(verdicts, needed, is_complete=not breakages.errors)
    run = RunResult(
        format_version=FORMAT_VERSION,
        status=status,
        status_before_acceptance=status,
        status_counts={
            word: sum(finding.status == word for finding in findings) for word in judge.WORST_FIRST
        },
        issues=gather(traced, about) if issues is None else issues,
        main_measures=main_measures(traced, about),
        findings=findings,
        questions=questions + set_aside_questions(job),
        executionErrors=breakages.errors,
        executionErrorsCount=len(breakages.errors),
        provenance=about,
        **day_keys(overview),
        **period_keys(history, shown, needed, facts),
    )
    run = _with_accepted(run, overview.params, verdicts, needed)
    if previous:
        require_same_model(previous.provenance, about)
        run = run.model_copy(update=compared(run.model_copy(update=statuses), previous, CONCERNS))
    # ModelOp draws the result in its order, and puts the graphs first.
    result = {**graphs, "status": run.status, **statuses, **run.stored(), **flat}
    for part in parts:
        result |= part.stored()
    return result


def _issues(
    traced: list[Traced], about: Provenance, counted: Counted, tracked: set[str]
) -> list[Issue]:
    return gather(traced, about, attribution(counted, traced), tracked)


def _with_accepted(
    run: RunResult, params: Params, verdicts: list[judge.Verdict], needed: list[str]
) -> RunResult:
    if not params.accepted:
        return run.model_copy(update={"as_of": params.as_of}) if params.as_of else run
    today = params.as_of or date.today()
    entries = [Acceptance(**entry.model_dump()) for entry in params.accepted]
    issues, unmatched = with_acceptances(run, entries, today)
    # A segment that merely repeats a fault of the whole is in no issue, and goes with that one.
    settled = [
        replace(verdict, finding=verdict.finding.model_copy(update={"status": "pass"}))
        if verdict.finding.status in judge.RAISED
        else verdict
        for verdict in verdicts
    ]
    otherwise = judge.run_status(settled, needed, is_complete=not run.executionErrors)
    return run.model_copy(
        update={
            "status": open_status(issues, otherwise),
            "as_of": today,
            "issues": issues,
            "unmatched_acceptances": unmatched,
        }
    )


def _assess(check: Check, counted: Counted) -> tuple[Part, list[Claim]]:
    claims = list(check.claims(counted, counted.overview.whole))
    claims += segment_claims(check, counted)
    return check.summarise(counted), claims


def _ask(check: Check, counted: Counted, verdicts: list[judge.Verdict]) -> list[Question]:
    return list(check.questions(counted, verdicts))


def _followed_up(
    context: RunContext, verdicts: list[judge.Verdict], parts: list[Part], breakages: Breakages
) -> list[judge.Verdict]:
    """With the sentences that the checks add. Their keys join `parts`."""
    raised, sentences = listed(verdicts, context.counted), dict[str, str]()
    for check in CHECKS:
        test = f"{check.name} follow-up"
        if check.follow_up and (
            found := breakages.run(test, check.name, check.follow_up, context, raised)
        ):
            parts.append(found.part)
            sentences |= found.sentences

    def amended(verdict: judge.Verdict) -> judge.Verdict:
        message = f"{verdict.finding.message} {sentences[verdict.finding.id]}"
        return replace(verdict, finding=verdict.finding.model_copy(update={"message": message}))

    return [
        amended(verdict) if verdict.finding.id in sentences else verdict for verdict in verdicts
    ]
