"""Searching the periods and the latest stretches for faults that the whole sample dilutes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from monitors.checks.check import Check, Counted
from monitors.findings import judge
from monitors.findings.evidence import Claim, Evidence
from monitors.findings.faults import Fault
from monitors.findings.ids import ids_of
from monitors.findings.verdict import criterion_in_force, ruling_on
from monitors.history.course import Look, Search
from monitors.history.stretches import ClaimsById, Stretches

_WORTH_A_LOOK = 0.002
"""One month of a mild fault shows this much, where only several together can count."""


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
    answers = _by_question(
        dict(zip(stretches.periods, stretches.by_period(), strict=True)) | stretches.latest()
    )
    n_searched = len(answers) if n_steps > 1 else 0
    n_main = sum(_is_main(asked) for asked in answers.values())
    n_all = len(answers) + sum(isinstance(c, Evidence) and bool(c.segment) for c in claims)

    by_segment: dict[str | None, Stretches] = {None: stretches}
    for scope in counted.overview.segment_scopes() if n_steps > 1 else ():
        by_segment[scope.segment] = Stretches(counted, stretches.calendar, checks, scope)
        answers |= _by_question(by_segment[scope.segment].last_periods())

    final = dict(zip(ids_of(claims), claims, strict=True))
    chances = dict(zip(final, judge.chances(claims, n_searched), strict=True))
    faulty_steps = {}
    for id_, asked in answers.items():
        whole = claim if isinstance(claim := final.get(id_), Evidence) else None
        raised = whole is not None and ruling_on(whole, limits, chances[id_]).status in judge.RAISED
        if raised:
            faulty_steps[id_] = frozenset(range(n_steps))
        suspects = [
            Look(stretch, found, fault)
            for stretch, found in sorted(
                asked.items(), key=lambda pair: (len(pair[0]), pair[0].start)
            )
            if (found.p_value or 0) < _WORTH_A_LOOK
            and (fault := Fault.of(found, criterion_in_force(found, limits))).is_past(found)
            and fault.p_value(found) < _WORTH_A_LOOK
        ]
        if n_steps > 1 and (raised or suspects):
            within = by_segment[next(iter(asked.values())).segment]
            level = stretch_level(n_main if _is_main(asked) else n_all, stretches.n_looks)
            if course := Search(id_, whole, raised, suspects, within, level).course():
                final[id_], faulty_steps[id_] = course
    return History(list(final.values()), by_segment, n_searched, faulty_steps)


def stretch_level(n_questions: int, n_looks: int) -> float:
    """Bonferroni's. The main questions share one half of the false alarms, and all the other."""
    return judge.FALSE_ALARM_RATES[judge.PARTS] / 2 / (n_questions * n_looks)


def _is_main(asked: Mapping[range, Evidence]) -> bool:
    return any(found.standing == "must_pass" and not found.segment for found in asked.values())


def _by_question(asked: Mapping[range, ClaimsById]) -> dict[str, dict[range, Evidence]]:
    answers = defaultdict[str, dict[range, Evidence]](dict)
    for stretch, claims in asked.items():
        for id_, claim in claims.items():
            if isinstance(claim, Evidence):
                answers[id_][stretch] = claim
    return answers
