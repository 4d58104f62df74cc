"""Labels that were read before the outcome had time to show count as missing."""

from dataclasses import dataclass, replace

import numpy as np

from monitors.data.calendar.days import Days
from monitors.data.outcomes.rows import Outcomes
from monitors.data.side import Side
from monitors.params import Params
from monitors.stats.tally import Coded
from riskmon_core.errors import InputError
from riskmon_core.roles import Field
from riskmon_core.windows import day_before_window


@dataclass(frozen=True)
class Maturity:
    as_of: np.datetime64
    last_mature_day: np.datetime64


def read_maturity(params: Params, days: Days | None) -> Maturity | None:
    """None without an outcome window."""
    given = [name for name in ("outcome_window", "period") if getattr(params, name)]
    if days is None:
        if given:
            raise InputError(
                f"The parameter {given[0]} needs the date of each row, and the sample has none. "
                "Name the column with --date, or give it the role prediction_date in the schema."
            )
        return None
    first, last = days.dates[[0, -1]]
    as_of = np.datetime64(params.as_of) if params.as_of else last
    if as_of < first:
        raise InputError(
            f"The parameter as_of is {as_of}, before the sample's first date, {first}. Give the "
            "day on which the labels were read."
        )
    if params.outcome_window:
        return Maturity(as_of, day_before_window(as_of, params.outcome_window))
    return None


def young_rows(maturity: Maturity, baseline: Side, date: Field, days: Days) -> list[np.ndarray]:
    """Of both tables. A row without a date is taken to be old only in the baseline."""
    before = np.zeros(baseline.size.rows, bool)
    if date.name in baseline.table:
        before = baseline.days(date.name) > maturity.last_mature_day
    return [before, np.append(days.dates > maturity.last_mature_day, True).take(days.rows.codes)]


def without_labels(outcomes: Outcomes, rows: np.ndarray) -> Outcomes:
    return replace(
        outcomes, label=blanked(outcomes.label, rows), actual=_nan(outcomes.actual, rows)
    )


def without_scores(outcomes: Outcomes, rows: np.ndarray) -> Outcomes:
    return replace(
        outcomes,
        decision=blanked(outcomes.decision, rows),
        predicted=_nan(outcomes.predicted, rows),
    )


def blanked(coded: Coded | None, rows: np.ndarray) -> Coded | None:
    """With the last code, which means missing, in those rows."""
    return coded and Coded(np.where(rows, coded.size - 1, coded.codes), coded.size)


def _nan(values: np.ndarray | None, rows: np.ndarray) -> np.ndarray | None:
    return None if values is None else np.where(rows, np.nan, values)
