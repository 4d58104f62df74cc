"""Telling from the label and the score what kind of model they belong to."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from monitors.data.side import Side
from monitors.stats.tally import Coded, tally
from riskmon_core.errors import InputError
from riskmon_core.levels import BOOLEANS, Levels, find_level
from riskmon_core.numbers import HUGE, parse_numbers
from riskmon_core.roles import Field

_PROBE_ROWS = 10_000
_MOST_CODES = 10
_MOST_STRAY_CODES, _MOST_STRAY_SHARE = 2, 0.1


def is_regression(
    label: Field | None, labelled: list[Side], score: Field | None, scored: list[Side]
) -> bool:
    if label and labelled:
        return _regression_with_labels(label, labelled, score, scored)
    return _regression_without_labels(label, score, scored)


def ranks_rows(
    scores: Sequence[str], sample: Levels | None, labels: Sequence[str], positive: object
) -> bool:
    """Whether a score of whole numbers or words is an order of risk, and no predicted class."""
    if len(scores) <= 2 or len(labels) > 2 or sample is None:
        return False
    is_flag = bool(labels) and all(name.lower() in BOOLEANS for name in labels)
    if positive is None and not is_flag and set(labels) <= set(scores):
        return False
    known = [*labels, *([] if positive is None else [positive]), 0, 1]
    classes = {scores[at] for name in known if (at := find_level(name, scores)) is not None}
    if any(name.isalpha() and len(name) > 1 for name in classes):
        return False
    if len(classes) < 2:
        return True
    # Two classes beside a code for no score are a fault to name.
    rows = tally(Coded(sample.codes, len(sample.labels) + 1))[:-1]
    stray = rows[[name not in classes for name in sample.labels.to_pylist()]].sum()
    return len(scores) > 2 + _MOST_STRAY_CODES and stray > _MOST_STRAY_SHARE * rows.sum()


def is_mostly_numbers(side: Side, name: str) -> bool:
    """Whether most of the first cells that hold anything hold a number."""
    for (cells,) in side.table.batches([name], _PROBE_ROWS):
        numbers = parse_numbers(cells)
        if (n_numbers := (~np.isnan(numbers.values)).sum()) or numbers.n_unparsed:
            return bool(n_numbers > numbers.n_unparsed)
    return True


def has_column(side: Side, name: str, sides: Sequence[Side]) -> bool:
    """For a score. An empty column counts in the sample, but training data may just have none."""
    return name in side.table if side is sides[-1] else has_values(side, name)


def has_values(side: Side, name: str) -> bool:
    if name not in side.table:
        return False
    for (cells,) in side.table.batches([name], _PROBE_ROWS):
        numbers = parse_numbers(cells)
        if numbers.n_unparsed or not np.isnan(numbers.values).all():
            return True
    return False


def _takes_more_than(n_values: int, field: Field, sides: list[Side]) -> bool:
    """Whether a numerical column has a fraction, or more than so many values."""
    for side in sides:
        values = measurable(side, field)
        distinct = pd.unique(values[~np.isnan(values)])
        if len(distinct) > n_values or (np.floor(distinct) < distinct).any():
            return True
    return False


def _regression_with_labels(
    label: Field, labelled: list[Side], score: Field | None, scored: list[Side]
) -> bool:
    """A numerical 0/1 label still makes a classifier, and so does one with a stray code."""
    if not label.is_numerical or not _takes_more_than(2, label, labelled):
        return False
    looks_binary = label.positive_class_label is not None or (
        score is not None and bool(scored) and not _takes_more_than(2, score, scored)
    )
    return not looks_binary or _takes_more_than(_MOST_CODES, label, labelled)


def _regression_without_labels(
    label: Field | None, score: Field | None, scored: list[Side]
) -> bool:
    if not score or not score.is_numerical or not _takes_more_than(2, score, scored):
        return False
    if label and (not label.is_numerical or label.positive_class_label is not None):
        return False
    if label and label.type in ("float", "double"):
        return True
    return any((np.abs(measurable(side, score) - 0.5) > 0.5).any() for side in scored)


def measurable(side: Side, field: Field) -> np.ndarray:
    """An infinite or special label or score has no error to measure, so it counts as missing."""
    values = side.numbers(field.name).values
    specials = field.all_special_numbers
    return np.where((np.abs(values) < HUGE) & ~np.isin(values, specials), values, np.nan)


def has_fractions(score: Field, scored: list[Side]) -> bool:
    whole = [side for side in scored if not _holds_fractions(side, score)]
    if len(whole) == len(scored):
        return False
    for side in whole:
        values = measurable(side, score)
        if min((values == 0).sum(), (values == 1).sum()) >= _MOST_CODES:
            raise InputError(
                f"The score {score.name!r} holds predicted classes in {side.table.what}, but "
                "probabilities in the other table. Give the same kind of score in both."
            )
    return True


def _holds_fractions(side: Side, score: Field) -> bool:
    """Read from the values, so that a schema that says `int` never cuts a probability."""
    for (cells,) in side.table.batches([score.name], 100 * _PROBE_ROWS):
        values = parse_numbers(cells).values
        if (np.floor(values) < values).any():
            return True
    return False
