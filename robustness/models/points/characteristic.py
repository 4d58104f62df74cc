"""One characteristic of a scorecard: from a cell to its points."""

import math
import re
from collections.abc import Sequence
from itertools import count, pairwise, takewhile
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from riskmon_core.levels import label_of
from riskmon_core.names import fold
from robustness.models.points.bins import Bin, Range, read_number
from robustness.models.sums import distinct_cells

YES_NO = {"yes": "true", "no": "false"}


class Characteristic:
    """A listed value, such as -9, wins over a range that holds it."""

    def __init__(self, name: str, bins: Sequence[Bin], is_typed: bool) -> None:
        self.name, self.bins, self._is_typed = name, bins, is_typed
        self.ranges = sorted(
            ((span, one) for one in bins for span in one.ranges), key=lambda pair: pair[0][:2]
        )
        self.values = [value for one in bins for value in one.values]
        self._filled = [(span, one) for span, one in self.ranges if not span.is_empty]
        self._table = np.array([(*_first_and_last(s), one.points) for s, one in self._filled]).T
        self._by_key: dict[Any, float] = {}
        owners: dict[Any, Bin] = {}
        for one in bins:
            keys = [self._key(value, one) for value in one.values]
            for key in [*keys, *["\0missing"] * one.is_missing, *["\0other"] * one.is_other]:
                if (first := owners.setdefault(key, one)) is not one:
                    raise self._refusal(first, one, "overlap. Give each value one bin")
                self._by_key[key] = one.points
        for one in bins:  # a column may hold the bins themselves, or a level may have a comma
            self._by_key.setdefault(self._key(one.spelt), one.points)
        for one in bins if is_typed and not self.ranges else ():
            for level in (part for value in one.values for part in re.split(" or |/", value)):
                self._by_key.setdefault(self._key(level), one.points)
        self._other = self._by_key.get("\0other", math.nan)
        self._missing = self._by_key.get("\0missing", self._other)
        self._numbers = {key: to for key, to in self._by_key.items() if isinstance(key, float)}
        self._check_ranges()
        self._has_only_words = (
            is_typed and not self.ranges and np.isnan(list(map(read_number, self.values))).all()
        )

    def points(self, column: pd.Series) -> np.ndarray:
        cells, rows = distinct_cells(column)
        if cells.dtype == object:
            points = np.array([self._of_level(cell) for cell in cells], float)
        else:
            points = self._of_numbers(cells)
        unlisted = cells[np.isnan(points)] if self._has_only_words and self.values else ()
        if any(not math.isnan(read_number(label_of(cell))) for cell in unlisted):
            raise InputError(
                f"The data has numbers in {self.name!r}, but the points table has only words, such "
                f"as {self._where(self.bins[0])}. Give the numbers bins, in digits without units."
            )
        points[np.isnan(points)] = self._other
        points[pd.isna(cells)] = self._missing
        if np.isnan(points).any():
            is_missing = pd.isna(cells[np.isnan(points)]).all()
            lack, row = ("a missing value", "Missing") if is_missing else ("some values", "Other")
            raise InputError(
                f"The points table has no bin for {lack} of {self.name!r}. Add their bin, or a row "
                f"{row!r} with the points that production gives them."
            )
        return points[rows]

    def special_values(self) -> list[float]:
        """The listed numbers, but for those that go on from a range, as 0 does beside "1-2"."""
        ordinary: set[float] = set()
        for span, _ in self._filled:
            scale = round(1 / span.step)
            for end, has_end, way in ((span.low, span.has_low, -1), (span.high, span.has_high, 1)):
                if math.isfinite(end):
                    beyond = (at / scale for at in count(round(end * scale) + way * has_end, way))
                    ordinary.update(takewhile(self._numbers.__contains__, beyond))
        named = {self._key(value) for one in self.bins if ":" in one.spelt for value in one.values}
        ordinary = {value for value in ordinary - named if value >= 0}
        return sorted(self._numbers.keys() - ordinary) if self._filled else []

    def near(self, value: float) -> set[float]:
        """The points of each range that could hold the value before its ends were rounded."""
        return {
            one.points
            for span, one in self.ranges
            if span.low - span.step * 0.501 <= value <= span.high + span.step * 0.501
        }

    def _key(self, value: Any, owner: Bin | None = None) -> Any:
        label = label_of(value)
        number = read_number(label)
        is_unclear = "," in label and self._is_typed if not math.isnan(number) else self.ranges
        if owner and is_unclear:
            raise InputError(
                f"In the points table, {self._where(owner)} is neither a range nor a number. Leave "
                "out units, and list values with spaces, after any name: 'No record: 998, 999'."
            )
        if not math.isnan(number) and (self.ranges or "." in label):
            return number
        return YES_NO.get(fold(label), fold(label)) if self._is_typed else label

    def _of_level(self, cell: Any) -> float:
        if pd.isna(cell):
            return math.nan
        if (key := self._key(cell)) in self._by_key or not isinstance(key, float):
            return self._by_key.get(key, math.nan)
        return self._of_numbers(np.array([key]))[0]

    def _of_numbers(self, values: np.ndarray) -> np.ndarray:
        if not self._filled:
            codes, distinct = pd.factorize(values)
            found = [self._by_key.get(self._key(one), math.nan) for one in distinct.tolist()]
            return np.array([*found, math.nan])[codes]
        points = self._in_bins(values)
        # Between "18-24" and "25-34", 24.5 counts as 24.
        if (between := np.isnan(points) & np.isfinite(values)).any():
            scale = round(1 / min(span.step for span, _ in self._filled))
            points[between] = self._in_bins(np.floor(values[between] * scale) / scale)
        return points

    def _in_bins(self, values: np.ndarray) -> np.ndarray:
        firsts, lasts, points = self._table
        at = firsts.searchsorted(values, "right") - 1
        points = points[at]
        points[(at < 0) | ~(values <= lasts[at])] = math.nan
        for value, to in self._numbers.items():
            points[values == value] = to
        return points

    def _check_ranges(self) -> None:
        ends = re.findall(r"[1-9][\d.]*|0\.\d+", " ".join(one.spelt for _, one in self.ranges))
        if self._is_typed and ends and all(re.fullmatch(r"[1-9]\d*\.\d00", end) for end in ends):
            raise InputError(
                f"In the points table, {self._where(self.ranges[0][1])} may mean thousands or "
                "decimals. Write 2500 or 2.5."
            )
        for span, one in self.ranges:
            if span.low > span.high or (span.low == span.high and math.isinf(span.low)):
                raise InputError(
                    f"In the points table, {self._where(one)} ends before it starts. Write its "
                    "lower end first."
                )
        for (lower, first), (upper, second) in pairwise(self._filled):
            if _first_and_last(lower)[1] >= _first_and_last(upper)[0]:
                raise self._refusal(
                    first, second, "overlap. Give each value one bin, as in [20, 30)"
                )
            step = min(lower.step, upper.step)
            start = round(lower.high / step) + lower.has_high
            end = round(upper.low / step) + (not upper.has_low)
            between = (at / round(1 / step) for at in range(start, end))
            if not all(value in self._numbers for value in between):
                raise self._refusal(first, second, "leave a gap. Give each value a bin")

    def _where(self, one: Bin) -> str:
        return f"row {one.row} ({self.name:.80}, {one.spelt!r:.80})"

    def _refusal(self, first: Bin, second: Bin, problem: str) -> InputError:
        return InputError(
            f"In the points table, {self._where(first)} and {self._where(second)} {problem}."
        )


def _first_and_last(span: Range) -> tuple[float, float]:
    low, high = span[:2]
    first = low if span.has_low or math.isinf(low) else math.nextafter(low, math.inf)
    return first, high if span.has_high or math.isinf(high) else math.nextafter(high, -math.inf)
