"""A regression against its challenger, where the two disagree most."""

import numpy as np

from monitors.checks.performance.lift import Labelled, Lift
from monitors.data.dataset import Dataset
from monitors.data.outcomes.task import is_mostly_numbers, measurable
from monitors.data.privacy import LEAST_ROWS, are_few
from monitors.stats.amounts import tweedie_power
from riskmon_core.errors import InputError


def double_lift(data: Dataset) -> Lift | None:
    name, side = data.params.challenger_column, data.sample.side
    if name is None or (labelled := Labelled.of(data.sample)) is None:
        return None
    field = data.roles.named(name)
    if not is_mostly_numbers(side, field.name):
        raise InputError(
            f"The challenger_column {name!r} holds text. For a regression, give the challenger's "
            "predictions, in the units of the model's."
        )
    other = measurable(side, field)
    if are_few(np.isnan(other[labelled.rows]).sum()):
        # Left out, they would be the difference between these bands and the model's own.
        other = np.where(np.isnan(other), labelled.spread(labelled.predicted), other)
    paired = Labelled.of(data.sample, ~np.isnan(other))
    if paired is None or len(paired.actual) < LEAST_ROWS:
        raise InputError(
            f"Fewer than {LEAST_ROWS} labelled rows of the sample have a value in the "
            f"challenger_column {name!r}. Score the same rows with both models."
        )
    model, other, power = paired.predicted, other[paired.rows], tweedie_power(paired.totals)
    return Lift(
        bands=paired.bands(other / model if model.min() > 0 else other - model, challenger=other),
        deviance_power=power,
        model=paired.fit(model, power),
        reference=paired.fit(other, power),
    )
