"""The days that a finding's figures cover."""

from datetime import date

import numpy as np

from monitors.checks.check import Counted
from monitors.findings.concerns import Days
from monitors.findings.evidence import Claim, Evidence


def days_covered(claim: Claim, counted: Counted) -> Days | None:
    """Of its stretch or the whole sample. One that rests on labels has only the days with any."""
    overview = counted.overview
    if overview.calendar is None or not isinstance(claim, Evidence):
        return None
    needs_labels = counted.limits.defaults[claim.measure].of_outcomes
    covered = (overview.labelled_by_day if needs_labels else overview.rows_by_day) > 0
    if claim.timing and claim.timing.steps:
        steps, of_day = claim.timing.steps, overview.calendar.step_of_day
        covered &= (steps.start <= of_day) & (of_day < steps.stop)
    if not len(days := np.flatnonzero(covered)):
        return None
    return date.fromisoformat(overview.days[days[0]]), date.fromisoformat(overview.days[days[-1]])
