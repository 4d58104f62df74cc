"""Whether the sample is as recent as the run says."""

from collections.abc import Iterator, Sequence
from datetime import date

from monitors.checks.check import Counted
from monitors.findings.judge import Verdict
from monitors.result_types.run import Question

_DAYS_OF_A_LATE_EXTRACT = 62


def questions(counted: Counted, verdicts: Sequence[Verdict]) -> Iterator[Question]:
    """A cohort may end an outcome window before its labels are read, but not long before that."""
    overview = counted.overview
    if not (as_of := overview.params.as_of) or not overview.days:
        return
    last = date.fromisoformat(overview.days[-1])
    due = overview.maturity.last_mature_day.item() if overview.maturity else as_of
    if isinstance(due, date) and (due - last).days > _DAYS_OF_A_LATE_EXTRACT:
        text = (
            f"Is this the latest extract? The run is as of {as_of}, but the last row is of {last}, "
            "so nothing later was tested."
        )
        yield Question(parameter="as_of", text=text, line="as_of: <the day of the extract>")
