"""Gathering what failed or warned by its cause."""

import math
from collections.abc import Collection, Sequence
from datetime import date
from typing import Literal

from monitors.findings.attribution import Attribution
from monitors.findings.causes import Gathering, by_cause, rank
from monitors.findings.concerns import FADED, Traced
from monitors.findings.ids import issue_id
from monitors.findings.phrases import amount, with_ranges_in_words
from monitors.result_types.run import Finding, Issue, IssueImpact, Provenance

MOST_NAMED = 2
LEAST_IMPACT = 5
"""A smaller count could tell of single people."""
FEW_ROWS, SMALL_SHARE = 60, 0.05
_CLEAR_DRIFT = 0.1
_CHECKS_OF_HARM = ("performance", "scorecard", "backtest", "bias")
_AFTERWARDS = "Find out what happened, and review the decisions that were made in that time."


def gather(
    traced: Sequence[Traced],
    about: Provenance,
    rows: Attribution | None = None,
    known: Collection[str] = (),
) -> list[Issue]:
    """`traced` is worst first. Each finding that failed or warned is in exactly one issue.

    `known` are the ids of the findings of the previous run's issues.
    """
    ranked = []
    for group in by_cause(traced, about, rows):
        members = _in_order(group, known)
        issue, lead = _issue(group, members, about, rows), members[0]
        # A main question of the whole model touches every row, though no count can be put on it.
        touched = about.sample.rows if lead.is_main and not lead.finding.segment else None
        size = issue.impact.count if issue.impact else touched or 0
        size = touched if touched and lead.concern.touches_every_row else size
        moved = 0.0
        if rows and group.cause.kind == "column":
            moved = round(rows.movement(group.cause.names, group.first), 2)
        is_column = group.cause.kind == "column"
        ranked.append(((not lead.is_premise, is_column, -moved, -size), issue))
    issues = [issue for _, issue in sorted(ranked, key=lambda pair: pair[0])]
    return by_harm(issues, [each.finding for each in traced])


def by_harm(issues: Sequence[Issue], findings: Sequence[Finding]) -> list[Issue]:
    """Issues that are alike in all this keep their order."""
    by_id = {finding.id: finding for finding in findings}

    def precedence(issue: Issue) -> tuple[bool, ...]:
        harms = [
            by_id[id_].status
            for id_ in issue.findings
            if by_id[id_].check in _CHECKS_OF_HARM or issue.cause == "model_file"
        ]
        return (
            issue.accepted is not None,
            issue.is_minor,
            issue.status != "fail",
            issue.status != "fail" or "fail" not in harms,
            issue.has_ended,
            not harms,
            issue.state == "persisting",
        )

    return sorted(issues, key=precedence)


def _in_order(group: Gathering, known: Collection[str]) -> list[Traced]:
    """The one that tells the cause best, the cause's other findings, and then its effects."""
    own = group.own or group.effects
    most = max((each.impact.n for each in own if each.impact), default=0)
    worst = min(map(rank, own))
    oldest = min(each.finding.since or date.min for each in own if rank(each) == worst)
    is_old = any(each.finding.id in known for each in own)
    changes = {(f"{each.finding.measure}_change", each.finding.segment) for each in own}

    def explains(each: Traced) -> bool:
        """A new outage leads an old drift of its column, however few rows it has."""
        is_later = (each.finding.since or date.min) > oldest
        is_fresh = rank(each) == worst and (is_later or (is_old and each.finding.id not in known))
        is_most = each.impact is not None and each.impact.n > most / 2
        return each.concern.is_specific and (is_fresh or is_most)

    def precedence(each: Traced) -> tuple[int, ...]:
        return (
            each.finding.until is not None,
            not explains(each),
            # A level is what a reader acts on, and its change only supports it.
            (each.finding.measure, each.finding.segment) in changes,
            rank(each),
            len(each.cause.names) > 1 or each.concern.if_alone is not None,
            each.finding.segment is not None,
            not each.is_main and each.concern.headline is None,
            each.concern.symptom is not None,
        )

    lead = min(own, key=precedence)
    others = [*group.own, *sorted(group.effects, key=rank)]
    return [lead, *(each for each in others if each is not lead)]


def _issue(
    group: Gathering, members: list[Traced], about: Provenance, rows: Attribution | None
) -> Issue:
    lead, cause = members[0], group.cause
    concern = lead.concern if group.own else FADED
    direction = _direction(lead, about, rows)
    has_ended = all(each.finding.until for each in members)
    next_step = concern.next_step
    if concern.if_given and concern.if_given[0] in about.parameters:
        next_step = concern.if_given[1]
    names = (lead.cause.names if group.own else ()) or cause.names
    title = concern.by_direction.get(direction or "", concern.title)
    if len(names) > 1 and set(names) <= set(cause.names):
        title = concern.joint_title or title
    elif cause.names:
        names = tuple(name for name in names if name in cause.names) or cause.names
    title = title.format(name=" and ".join(names))
    if others := [name for name in cause.names if name not in names]:
        title += f", together with {_some(others, 'columns')}"
    is_failure = any(each.finding.status == "fail" for each in members)
    first_day, last_day = lead.days or (None, None)
    # A regression's level counts no rows, but its pools know the money.
    in_money = (each for each in members if each.impact and each.impact.amount is not None)
    return Issue(
        id=issue_id(*cause),
        title=title
        + _where([each.finding for each in group.own or members if rank(each) <= rank(lead)]),
        status="fail" if is_failure else "warn",
        check=lead.finding.check,
        cause=cause.kind,
        names=list(cause.names),
        findings=[each.finding.id for each in members],
        effects=[each.finding.id for each in members[max(len(group.own), 1) :]],
        clue=group.clue,
        direction=direction,
        first_day=first_day,
        last_day=last_day,
        is_minor=not is_failure and all(_touches_few(each, about) for each in members),
        since=lead.finding.since,
        has_ended=has_ended,
        impact=_impact(lead if lead.impact else next(in_money, lead)),
        next_step=_AFTERWARDS
        if has_ended
        else next_step.format(name=_some([*names, *others], "columns")),
        accepted=None,
    )


def _direction(
    lead: Traced, about: Provenance, rows: Attribution | None
) -> Literal["up", "down"] | None:
    finding, criterion = lead.finding, about.limits.get(lead.finding.measure)
    if criterion and criterion.bad_side == "either":
        return "up" if is_high(finding, about) else "down"
    if lead.impact and lead.impact.what.startswith(("more ", "fewer ")):
        return "up" if lead.impact.what.startswith("more") else "down"
    drift = rows.drift(finding.subject, finding) if rows and finding.measure == "psi" else 0
    return None if abs(drift) < _CLEAR_DRIFT else "up" if drift > 0 else "down"


def is_high(finding: Finding, about: Provenance) -> bool:
    """Whether its fault is too high a value. A stored ratio is null where it is infinite."""
    bad_side = about.limits[finding.measure].bad_side
    if bad_side == "either":
        return finding.value is None or finding.value > 1
    return bad_side == "above"


def _touches_few(each: Traced, about: Provenance) -> bool:
    """An excess of events or decisions says nothing of how many rows are judged wrongly."""
    is_of_rows = each.impact and (
        each.finding.check not in _CHECKS_OF_HARM or each.concern.if_alone
    )
    n = each.impact.n if each.impact and is_of_rows else each.finding.n or math.inf
    return n <= min(FEW_ROWS, SMALL_SHARE * (about.sample.rows or about.sample.effective_rows))


def _some(names: Sequence[str], plural: str) -> str:
    if len(names) > MOST_NAMED + 1:
        names = [*names[:MOST_NAMED], f"{len(names) - MOST_NAMED} other {plural}"]
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def _where(findings: list[Finding]) -> str:
    """Nothing, unless the fault shows in segments alone."""
    segments = list(dict.fromkeys(finding.segment or "" for finding in findings))
    return "" if "" in segments else with_ranges_in_words(f" in {_some(segments, 'segments')}")


def _impact(lead: Traced) -> IssueImpact | None:
    if (impact := lead.impact) is None or not LEAST_IMPACT <= impact.n < math.inf:
        return None
    count, segment = round(impact.n), lead.finding.segment
    about = f"In {segment}, about" if segment else "About"
    text = with_ranges_in_words(f"{about} {float(f'{count:.3g}'):,.0f} {impact.what}")
    if impact.amount is None:
        return IssueImpact(count=count, unit=impact.unit, text=f"{text}.")
    money = float(f"{impact.amount:.3g}")
    text += f", with about {amount(money)} at stake."
    return IssueImpact(count=count, unit=impact.unit, text=text, amount=money)
