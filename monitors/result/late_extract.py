"""Whether the sample is as recent as the run says."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from monitors.data.overview import Overview
from monitors.findings.evidence import Note, assumption
from monitors.result_types.run import Question


def late_extract_notes(overview: Overview, is_window: bool) -> Iterator[Note]:
    """A feed that has died must not pass on its earlier months.

    A window is declared to reach `as_of`. Any other sample may end long before its labels are read.
    """
    if not (as_of := overview.params.as_of) or not overview.days:
        return
    days = np.array(overview.days, "datetime64[D]")
    due: np.datetime64 = np.datetime64(as_of)
    if (maturity := overview.maturity) and not (is_window and days[-1] > maturity.last_mature_day):
        due = maturity.last_mature_day
    months, open_month = days.astype("datetime64[M]"), (due + 1).astype("datetime64[M]")
    # Quarterly snapshots have empty months by nature.
    if (open_month - months[-1]).astype(int) > np.diff(months).astype(int).max(initial=1):
        text = (
            f"Is this the latest extract? The run is as of {as_of}, but the last row is of "
            f"{days[-1]}, so nothing later was tested."
        )
        question = Question(parameter="as_of", text=text, line="as_of: <the day of the extract>")
        note = assumption("stability", "as_of", question)
        yield note if is_window else replace(note, standing="can_raise")
