"""The groups of each protected class, as a partition of the sample's rows."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from monitors.data.buckets import interval_labels, is_mostly_unique
from monitors.data.privacy import LEAST_ROWS, may_name
from monitors.data.side import Side, levels_of
from monitors.params import Params
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, cut, tally
from riskmon_core.errors import InputError
from riskmon_core.levels import bare_spelling, label_of, level_order
from riskmon_core.limits import MAX_GROUPS
from riskmon_core.roles import Field

MOST_UNCUT_VALUES = 10


@dataclass(frozen=True)
class Groups:
    name: str
    labels: tuple[str, ...]
    rows: Coded
    """The last code means that the group is unknown, or too small to say anything about."""
    withheld: tuple[str | None, ...] = ()
    """The groups that are too small, with None for one that may not even be named."""
    withheld_rows: tuple[int, ...] = ()


def read_groups(field: Field, sample: Side, params: Params) -> Groups:
    if field.is_numerical or field.name in params.group_cuts:
        labels, rows = _numerical_groups(field, sample, params)
        names = [label for label, n in zip(labels, tally(rows), strict=True) if n and label]
        _check_size(field, len(names), np.inf)
    else:
        labels, rows = _categorical_groups(field, sample)
        names = sorted(set(filter(None, labels)))
        names = [names[position] for position in level_order(names, field.kind)]
    code_of: dict[str | None, int] = {name: code for code, name in enumerate(names)}
    recode = np.array([code_of.get(label, len(names)) for label in labels], np.uint8)
    return _without_small_groups(field.name, names, Coded(recode.take(rows.codes), len(names) + 1))


def _without_small_groups(name: str, labels: list[str], rows: Coded) -> Groups:
    """No check ever sees them, so none can tell how their few people fared."""
    sizes = tally(rows)[:-1]
    is_small = sizes < LEAST_ROWS
    if not is_small.any():
        return Groups(name, tuple(labels), rows)
    kept = tuple(compress(labels, ~is_small))
    recode = np.append(np.where(is_small, len(kept), np.cumsum(~is_small) - 1), len(kept))
    names = (label if may else None for label, may in zip(labels, may_name(sizes), strict=True))
    return Groups(
        name,
        kept,
        Coded(recode.astype(np.uint8).take(rows.codes), len(kept) + 1),
        tuple(compress(names, is_small)),
        tuple(np.flatnonzero(np.append(is_small, False).take(rows.codes)).tolist()),
    )


def _categorical_groups(field: Field, sample: Side) -> tuple[list[str | None], Coded]:
    """The group of each code. "Female" and "FEMALE" are one, under the commoner spelling."""
    (levels,) = levels_of(field, [sample])
    rows = Coded(levels.codes, len(levels.labels) + 1)
    counts = tally(rows)[:-1]
    bare = bare_spelling(levels.labels)
    _check_size(field, len(bare.filter(counts > 0).unique()), counts.sum())
    words, spellings = bare.to_pylist(), levels.labels.to_pylist()
    met = sorted(np.flatnonzero(counts), key=lambda code: (counts[code], spellings[code]))
    commonest = {words[code]: spellings[code] for code in met}
    return [*map(commonest.get, words), None], rows


def _numerical_groups(field: Field, sample: Side, params: Params) -> tuple[list[str | None], Coded]:
    """Bands at `group_cuts`, else one group a value, else quantiles. Special values are unknown."""
    values, specials = sample.numbers(field.name).values, field.special_numbers
    ordered = Ordered.of(values, sample.weights).without(field.all_special_numbers)
    distinct = np.unique(ordered.values)
    labels: list[str | None]
    if field.name in params.group_cuts:
        edges = np.unique(params.group_cuts[field.name])
        labels = [*interval_labels(edges)]
    elif len(distinct) <= MOST_UNCUT_VALUES:
        _check_size(field, len(distinct), len(ordered.values))
        edges, labels = distinct, [*map(label_of, distinct), None]
    else:
        n_bands = params.n_groups.get(field.name, 4)
        edges = np.unique(ordered.quantiles(np.arange(1, n_bands) / n_bands))
        labels = [*interval_labels(edges)]
    return [*labels, *[None] * (1 + len(specials))], cut(values, edges, specials)


def _check_size(field: Field, n_groups: int, n_rows: float) -> None:
    if n_groups > MAX_GROUPS or is_mostly_unique(n_groups, n_rows):
        raise InputError(
            f"The protected class {field.name!r} has {n_groups:,} groups, which is over the limit "
            f"of {MAX_GROUPS} or nearly one for each person. If it is an identifier, set its "
            "protectedClass to false; if it is a number such as age, give group_cuts."
        )
