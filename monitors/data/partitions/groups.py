"""The groups of each protected class, as a partition of the sample's rows."""

import re
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pyarrow as pa

from monitors.data.buckets import interval_labels, is_mostly_unique
from monitors.data.partitions.companions import Companions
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
# Not NA, None or Other, which are also real groups.
_NO_ANSWER = re.compile(
    r"((sex|gender|race|ethnicity|age|information) )?"
    r"(unknown|undisclosed|unreported|unspecified|missing|no answer|no response|n/a|xna|\?|-"
    r"|not (answered|applicable|asked|available|collected|disclosed|given|known|provided"
    r"|recorded|reported|specified|stated)( by .*)?"
    r"|(declined?|refused?|prefers? not|do not wish)( to \w+)?)"
)


@dataclass(frozen=True)
class Groups:
    name: str
    labels: tuple[str, ...]
    rows: Coded
    """The last code means that the row is in no group, or is withheld."""
    withheld: tuple[str | None, ...] = ()
    """The groups that are too small, with None for one that may not even be named."""
    withheld_rows: tuple[int, ...] = ()
    unknown: tuple[int, ...] = ()
    """The labels that stand for no answer. Only `with_unknown` has any."""
    all_values: "Groups | None" = None

    @property
    def with_unknown(self) -> "Groups":
        """For showing their rates, and for ModelOp, to which they are groups."""
        return self.all_values or self

    def only(self, is_kept: np.ndarray) -> "Groups":
        labels = tuple(compress(self.labels, is_kept))
        recode = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, len(labels)), len(labels))
        rows = Coded(recode.astype(np.uint8).take(self.rows.codes), len(labels) + 1)
        return replace(self, labels=labels, rows=rows)


def read_groups(field: Field, sample: Side, params: Params, companions: Companions) -> Groups:
    if _is_numerical(field, params):
        labels, rows = _numerical_groups(field, sample, params)
        names = [label for label, n in zip(labels, tally(rows), strict=True) if n and label]
        _check_size(field, len(names), np.inf)
    else:
        labels, rows = _categorical_groups(field, sample)
        names = sorted(set(filter(None, labels)))
        names = [names[position] for position in level_order(names, field.kind)]
    code_of: dict[str | None, int] = {name: code for code, name in enumerate(names)}
    recode = np.array([code_of.get(label, len(names)) for label in labels], np.uint8)
    groups = Groups(field.name, tuple(names), Coded(recode.take(rows.codes), len(names) + 1))
    groups = _without_small_groups(groups, companions)
    if not (is_unknown := _are_unknown(pa.array(groups.labels, pa.string()), field, params)).any():
        return groups
    all_values = replace(groups, unknown=tuple(np.flatnonzero(is_unknown).tolist()))
    return replace(groups.only(~is_unknown), all_values=all_values)


def lacks_group(field: Field, side: Side, params: Params) -> np.ndarray:
    """By row, whether the value is missing or stands for no answer."""
    if _is_numerical(field, params):
        values, codes = side.numbers(field.name).values, _unknown_numbers(field, params)
        return np.isnan(values) | np.isin(values, [*field.all_special_numbers, *codes])
    (levels,) = levels_of(field, [side])
    return np.append(_are_unknown(levels.labels, field, params), True).take(levels.codes)


def _is_numerical(field: Field, params: Params) -> bool:
    return field.is_numerical or field.name in params.group_cuts


def _are_unknown(labels: pa.Array, field: Field, params: Params) -> np.ndarray:
    words = bare_spelling(labels).to_pylist()
    if (given := params.unknown_groups.get(field.name)) is None:
        return np.array([bool(_NO_ANSWER.fullmatch(w.replace("_", " "))) for w in words], bool)
    return np.isin(words, bare_spelling(pa.array(map(label_of, given), pa.string())).to_pylist())


def _unknown_numbers(field: Field, params: Params) -> list[float]:
    given = map(label_of, params.unknown_groups.get(field.name, ()))
    return sorted({float(text) for text in given if re.fullmatch(r"-?\d+(\.\d+)?", text)})


def _without_small_groups(groups: Groups, companions: Companions) -> Groups:
    """No check ever sees them, so none can tell how their few people fared."""
    sizes, codes = tally(groups.rows)[:-1], groups.rows.codes
    is_small, rows = sizes < LEAST_ROWS, companions.of(groups.rows)
    if not is_small.any() and not len(rows):
        return groups
    rows = np.append(rows, np.flatnonzero(np.append(is_small, False).take(codes)))
    codes[rows] = len(sizes)
    names = [groups.labels[i] if may_name(sizes)[i] else None for i in np.flatnonzero(is_small)]
    return replace(
        groups.only(~is_small), withheld=tuple(names), withheld_rows=tuple(rows.tolist())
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
    """Bands at `group_cuts`, else one group a value, else quantiles. Special values are missing."""
    values, specials = sample.numbers(field.name).values, field.special_numbers
    ordered = Ordered.of(values, sample.weights).without(field.all_special_numbers)
    distinct, codes = np.unique(ordered.values), _unknown_numbers(field, params)
    labels: list[str | None]
    if field.name in params.group_cuts:
        edges = np.unique(params.group_cuts[field.name])
        labels = [*interval_labels(edges)]
    elif len(np.setdiff1d(distinct, codes)) <= MOST_UNCUT_VALUES:
        _check_size(field, len(distinct), len(ordered.values))
        edges, labels, codes = distinct, [*map(label_of, distinct), None], []
    else:
        n_bands = params.n_groups.get(field.name, 4)
        edges = np.unique(ordered.without(codes).quantiles(np.arange(1, n_bands) / n_bands))
        labels = [*interval_labels(edges)]
    labels += [*[None] * (1 + len(specials)), *map(label_of, codes)]
    return labels, cut(values, edges, [*specials, *([code] for code in codes)])


def _check_size(field: Field, n_groups: int, n_rows: float) -> None:
    if n_groups > MAX_GROUPS or is_mostly_unique(n_groups, n_rows):
        raise InputError(
            f"The protected class {field.name!r} has {n_groups:,} groups, which is over the limit "
            f"of {MAX_GROUPS} or nearly one for each person. If it is an identifier, set its "
            "protectedClass to false; if it is a number such as age, give group_cuts."
        )
