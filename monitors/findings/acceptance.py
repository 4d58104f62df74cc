"""Issues that someone with the authority has accepted, up to a size and until a day."""

from collections.abc import Sequence
from datetime import date
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from monitors.findings.issues import by_harm, is_high
from monitors.result_types.run import (
    Acceptance,
    Finding,
    Issue,
    Provenance,
    Reopening,
    RunResult,
    RunStatus,
)


def with_acceptances(
    run: RunResult, entries: Sequence[Acceptance], today: date
) -> tuple[list[Issue], list[Acceptance]]:
    """The issues, each accepted if all its findings are covered, and the entries that match none.

    A cause may take in other columns or effects from one run to the next, so an entry follows its
    findings to whichever issue holds them.
    """
    by_id = {finding.id: finding for finding in run.findings}
    present = {cause for issue in run.issues for cause in _single_causes(issue.id)}
    effects = {id_ for issue in run.issues for id_ in issue.effects}
    known = [e for e in entries if _single_causes(e.issue) & present or e.up_to.keys() & effects]
    judged, matched = [], []
    for issue in run.issues:
        own = [e for e in known if e.issue == issue.id or e.up_to.keys() & set(issue.findings)]
        own.sort(key=lambda entry: (entry.issue == issue.id, entry.until), reverse=True)
        matched += own
        findings = [by_id[id_] for id_ in issue.findings]
        judged.append(_under(own, issue, findings, run.provenance, today) if own else issue)
    return by_harm(judged, run.findings), [entry for entry in entries if entry not in matched]


def on_a_later_day(run: RunResult, today: date) -> RunResult:
    """A stored result, without the acceptances that have expired since."""
    entries = [Acceptance(**entry) for entry in run.provenance.parameters.get("accepted", ())]
    if not (entries and run.as_of and run.as_of < today):
        return run
    failing = {finding.id for finding in run.findings if finding.status == "fail"}
    unjudged = [
        issue.model_copy(
            update={"accepted": None, "reopened": None}
            | {"status": "fail" if failing.intersection(issue.findings) else "warn"}
        )
        for issue in run.issues
    ]
    issues, _ = with_acceptances(run.model_copy(update={"issues": unjudged}), entries, today)
    return run.model_copy(update={"issues": issues, "status": open_status(issues, run.status)})


def open_status(issues: Sequence[Issue], otherwise: RunStatus) -> RunStatus:
    still_open = {issue.status for issue in issues if not issue.accepted}
    return "fail" if "fail" in still_open else "warn" if still_open else otherwise


def _single_causes(id_: str) -> set[tuple[str, str]]:
    kind, _, names = id_.partition("/")
    return {(kind, name) for name in names.split("+")}


def _under(
    entries: list[Acceptance], issue: Issue, findings: list[Finding], about: Provenance, today: date
) -> Issue:
    in_force = [entry for entry in entries if today <= entry.until]
    if not in_force:
        return issue.model_copy(update={"reopened": Reopening(entry=entries[0], because="expired")})
    statuses = {finding.id: finding.status for finding in findings}
    for finding in sorted(findings, key=lambda each: each.status != "fail"):
        id_, whole = finding.id, finding.id.removesuffix(f" @ {finding.segment}")
        # Segments that repeat the whole sample's fault come and go by chance, and share its terms.
        is_repeat = statuses.get(whole) in ("fail", finding.status)
        if is_repeat and not any(id_ in entry.up_to for entry in in_force):
            id_ = whole
        listing = [entry for entry in in_force if id_ in entry.up_to]
        side = _side_of(finding, issue)
        alike = [entry for entry in listing if side in (None, entry.sides.get(id_, side))]
        wide = [entry for entry in alike if _covers(entry.up_to[id_], finding, about)]
        if all(finding.status == "fail" and id_ in entry.as_warnings for entry in wide):
            why = Reopening(
                entry=(wide or alike or listing or in_force)[0],
                because=(
                    "fails"
                    if wide
                    else "worse"
                    if alike
                    else "reversed"
                    if listing
                    else "not_listed"
                ),
                finding=finding.id,
            )
            # What is covered stays so, and a stray warning brings back no accepted failure.
            return issue.model_copy(update={"reopened": why, "status": finding.status})
    return issue.model_copy(update={"accepted": in_force[0]})


def _side_of(finding: Finding, issue: Issue) -> str | None:
    """Which of two groups is worse off or, for a leading finding, which way it went."""
    if " | " in finding.id:
        return finding.subject
    return issue.direction if finding.id == issue.findings[0] else None


def _covers(bound: float | None, finding: Finding, about: Provenance) -> bool:
    if bound is None or finding.measure not in about.limits:
        return True
    high = is_high(finding, about)
    if about.limits[finding.measure].bad_side == "either" and (bound > 1) != high:
        return False
    if high:
        return finding.low is not None and finding.low <= bound
    return finding.high is None or finding.high >= bound


def _worst_plausible(finding: Finding, about: Provenance) -> float | None:
    """The bad end of its interval, so that a steady fault does not reopen by chance."""
    if finding.measure not in about.limits:
        return None
    high = is_high(finding, about)
    ends = (finding.high if high else finding.low), finding.value, finding.low
    end = next((each for each in ends if each is not None), None)
    outward = Context(prec=3, rounding=ROUND_CEILING if high else ROUND_FLOOR)
    return None if end is None else float(outward.create_decimal(repr(end)))


def terms(issue: Issue, run: RunResult) -> dict[str, object]:
    """The part of an entry that says what is accepted."""
    by_id = {finding.id: finding for finding in run.findings}
    return {
        "issue": issue.id,
        "up_to": {id_: _worst_plausible(by_id[id_], run.provenance) for id_ in issue.findings},
        "sides": {id_: side for id_ in issue.findings if (side := _side_of(by_id[id_], issue))},
        # Its size says nothing of a fault's return, or of a new model that reads the column.
        "as_warnings": [
            id_
            for id_ in issue.findings
            if by_id[id_].status == "warn" and (by_id[id_].rule or by_id[id_].until)
        ],
    }
