"""Holding a run against the one before it: what is new, what persists and what is resolved."""

import math
from typing import Any, Literal

from scipy import special

from monitors.findings.concerns import Concerns, concern_of
from monitors.findings.evidence import Criterion
from monitors.findings.issues import by_harm
from monitors.findings.limits import Limit, Limits
from monitors.findings.previous import changes, has_another_file
from monitors.result_types.run import (
    Finding,
    Issue,
    MainMeasure,
    PreviousRun,
    Provenance,
    Recovery,
    RunResult,
)
from monitors.stats.intervals import Z

Order = Literal["earlier", "same", "later"]
_UNJUDGED = ("not_assessed", "not_applicable")
_Z_99 = float(special.ndtri(0.995))
_MOST_TIMES_AS_LONG = 3


def tracked_ids(previous: RunResult | None) -> set[str]:
    return {id_ for old, _ in _remembered(previous) for id_ in old.findings} if previous else set()


def order_of(previous: RunResult, run: RunResult) -> Order:
    """By `as_of`, else by the samples' dates. Failing both, it is taken at its word."""
    was, now = (each.provenance.parameters.get("as_of") for each in (previous, run))
    if was and now:
        return "same" if was == now else "earlier" if was < now else "later"
    if (sha := previous.provenance.sample.sha256) and sha == run.provenance.sample.sha256:
        return "same"
    (first, last), (start, end) = (
        (each.firstPredictionDate, each.lastPredictionDate) for each in (previous, run)
    )
    if not (first and last and start and end):
        return "earlier"
    # Releases that did not look for stray dates may give one as the last day.
    may_be_stray = "stray_date_share" not in previous.provenance.limits
    if last < end or (may_be_stray and first < start and last > end):
        return "earlier"
    return "same" if last == end else "later"


def compared(run: RunResult, previous: RunResult, concerns: Concerns) -> dict[str, Any]:
    """The keys of `run` that the previous result adds or changes."""
    order, earlier = order_of(previous, run), _remembered(previous)
    fates: dict[str, list[Issue]] = {"resolved": [], "inconclusive": [], "untested": []}
    if order == "later":
        # A backfill says nothing of what came after it, and hands that on.
        fates["inconclusive"] = [old.model_copy(update={"recovery": so}) for old, so in earlier]
        earlier = []
    findings = {finding.id: finding for finding in run.findings}
    issues = [
        _continued(issue, findings[issue.findings[0]], earlier, order, previous)
        for issue in run.issues
    ]
    raised = {id_ for issue in run.issues for id_ in (issue.id, *issue.findings)}
    for old, so_far in earlier:
        if raised.isdisjoint({old.id, *old.findings} - set(old.effects)):
            seen = so_far.last_seen
            now = findings.get(seen.id)
            if (
                now.status != "not_assessed"
                if now
                else _has_gone(seen, old, run, previous, concerns)
            ):
                recovery = _recovery(old, so_far, now, run, previous)
                kept = old.model_copy(update={"recovery": recovery}) if recovery else old
                fates["inconclusive" if recovery else "resolved"].append(kept)
            else:
                fates["untested"].append(old)
    if order == "same":
        fates["resolved"] += [each for each in previous.resolved_issues if each.id not in raised]
    earlier_measures = {measure.name: measure for measure in previous.main_measures}
    return {
        "issues": by_harm(issues, run.findings),
        "resolved_issues": fates["resolved"],
        "main_measures": [
            each.model_copy(
                update={"previous": _like(each, earlier_measures.get(each.name), order)}
            )
            for each in run.main_measures
        ],
        "previous": PreviousRun(
            status=previous.status,
            first_day=previous.firstPredictionDate,
            last_day=previous.lastPredictionDate,
            sample_sha256=previous.provenance.sample.sha256,
            has_another_model_file=has_another_file(previous.provenance, run.provenance),
            changed=changes(previous.provenance, run.provenance),
            order=order,
            inconclusive_issues=fates["inconclusive"],
            untested_issues=fates["untested"],
        ),
    }


def _like(now: MainMeasure, was: MainMeasure | None, order: Order) -> float | None:
    """The earlier value of the whole sample, or of the same fault's stretch."""
    if was is None or order != "earlier":
        return was.previous if was and order == "same" else None
    if now.whole_value is not None:
        return was.value if was.whole_value is not None and was.since == now.since else None
    if was.whole_value is not None:
        return was.whole_value
    days = [(m.last_day - m.first_day).days + 1 for m in (now, was) if m.first_day and m.last_day]
    return None if days and max(days) > _MOST_TIMES_AS_LONG * min(days) else was.value


def _remembered(previous: RunResult) -> list[tuple[Issue, Recovery]]:
    findings, found = {finding.id: finding for finding in previous.findings}, []
    # With those that it could neither confirm nor close, so that one thin month forgets none.
    carried = previous.previous.inconclusive_issues if previous.previous else []
    for issue in (*previous.issues, *carried):
        seen = next((findings[id_] for id_ in issue.findings if id_ in findings), None)
        if so_far := issue.recovery or (seen and Recovery(last_seen=seen, runs=0)):
            found.append((issue, so_far))
    return found


def _goes_on(old: Issue, seen: Finding, issue: Issue, lead: Finding) -> bool:
    """`seen` and `lead` are their leading findings."""
    last_day = seen.until if old.has_ended else old.last_day
    is_later = bool(lead.since and last_day and lead.since > last_day)
    if old.has_ended and (is_later or not issue.has_ended):
        return False
    if lead.id not in old.findings:
        # Another test of the same fault may lead, but an outage is not its column's old drift.
        is_outage = lead.check == "data_quality" != seen.check and lead.status == issue.status
        return old.id == issue.id and not is_later and not is_outage
    # Two groups make one question, and its subject is the one that is worse off.
    has_swapped = " | " in lead.id and lead.subject != seen.subject
    has_turned = has_swapped or {old.direction, issue.direction} == {"up", "down"}
    return lead.id != seen.id or not has_turned


def _continued(
    issue: Issue,
    lead: Finding,
    earlier: list[tuple[Issue, Recovery]],
    order: Order,
    previous: RunResult,
) -> Issue:
    alike = [pair for pair in earlier if _goes_on(pair[0], pair[1].last_seen, issue, lead)]
    if not alike:
        return issue.model_copy(update={"state": "new", "runs": 1})
    old, so_far = max(alike, key=lambda pair: pair[0].runs or 1)
    runs = (old.runs or 1) + (order == "earlier" or so_far.runs > 0)
    # An onset after the previous sample's end can only be that of its growth.
    is_known = issue.since and issue.since <= (previous.lastPredictionDate or issue.since)
    return issue.model_copy(
        update={
            "state": "persisting" if runs > 1 else "new",
            "runs": runs,
            "since": issue.since if is_known and not old.since else old.since,
            "longest_gap": max(old.longest_gap, so_far.runs - (order == "same")),
        }
    )


def _recovery(
    issue: Issue, so_far: Recovery, now: Finding | None, run: RunResult, previous: RunResult
) -> Recovery | None:
    """None once the runs since, pooled, are inside the mildest limit at 99%.

    They must also outnumber those of any earlier gap in the fault.
    """
    size, limit = _size_and_limit(now, run.provenance) if now else (None, 0.0)
    first, last = run.firstPredictionDate, previous.lastPredictionDate
    is_retry = order_of(previous, run) == "same"
    has_other_rows = not is_retry and not (first and last and first <= last)
    if size and so_far.pooled and has_other_rows:
        size = _pooled(size, so_far.pooled)
    runs = max(so_far.runs + (not is_retry), 1)
    is_clear = now is None or now.status == "pass"
    if now and size and limit and not issue.has_ended:
        is_ratio = run.provenance.limits[now.measure].bad_side == "either"
        is_clear = (abs(size[0]) if is_ratio else size[0]) + _Z_99 * size[1] <= limit
    if is_clear and runs > issue.longest_gap:
        return None
    return Recovery(last_seen=so_far.last_seen, runs=runs, pooled=size or so_far.pooled)


def _size_and_limit(
    finding: Finding, about: Provenance
) -> tuple[tuple[float, float] | None, float]:
    """Its estimate and standard error, and its mildest limit. Higher is worse, a ratio a log."""
    stated, ends = about.limits.get(finding.measure), (finding.value, finding.low, finding.high)
    if stated is None or finding.limit is None:
        return None, 0.0
    given = about.parameters.get("limits", {}).get(finding.measure)
    criterion = Limits(
        {finding.measure: Criterion(stated.bad_side, stated.meaning, stated.watch, stated.fail)},
        {finding.measure: Limit.model_validate(given)} if isinstance(given, dict) else {},
    ).criterion(finding.measure, finding.subject)
    bounds = [bound for bound in (criterion.watch, finding.limit) if bound is not None]
    known = [end for end in ends if end is not None and (end > 0 or criterion.bad_side != "either")]
    if len(known) < len(ends):
        return None, 0.0
    if criterion.bad_side == "either":
        value, low, high = map(math.log, known)
        error, limit = (high - low) / 2 / Z, min(abs(math.log(bound)) for bound in bounds)
    else:
        sign = 1 if criterion.bad_side == "above" else -1
        value, *others = (sign * end for end in known)
        error, limit = (max(others) - value) / Z, min(sign * bound for bound in bounds)
    return (value, max(error, 1e-9)), limit


def _pooled(*estimates: tuple[float, float]) -> tuple[float, float]:
    weight = sum(error**-2 for _, error in estimates)
    return sum(value * error**-2 for value, error in estimates) / weight, weight**-0.5


def _has_gone(
    old: Finding, issue: Issue, run: RunResult, previous: RunResult, concerns: Concerns
) -> bool:
    """Whether a finding is absent because its fault is, and not because nobody looked."""
    before, now = previous.provenance, run.provenance
    names = {old.subject, *issue.names}
    return (
        concern_of(old, concerns, before).is_silent_when_sound
        and not run.executionErrors
        # Version 1 warned of repeated accounts, which are now allowed for and not tested.
        and not (old.subject == now.cluster_column and before.cluster_column is None)
        and run.status_of(old.check) not in _UNJUDGED
        and all(now.roles.get(name) == before.roles[name] for name in names & before.roles.keys())
        and names.intersection(before.protected_classes) <= set(now.protected_classes)
        and (old.segment is None or any(new.segment == old.segment for new in run.findings))
    )
