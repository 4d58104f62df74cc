"""The result's keys of time: each period's status, and each finding's series."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import Any

import numpy as np

from monitors.data.overview import Overview
from monitors.findings import judge
from monitors.findings.evidence import Evidence
from monitors.findings.rules import Facts
from monitors.history.search import History
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.result_types.run import Day, MatureLabels, Period, TrendPoint


def day_keys(overview: Overview) -> dict[str, Any]:
    if not overview.days:
        return {}
    counts = zip(overview.days, overview.rows_by_day, overview.labelled_by_day, strict=True)
    days = [
        Day(day=date.fromisoformat(day), rows=int(rows), labelled=int(labelled))
        for day, rows, labelled in counts
    ]
    keys: dict[str, Any] = {
        "firstPredictionDate": days[0].day,
        "lastPredictionDate": days[-1].day,
        "rows_by_day": days,
    }
    if (maturity := overview.maturity) and (window := overview.params.outcome_window):
        keys["maturity"] = MatureLabels(
            outcome_window=window,
            as_of=date.fromisoformat(str(maturity.as_of)),
            last_mature_day=date.fromisoformat(
                str(max(maturity.last_mature_day, np.datetime64(date.min)))
            ),
        )
    return keys


def period_keys(
    history: History, verdicts: Sequence[judge.Verdict], needed: Sequence[str], facts: Facts
) -> dict[str, Any]:
    """`needed` checks must have a verdict in a period, if they are asked of periods at all."""
    if (stretches := history.stretches.get(None)) is None:
        return {}
    overview, calendar = stretches.counted.overview, stretches.calendar
    rows, labelled = map(calendar.by_step, (overview.rows_by_day, overview.labelled_by_day))
    found = {v.finding.id: v.claim for v in verdicts if isinstance(v.claim, Evidence)}
    periods, trends = [], defaultdict[str, list[TrendPoint]](list)
    for steps, answers in zip(stretches.periods, stretches.by_period(), strict=True):
        first_day = calendar.first_day(steps.start)
        # A period warns or fails only for a fault that the run found there, never by chance.
        claims = {
            id_: replace(claim, p_value=1.0) if isinstance(claim, Evidence) else claim
            for id_, claim in answers.items()
        }
        for id_, like in found.items():
            if (within := history.stretches.get(like.segment)) is None:
                continue
            faulty = sorted(history.faulty_steps.get(id_, frozenset()).intersection(steps))
            if faulty and (seen := within.answer(id_, like, range(faulty[0], faulty[-1] + 1))):
                claims[id_] = seen.beyond_chance()
            point = answers.get(id_) if like.standing != "listed_if_raised" else None
            if id_ in history.faulty_steps:
                point = within.answer(id_, like, steps)
            if isinstance(point, Evidence):
                trends[id_].append(_point(first_day, point))
        period_verdicts = judge.judge(list(claims.values()), stretches.counted.limits, facts)
        statuses = {check: judge.check_status(period_verdicts, check) for check in stretches.checks}
        periods.append(
            Period(
                period=first_day,
                rows=int(rows[steps].sum()),
                labelled=int(labelled[steps].sum()),
                status=judge.run_status(period_verdicts, needed, is_complete=bool(period_verdicts)),
                checks={check: status for check, status in statuses.items() if status},
            )
        )
    by_id = dict(sorted(trends.items()))
    return {"period_unit": calendar.unit, "periods": periods, "trends": by_id}


def _point(first_day: date, evidence: Evidence) -> TrendPoint:
    ends = evidence.value, evidence.low, evidence.high
    value, low, high = (rounded(end, STABILITY_DIGITS) for end in ends)
    return TrendPoint(period=first_day, value=value, low=low, high=high)
