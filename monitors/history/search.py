"""Searching the periods and the latest stretches for faults that the whole sample dilutes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from monitors.checks.check import Check, Counted
from monitors.findings import judge
from monitors.findings.evidence import Claim, Evidence
from monitors.findings.ids import ids_of
from monitors.findings.verdict import rule_on
from monitors.history.course import Course, Look, Question
from monitors.history.faults import Fault
from monitors.history.stretches import ClaimsById, Stretches


@dataclass(frozen=True)
class History:
    claims: list[Claim]
    """Those of the run, each replaced by that of a stretch where that says more."""
    stretches: Mapping[str | None, Stretches] = field(default_factory=dict)
    """By segment, and under None those of the whole sample."""
    n_searched: int = 0
    """The questions that were searched, which count among the comparisons."""
    faulty_steps: dict[str, frozenset[int]] = field(default_factory=dict)
    """By the id of each question that warns or fails."""


def search(claims: list[Claim], counted: Counted, checks: Sequence[Check]) -> History:
    if counted.overview.calendar is None:
        return History(claims)
    stretches = Stretches(counted, counted.overview.calendar, checks)
    limits, n_steps = counted.limits, stretches.n_steps
    looks = _looks(
        dict(zip(stretches.periods, stretches.by_period(), strict=True)) | stretches.latest()
    )
    n_searched = len(looks) if n_steps > 1 else 0
    # An onset may be put at any step, so all of them count, and not only those that were tried.
    n_looks = len(stretches.periods) + n_steps
    n_comparisons = len(looks) + sum(isinstance(c, Evidence) and bool(c.segment) for c in claims)
    level = judge.FALSE_ALARM_RATES[judge.PARTS] / max(n_comparisons * n_looks, 1)

    by_segment: dict[str | None, Stretches] = {None: stretches}
    for scope in counted.overview.segment_scopes() if n_steps > 1 else ():
        by_segment[scope.segment] = Stretches(counted, stretches.calendar, checks, scope)
        looks |= _looks(by_segment[scope.segment].last_periods())

    final = dict(zip(ids_of(claims), claims, strict=True))
    chances = dict(zip(final, judge.chances(claims), strict=True))
    faulty_steps = {}
    for id_, asked in looks.items():
        whole = claim if isinstance(claim := final.get(id_), Evidence) else None
        alarms = defaultdict[Fault, list[Look]](list)
        for look in asked:
            if (look.evidence.p_value or 0) < level:
                fault = Fault.of(look.evidence, limits)
                if fault and fault.is_sure(look.evidence) and fault.p_value(look.evidence) < level:
                    alarms[fault].append(look)
        status = rule_on(whole, limits, chances[id_]).status if whole else None
        whole_fault = Fault.of(whole, limits) if whole and status in judge.RAISED else None
        if whole_fault:
            faulty_steps[id_] = frozenset(range(n_steps))
        courses: list[Course] = []
        for fault in filter(None, dict.fromkeys([whole_fault, *alarms])) if n_steps > 1 else ():
            raised = status if fault == whole_fault else None
            within = by_segment[asked[0].evidence.segment]
            course = Question(id_, fault, whole, raised, alarms[fault], within).course()
            if course:
                courses.append(course)
            elif whole and raised:
                rank = bool(whole.warns_because), judge.WORST_FIRST.index(raised), False
                courses.append(Course(whole, faulty_steps[id_], rank))
        if courses:
            final[id_] = min(courses, key=lambda course: course.rank).evidence
            faulty_steps[id_] = frozenset().union(*(course.steps for course in courses))
    return History(list(final.values()), by_segment, n_searched, faulty_steps)


def _looks(asked: Mapping[range, ClaimsById]) -> dict[str, list[Look]]:
    """By question."""
    looks = defaultdict[str, list[Look]](list)
    for stretch, answers in asked.items():
        for id_, claim in answers.items():
            if isinstance(claim, Evidence):
                looks[id_].append(Look(stretch, claim))
    return looks
