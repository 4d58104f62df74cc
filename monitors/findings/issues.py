"""Gathering what failed or warned by its cause."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from monitors.findings.concerns import Traced
from monitors.findings.evidence import Cause
from monitors.findings.ids import issue_id
from monitors.findings.judge import RAISED
from monitors.result_types.run import Finding, Issue, IssueImpact, Provenance

MOST_SEGMENTS_NAMED = 2
LEAST_IMPACT = 5
"""A smaller count could tell of single people."""
_AFTERWARDS = "Find out what happened, and review the decisions that were made in that time."


def gather(traced: Sequence[Traced], about: Provenance) -> list[Issue]:
    """`traced` is worst first. Each finding that failed or warned is in exactly one issue."""
    raised = [each for each in traced if each.finding.status in RAISED]
    homes = _homes(raised, traced, about)
    members = defaultdict[Cause, list[Traced]](list)
    for each in raised:
        members[homes[each.finding.id]].append(each)
    ranked = []
    for cause, gathered in members.items():
        gathered = _in_order(gathered, cause)
        issue, lead = _issue(cause, gathered), gathered[0]
        # A main question of the whole model touches every row, though no count can be put on it.
        touched = about.sample.rows if lead.is_main and not lead.finding.segment else None
        size = issue.impact.count if issue.impact else touched or 0
        size = touched if touched and lead.concern.touches_every_row else size
        ranked.append(((_rank(lead), not lead.is_premise, -size), issue))
    return [issue for _, issue in sorted(ranked, key=lambda pair: pair[0])]


def _rank(each: Traced) -> int:
    return RAISED.index(each.finding.status)


def _is_guest(each: Traced, home: Cause) -> bool:
    return each.cause != home or each.concern.if_alone is not None


def _in_order(gathered: list[Traced], cause: Cause) -> list[Traced]:
    """The one that tells the issue best, the others of its own cause, and those taken in."""
    most = max((each.impact.n for each in gathered if each.impact), default=0)

    def precedence(each: Traced) -> tuple[int, bool, bool, bool]:
        explains = each.concern.is_specific and each.impact and each.impact.n > most / 2
        is_detail = not each.is_main and each.concern.headline is None
        return _rank(each), _is_guest(each, cause), not explains, is_detail

    lead, *others = sorted(gathered, key=precedence)
    return [lead, *sorted(others, key=lambda each: _is_guest(each, cause))]


def _homes(raised: list[Traced], traced: Sequence[Traced], about: Provenance) -> dict[str, Cause]:
    """By finding, the cause of its issue: its own, or one that accounts for it."""
    by_cause = defaultdict[Cause, list[Traced]](list)
    for each in raised:
        by_cause[each.cause].append(each)
    explaining = {each.finding.measure: each.cause for each in reversed(raised)}
    began_with = defaultdict[object, set[Cause]](set)
    for each in raised:
        if each.cause.kind == "column" and each.finding.since:
            began_with[_onset(each)].add(each.cause)
    joint = [cause for cause in by_cause if len(cause.names) > 1]
    n_pairs = Counter(part for cause in joint for part in _parts(cause))
    alone = defaultdict[tuple[Cause, str], list[Finding]](list)
    for each in traced:
        if not each.finding.segment:
            alone[each.cause, each.finding.measure].append(each.finding)

    def home(each: Traced) -> Cause:
        concern, cause = each.concern, each.cause
        if concern.follows in explaining:
            return explaining[concern.follows]
        if concern.follows and len(suspects := began_with[_onset(each)]) == 1:
            return next(iter(suspects))
        if concern.if_alone and all(other.concern.if_alone for other in by_cause[cause]):
            return Cause(concern.if_alone)
        if len(cause.names) < 2:
            return cause
        parts = _parts(cause)
        singles = [alone[part, each.finding.measure] for part in parts]
        # A bad join of one column changes its correlation with every other.
        commonest = max(parts, key=n_pairs.__getitem__)
        if n_pairs[commonest] > 1 and not any(singles):
            return commonest
        hosts = [
            other
            for part in parts
            for other in by_cause.get(part, ())
            if _rank(other) <= _rank(each)
            and not other.concern.if_alone
            and (other.finding.check == each.finding.check or not any(singles))
        ]
        if hosts and not _is_wider_than_its_parts(each.finding, singles, about):
            return min(hosts, key=_rank).cause
        return cause

    return {each.finding.id: home(each) for each in raised}


def _onset(each: Traced) -> object:
    return each.finding.since, each.finding.until


def _parts(cause: Cause) -> list[Cause]:
    return [Cause(cause.kind, (name,)) for name in cause.names]


def _is_wider_than_its_parts(
    joint: Finding, singles: list[list[Finding]], about: Provenance
) -> bool:
    """Whether a pair's ratio is surely further from 1 than the product of each name's worst."""
    rule = about.limits.get(joint.measure)
    if not all(singles) or rule is None or rule.bad_side != "either":
        return False
    product = math.prod(min(_below_one(single.value) for single in part) for part in singles)
    return max(_below_one(joint.low), _below_one(joint.high)) < product


def _below_one(ratio: float | None) -> float:
    """A stored ratio is null where it is infinite."""
    return min(ratio, 1 / ratio) if ratio else 0.0


def _issue(cause: Cause, gathered: list[Traced]) -> Issue:
    lead = gathered[0]
    host = min(gathered, key=lambda each: _is_guest(each, cause))
    names, concern = cause.names or host.cause.names, host.concern
    title = concern.joint_title if len(names) > 1 and concern.joint_title else concern.title
    name = " and ".join(names)
    onsets = [since for each in gathered if (since := each.finding.since)]
    has_ended = all(each.finding.until for each in gathered)
    return Issue(
        id=issue_id(*cause),
        accepted=None,
        title=title.format(name=name) + _where([each.finding for each in gathered]),
        status="fail" if lead.finding.status == "fail" else "warn",
        check=host.finding.check,
        cause=cause.kind,
        names=list(cause.names),
        findings=[each.finding.id for each in gathered],
        since=min(onsets, default=None),
        has_ended=has_ended,
        impact=_impact(gathered, cause),
        next_step=_AFTERWARDS if has_ended else concern.next_step.format(name=name),
    )


def _where(findings: list[Finding]) -> str:
    """Nothing, unless the fault shows in segments alone."""
    segments = list(dict.fromkeys(finding.segment or "" for finding in findings))
    if "" in segments:
        return ""
    if len(segments) > MOST_SEGMENTS_NAMED:
        return f" in {segments[0]} and {len(segments) - 1} other segments"
    return f" in {' and '.join(segments)}"


def _impact(gathered: list[Traced], cause: Cause) -> IssueImpact | None:
    """The largest of the leading measure, else of any. Rows overlap, so they are not summed."""
    leading = gathered[0].finding.measure
    known = [
        (each, each.impact)
        for each in gathered
        if each.impact and LEAST_IMPACT <= each.impact.n < math.inf
    ]
    if not known:
        return None
    chosen, impact = min(
        known,
        key=lambda pair: (
            _is_guest(pair[0], cause),
            pair[0].finding.measure != leading,
            -pair[1].n,
        ),
    )
    count, segment = round(impact.n), chosen.finding.segment
    about = f"In {segment}, about" if segment else "About"
    text = f"{about} {float(f'{count:.3g}'):,.0f} {impact.what}."
    return IssueImpact(count=count, unit=impact.unit, text=text)
