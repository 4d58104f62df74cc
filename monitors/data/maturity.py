"""Labels that were read before the outcome had time to show count as missing."""

from dataclasses import dataclass, replace

import numpy as np

from monitors.data.days import Days
from monitors.data.outcomes import Outcomes
from monitors.data.side import Side
from monitors.params import Params
from monitors.stats.tally import Coded
from riskmon_core.errors import InputError
from riskmon_core.roles import Field

_DAYS, _MONTHS = {"d": 1, "w": 7}, {"m": 1, "q": 3, "y": 12}


@dataclass(frozen=True)
class Maturity:
    as_of: np.datetime64
    last_mature_day: np.datetime64


def read_maturity(params: Params, days: Days | None) -> Maturity | None:
    """None without an outcome window."""
    given = [name for name in ("outcome_window", "as_of", "period") if getattr(params, name)]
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
        return Maturity(as_of, last_mature_day(as_of, params.outcome_window))
    if params.as_of:
        raise InputError(
            "The parameter as_of needs outcome_window, the time that an outcome takes to show, "
            "such as 12m or 90d."
        )
    return None


def last_mature_day(as_of: np.datetime64, window: str) -> np.datetime64:
    """The last day whose window has passed. A month after 31 January is February's last day."""
    length, unit = int(window[:-1]), window[-1]
    if unit in _DAYS:
        return as_of - length * _DAYS[unit]
    month = as_of.astype("datetime64[M]")
    earlier = month - length * _MONTHS[unit]
    end = (earlier + 1).astype("datetime64[D]") - 1
    if (as_of + 1).astype("datetime64[M]") > month:
        return end
    return min(earlier + (as_of - month), end)


def with_mature_labels(
    outcomes: list[Outcomes], maturity: Maturity, baseline: Side, date: Field, days: Days
) -> list[Outcomes]:
    """Of both tables. A row without a date is taken to be old only in the baseline."""
    is_young = np.append(days.dates > maturity.last_mature_day, True).take(days.rows.codes)
    before, now = outcomes
    if date.name in baseline.table:
        before = _without_labels(before, baseline.days(date.name) > maturity.last_mature_day)
    return [before, _without_labels(now, is_young)]


def _without_labels(outcomes: Outcomes, rows: np.ndarray) -> Outcomes:
    if outcomes.actual is not None:
        return replace(outcomes, actual=np.where(rows, np.nan, outcomes.actual))
    if (label := outcomes.label) is None:
        return outcomes
    codes = label.codes.copy()
    codes[rows] = label.size - 1
    return replace(outcomes, label=Coded(codes, label.size))
