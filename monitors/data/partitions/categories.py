"""Any column as a few named categories, as segments and control columns need it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from monitors.data.buckets import interval_labels, number_in_words
from monitors.data.side import Side, levels_of
from monitors.params import Params
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, cut, tally
from riskmon_core.levels import bare_spelling, level_order
from riskmon_core.roles import Field

MISSING = "(missing)"
MOST_UNCUT_VALUES = 25


@dataclass(frozen=True)
class Categories:
    labels: list[str]
    """Every row has one of them, and some may have no row."""
    rows: list[Coded]
    """For each side."""
    may_be_codes: int = 0
    """How many values were cut into bands, if they are whole numbers with few gaps."""


def read_categories(
    field: Field, sides: Sequence[Side], params: Params, n_bands: int
) -> Categories:
    """Numbers are cut at `group_cuts`, else kept if few, else cut at the first side's quantiles."""
    if field.is_numerical or field.name in params.group_cuts:
        return _bands(field, sides, params, n_bands)
    return _levels(field, sides)


def _levels(field: Field, sides: Sequence[Side]) -> Categories:
    """Spellings such as "Card" and "CARD" are one level, under the first side's commonest."""
    levels = levels_of(field, sides)
    spellings = levels[0].labels.to_pylist()
    words = bare_spelling(levels[0].labels).to_pylist()
    counts = [tally(Coded(side.codes, len(spellings) + 1))[:-1] for side in levels]
    rarest_first = np.lexsort((spellings, *reversed(counts))).tolist()
    commonest = {words[code]: spellings[code] for code in rarest_first}
    names = list(commonest.values())
    names = [names[position] for position in level_order(names, field.kind)]
    code_of = {name: code for code, name in enumerate(names)}
    recode = np.array(
        [*(code_of[commonest[word]] for word in words), len(names)], np.min_scalar_type(len(names))
    )
    rows = [Coded(recode.take(side.codes), len(names) + 1) for side in levels]
    return Categories([*names, MISSING], rows)


def _bands(field: Field, sides: Sequence[Side], params: Params, n_bands: int) -> Categories:
    values, specials = [side.numbers(field.name).values for side in sides], field.special_numbers
    ordered = [
        Ordered.of(numbers, side.weights).without(field.all_special_numbers)
        for numbers, side in zip(values, sides, strict=True)
    ]
    distinct, n_codes = np.unique(np.concatenate([side.values for side in ordered])), 0
    if field.name in params.group_cuts:
        edges = np.unique(params.group_cuts[field.name])
        labels = interval_labels(edges)
    elif 0 < len(distinct) <= MOST_UNCUT_VALUES and field.name not in params.n_groups:
        # Seven digits are all that survive a float32, which one of the tables may hold.
        distinct = np.unique(
            [v if v.is_integer() else float(f"{v:.7g}") for v in distinct.tolist()]
        )
        edges = distinct[:-1] / 2 + distinct[1:] / 2
        labels = [f"{value + 0.0:.15g}" for value in distinct.tolist()]
    else:
        n_bands = params.n_groups.get(field.name, n_bands)
        first = next((side for side in ordered if side.total), None)
        edges = np.unique(first.quantiles(np.arange(1, n_bands) / n_bands) if first else [])
        labels = interval_labels(edges)
        if first and field.name not in params.n_groups and (np.floor(distinct) == distinct).all():
            n_codes = len(distinct) * int(distinct[-1] - distinct[0] < 2 * len(distinct))
    names = [
        number_in_words(numbers[0]) if numbers else str(entry.values)
        for numbers, entry in zip(specials, field.special_values, strict=True)
    ]
    rows = [cut(numbers, edges, specials) for numbers in values]
    return Categories([*labels, MISSING, *names], rows, n_codes)
