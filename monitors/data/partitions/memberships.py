"""Protected classes that are known only as each row's probability of being in each group."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from monitors.data.side import Side
from monitors.params import Params
from riskmon_core.errors import InputError, listing
from riskmon_core.names import fold
from riskmon_core.roles import Field, Roles

MEMBERS, OTHERS = "members", "others"
_MANY_VALUES, _MOST_CODES = 20, 3
_ROUNDING = 0.0051
"""By how much a probability that is written with two decimals may be off."""


@dataclass(frozen=True)
class Memberships:
    name: str
    labels: tuple[str, ...]
    probabilities: np.ndarray
    """By group and row of the sample. They add up to 1, or are all 0 where they are not known."""
    is_assumed: bool = False
    """The schema gave a protected class, whose values look like probabilities."""

    @property
    def is_known(self) -> np.ndarray:
        return self.probabilities.sum(axis=0) > 0


def read_memberships(roles: Roles, params: Params, sample: Side) -> tuple[Memberships, ...]:
    fields = {fold(field.name): field for field in roles.fields}
    found = [
        _read(name, {group: fields[fold(column)] for group, column in columns.items()}, sample)
        for name, columns in params.protected_probabilities.items()
    ]
    for field in roles.protected:
        is_uncut = field.is_numerical and field.name not in (*params.group_cuts, *params.n_groups)
        if is_uncut and (values := _as_probability(_numbers(field, sample))) is not None:
            both = np.nan_to_num(np.stack([values, 1 - values]))
            found.append(Memberships(field.name, (MEMBERS, OTHERS), both, is_assumed=True))
    return tuple(found)


def _as_probability(values: np.ndarray) -> np.ndarray | None:
    """If they look like shares or percentages, beside a few codes for unknown, which become NaN."""
    for whole in (1, 100):
        is_inside = (values >= 0) & (values <= whole)
        shares = values[is_inside] / whole
        codes = pd.unique(values[~is_inside & ~np.isnan(values)])
        fractions = pd.unique(shares[(shares > 0) & (shares < 1)])
        is_rich = len(fractions) > _MANY_VALUES and len(codes) <= _MOST_CODES
        if whole == 1:
            fits = is_rich or (len(fractions) > 0 and not len(codes))
        else:
            # Percentages pile up near none and all, which ages do not.
            fits = is_rich and shares.max() > 0.5 and (np.abs(shares - 0.5) > 0.45).mean() > 0.2
        if fits:
            return np.where(is_inside, values / whole, np.nan)
    return None


def _numbers(field: Field, sample: Side) -> np.ndarray:
    values = sample.numbers(field.name).values
    return np.where(np.isin(values, field.all_special_numbers), np.nan, values)


def _read(name: str, fields: Mapping[str, Field], sample: Side) -> Memberships:
    values = np.stack([_numbers(field, sample) for field in fields.values()])
    for field, column in zip(fields.values(), values, strict=True):
        _check_range(name, field.name, column)
    if len(fields) == 1:
        both = np.nan_to_num(np.concatenate([values, 1 - values]))
        return Memberships(name, (*fields, f"not {next(iter(fields))}"), both)
    has_gap = np.isnan(values).any(axis=0)
    values = np.nan_to_num(values)
    totals = values.sum(axis=0)
    is_whole = np.abs(totals - 1) <= _ROUNDING * len(fields)
    # Where the inference fails, tools leave the probabilities empty or write zeros.
    is_wrong = ~is_whole & (totals > 0) & ~(has_gap & (totals < 1))
    if is_wrong.any():
        raise InputError(
            f"The probabilities of {name}, in {listing([f.name for f in fields.values()])}, do not "
            f"add up to 1 in {is_wrong.sum():,} of {len(totals):,} rows, where they average "
            f"{totals[is_wrong].mean():.2f}. Give protected_probabilities one column for every "
            "group, with one for all others if need be."
        )
    return Memberships(name, tuple(fields), values * is_whole / np.where(is_whole, totals, 1))


def _check_range(name: str, column: str, values: np.ndarray) -> None:
    if np.isnan(values).all():
        raise InputError(
            f"The column {column!r} of the sample holds no numbers, but protected_probabilities "
            f"gives it as a probability of {name}. Name the right column."
        )
    if n_outside := int(((values < -1e-6) | (values > 1 + 1e-6)).sum()):
        raise InputError(
            f"The column {column!r}, a probability of {name}, is outside 0 to 1 in {n_outside:,} "
            "rows of the sample. Divide percentages by 100, and list a code for unknown in its "
            "specialValues."
        )
