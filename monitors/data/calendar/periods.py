"""The sample's calendar periods, and the steps in which their rows are counted."""

from dataclasses import dataclass
from datetime import date

import numpy as np

from monitors.data.calendar.days import Days
from monitors.result_types.run import PeriodUnit
from monitors.stats.tally import Coded
from riskmon_core.errors import InputError
from riskmon_core.limits import MAX_PERIODS

UNITS: tuple[PeriodUnit, ...] = ("day", "week", "month", "quarter", "year")
_MOST_BY_DEFAULT, _MOST_DAYS_BY_DEFAULT, _FEWEST_BY_DEFAULT = 40, 20, 3
_ROWS_WANTED = 200
_LAST_DAYS = {"month": (7,), "quarter": (7, 30), "year": (7, 30, 91)}
_A_MONDAY = np.datetime64("1970-01-05")


@dataclass(frozen=True)
class Calendar:
    """The periods that have rows. Each is one step, or several if it is among the last.

    The last week, month and quarter begin steps, so that a longer period cannot dilute them.
    Step i is part i of the sample's counts, and the rows without a date are the part after.
    """

    unit: PeriodUnit
    starts: tuple[str, ...]
    """The first day of each period."""
    step_starts: tuple[str, ...]
    period_of_step: np.ndarray
    step_of_day: np.ndarray

    def steps_of(self, period: int) -> range:
        return range(*np.searchsorted(self.period_of_step, [period, period + 1]))

    def by_step(self, by_day: np.ndarray) -> np.ndarray:
        return np.bincount(self.step_of_day, by_day)

    def first_day(self, step: int) -> date:
        """Of the step's period."""
        return date.fromisoformat(self.starts[self.period_of_step[step]])

    def name(self, step: int) -> str:
        """That of its period or, if it begins within one, of its first day."""
        start = date.fromisoformat(self.step_starts[step])
        return period_name(start, self.unit if start == self.first_day(step) else "day")

    def span(self, steps: range) -> str:
        """Such as "From March 2024 to June 2024"."""
        first, last = self.name(steps[0]), period_name(self.first_day(steps[-1]), self.unit)
        if first == last:
            return f"{'On' if self.unit == 'day' else 'In'} {first}"
        if self.step_starts[steps[0]] not in self.starts:
            return f"From {first} to the end of {last}"
        return f"From {first} to {last}"


@dataclass(frozen=True)
class Periods:
    calendar: Calendar
    rows: Coded
    """The period of each of the sample's rows. The last code means that it has no date."""
    steps: Coded
    """The same for the steps, which are the first partition of the sample."""


def read_periods(days: Days, unit: PeriodUnit | None) -> Periods:
    dates = days.dates
    unit = unit or _suitable_unit(dates, int(days.bounds[-1]))
    firsts = first_days(dates, unit)
    starts, period_of_day = np.unique(firsts, return_inverse=True)
    if len(starts) > MAX_PERIODS:
        raise InputError(
            f"With the period {unit!r}, the sample has {len(starts):,} periods; the limit is "
            f"{MAX_PERIODS}. Give a longer period, or leave it out to have one chosen."
        )
    step_firsts = firsts
    for n_days in _LAST_DAYS.get(unit, ()):
        first = dates[-1] - np.timedelta64(n_days - 1, "D")
        step_firsts = np.where(dates >= first, np.maximum(step_firsts, first), step_firsts)
    step_starts, a_day, step_of_day = np.unique(step_firsts, return_index=True, return_inverse=True)
    calendar = Calendar(
        unit,
        tuple(map(str, starts)),
        tuple(map(str, step_starts)),
        period_of_day[a_day],
        step_of_day,
    )
    return Periods(calendar, _of_rows(period_of_day, days), _of_rows(step_of_day, days))


def period_name(first_day: date, unit: PeriodUnit) -> str:
    day, year = f"{first_day.day} {first_day:%B} {first_day.year}", first_day.year
    return {
        "day": day,
        "week": f"the week of {day}",
        "month": f"{first_day:%B} {year}",
        "quarter": f"Q{(first_day.month + 2) // 3} {year}",
        "year": str(year),
    }[unit]


def first_days(dates: np.ndarray, unit: PeriodUnit) -> np.ndarray:
    """Of the period that each date is in. Weeks begin on Monday."""
    if unit == "day":
        return dates
    if unit == "week":
        return dates - (dates - _A_MONDAY) % np.timedelta64(7, "D")
    months = dates.astype("datetime64[M]")
    length = {"month": 1, "quarter": 3, "year": 12}[unit]
    return (months - months.astype(np.int64) % length * np.timedelta64(1, "M")).astype(
        "datetime64[D]"
    )


def _suitable_unit(dates: np.ndarray, n_rows: int) -> PeriodUnit:
    """The shortest that gives few enough periods to read, and rows enough in each."""
    counts = [len(np.unique(first_days(dates, unit))) for unit in UNITS]
    for unit, count, longer in zip(UNITS, counts, counts[1:], strict=False):
        # Monthly snapshots make as many days as months, and are months.
        is_finer = longer < count or count == 1
        has_rows = n_rows >= _ROWS_WANTED * count or longer < _FEWEST_BY_DEFAULT
        # Weekends are unlike weekdays, so days are for less than three weeks alone.
        most = _MOST_DAYS_BY_DEFAULT if unit == "day" else _MOST_BY_DEFAULT
        if is_finer and has_rows and count <= most:
            return unit
    return UNITS[-1]


def _of_rows(of_day: np.ndarray, days: Days) -> Coded:
    undated = int(of_day[-1]) + 1
    recode = np.append(of_day, undated).astype(np.min_scalar_type(undated))
    return Coded(recode.take(days.rows.codes), undated + 1)
