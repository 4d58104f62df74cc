"""Refusing an exposure that the label cannot be a total over."""

from collections.abc import Sequence

import numpy as np

from monitors.data.outcomes.task import measurable
from monitors.data.side import Side
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE
from riskmon_core.errors import InputError
from riskmon_core.numbers import parse_numbers
from riskmon_core.roles import Field

EXPOSURE_OR_AMOUNT = "For the money at stake, such as the exposure at default, set amount_column."


def require_totals(
    label: Field, exposure: str, sides: Sequence[Side], rates: Sequence[np.ndarray | None]
) -> None:
    for side in sides:
        if side.kept is None or label.name not in side.table:
            continue
        totals, units = (parse_numbers(side.table.column(n)).values for n in (label.name, exposure))
        is_real = (np.abs(totals) > 0) & ~np.isin(totals, label.all_special_numbers)
        if n_lost := int((is_real & (units == 0)).sum()):
            raise InputError(
                f"{n_lost:,} rows of {side.table.what} have an exposure of 0 in {exposure!r}, but "
                f"a {label.name!r} that is not 0. Correct the exposure, or leave those rows out."
            )
    # In the baseline alone, since in the sample this would be a fault of the model.
    if (side := sides[0]).exposure is None or rates[0] is None or label.name not in side.table:
        return
    totals, predicted = measurable(side, label), rates[0] * side.exposure
    if (known := np.isfinite(totals + predicted)).sum() >= LEAST_ROWS_TO_JUDGE:
        typical, largest = np.median(predicted[known]), totals[known].max()
        if typical > 2 * largest > 0:
            raise InputError(
                f"In {side.table.what}, the score times the exposure {exposure!r} is typically "
                f"{typical:,.4g}, but no {label.name!r} is over {largest:,.4g}. The score must be "
                "a rate per unit of the exposure, and the label the row's total: check the units. "
                + EXPOSURE_OR_AMOUNT
            )
