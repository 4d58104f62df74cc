"""The day of each of the sample's rows."""

from dataclasses import dataclass

import numpy as np

from monitors.data.side import Side
from monitors.stats.tally import Coded, tally
from riskmon_core.errors import InputError
from riskmon_core.limits import MAX_DAYS
from riskmon_core.roles import Field
from riskmon_core.windows import are_stray


@dataclass(frozen=True)
class Days:
    labels: tuple[str, ...]
    rows: Coded
    """The last code means that the row has no date."""
    order: np.ndarray
    """Row positions, day after day."""
    bounds: np.ndarray
    """Day i is `order[bounds[i]:bounds[i + 1]]`."""
    n_stray: int
    """The rows whose date is so far from the others that they count as having none."""

    @property
    def dates(self) -> np.ndarray:
        return np.array(self.labels, "datetime64[D]")

    def each(self) -> list[np.ndarray]:
        """The row positions of each day."""
        return np.split(self.order, self.bounds[1:])[:-1]


def group_by_day(field: Field, sample: Side) -> Days | None:
    """None when no row has a date."""
    days = sample.days(field.name)
    dated, numbers = ~np.isnat(days), days.view(np.int64)
    if not dated.any():
        return None
    first, last = numbers[dated].min(), numbers.max()
    offsets = Coded(np.where(dated, numbers - first, last - first + 1), int(last - first) + 2)
    counts = tally(offsets)
    present = np.flatnonzero(counts[:-1])
    is_stray = are_stray(present, counts[present])
    n_stray, present = int(counts[present[is_stray]].sum()), present[~is_stray]
    if len(present) > MAX_DAYS:
        raise InputError(
            f"The date column {field.name!r} has {len(present):,} different days; the limit is "
            f"{MAX_DAYS:,}. Test a shorter period, or make the column a non_predictor."
        )
    recode = np.full(offsets.size, len(present), np.uint16)
    recode[present] = np.arange(len(present))
    codes = recode.take(offsets.codes)
    return Days(
        tuple(map(str, (first + present).astype("datetime64[D]"))),
        Coded(codes, len(present) + 1),
        np.argsort(codes, kind="stable"),
        np.append(0, np.cumsum(counts[present])).astype(np.intp),
        n_stray,
    )
