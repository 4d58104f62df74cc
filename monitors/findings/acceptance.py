"""Issues that someone with the authority has accepted, up to a size and until a day."""

from collections.abc import Sequence
from datetime import date
from decimal import ROUND_CEILING, ROUND_FLOOR, Context

from monitors.findings.concerns import Traced
from monitors.findings.ids import issue_id
from monitors.result_types.run import Acceptance, Finding, Issue, Provenance, Reopening


def with_acceptances(
    issues: Sequence[Issue],
    traced: Sequence[Traced],
    entries: Sequence[Acceptance],
    about: Provenance,
    today: date,
) -> tuple[list[Issue], list[Acceptance]]:
    """The issues, each accepted if all its findings are covered, and the entries that match none.

    A cause may take in other columns or effects from one run to the next, so an entry follows its
    findings to whichever issue holds them.
    """
    by_id = {each.finding.id: each for each in traced}
    causes = [issue.id for issue in issues]
    causes += [issue_id(*by_id[id_].cause) for issue in issues for id_ in issue.findings]
    present = set().union(*map(_single_causes, causes))
    known = [entry for entry in entries if _single_causes(entry.issue) & present]
    judged, matched = [], []
    for issue in issues:
        own = [e for e in known if e.issue == issue.id or e.up_to.keys() & set(issue.findings)]
        own.sort(key=lambda entry: (entry.issue == issue.id, entry.until), reverse=True)
        matched += own
        findings = [by_id[id_].finding for id_ in issue.findings]
        judged.append(_under(own, issue, findings, about, today) if own else issue)
    return judged, [entry for entry in entries if entry not in matched]


def _single_causes(id_: str) -> set[tuple[str, str]]:
    kind, _, names = id_.partition("/")
    return {(kind, name) for name in names.split("+")}


def _under(
    entries: list[Acceptance], issue: Issue, findings: list[Finding], about: Provenance, today: date
) -> Issue:
    in_force = [entry for entry in entries if today <= entry.until]
    if not in_force:
        return issue.model_copy(update={"reopened": Reopening(entry=entries[0], because="expired")})
    for finding in findings:
        bounds = [entry.up_to[finding.id] for entry in in_force if finding.id in entry.up_to]
        if not any(_covers(bound, finding, about) for bound in bounds):
            reopened = Reopening(
                entry=in_force[0], because="worse" if bounds else "not_listed", finding=finding.id
            )
            return issue.model_copy(update={"reopened": reopened})
    return issue.model_copy(update={"accepted": in_force[0]})


def _covers(bound: float | None, finding: Finding, about: Provenance) -> bool:
    if bound is None or finding.measure not in about.limits:
        return True
    high = is_high(finding, about)
    if about.limits[finding.measure].bad_side == "either" and (bound > 1) != high:
        return False
    if high:
        return finding.low is not None and finding.low <= bound
    return finding.high is None or finding.high >= bound


def is_high(finding: Finding, about: Provenance) -> bool:
    """Whether its fault is too high a value. A stored ratio is null where it is infinite."""
    bad_side = about.limits[finding.measure].bad_side
    if bad_side == "either":
        return finding.value is None or finding.value > 1
    return bad_side == "above"


def worst_plausible(finding: Finding, about: Provenance) -> float | None:
    """The bad end of its interval, so that a steady fault does not reopen by chance."""
    if finding.measure not in about.limits:
        return None
    high = is_high(finding, about)
    ends = (finding.high if high else finding.low), finding.value, finding.low
    end = next((each for each in ends if each is not None), None)
    outward = Context(prec=3, rounding=ROUND_CEILING if high else ROUND_FLOOR)
    return None if end is None else float(outward.create_decimal(repr(end)))
