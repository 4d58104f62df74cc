"""Scores for a baseline that has none, as the model would have logged them."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from monitors.data.model.loading import predictor_and_rows
from riskmon_core.guessing import holds_numbers
from riskmon_core.levels import read_levels
from riskmon_core.numbers import parse_numbers
from riskmon_core.roles import Field, Roles
from riskmon_core.tables import Table
from riskmon_core.tables.extended import ExtendedTable

if TYPE_CHECKING:
    from robustness.models import Model

MOST_ROWS_TO_MATCH = 20_000
MOST_MISMATCHES = 0.01
_CELLS_A_BATCH = 1 << 24
_MOST_DECIMALS = 9
Logger = Callable[[np.ndarray], Any]
"""From the model's outputs to what the log holds."""


def with_scores(
    model: "Model", roles: Roles, tables: Sequence[Table], lacking: Sequence[str]
) -> Table:
    """The baseline, with each `lacking` score that the model can be seen to give in the sample."""
    baseline, sample = tables
    rows = np.unique(np.linspace(0, sample.n_rows - 1, MOST_ROWS_TO_MATCH).astype(np.intp))
    predictor, (_, matrix) = predictor_and_rows(model, roles, tables, [slice(0), rows])
    outputs, fields = predictor.outputs(matrix), {field.name: field for field in roles.fields}
    loggers = {
        name: logger
        for name in lacking
        if (logger := _logger(outputs, _logged(sample, fields.get(name, Field(name=name)))[rows]))
    }
    if not loggers:
        return baseline
    step, batches = _CELLS_A_BATCH // max(matrix.shape[1], 1), []
    for start in range(0, baseline.n_rows, step):
        batch = [slice(start, start + step), slice(0)]
        predictor, (matrix, _) = predictor_and_rows(model, roles, tables, batch)
        batches.append(predictor.outputs(matrix))
    outputs = np.concatenate(batches)
    return ExtendedTable(baseline, {name: logger(outputs) for name, logger in loggers.items()})


def _logged(sample: Table, field: Field) -> np.ndarray:
    cells = sample.column(field.name)
    if holds_numbers(cells):
        values = parse_numbers(cells).values
        return np.where(np.isin(values, field.all_special_numbers), np.nan, values)
    (levels,) = read_levels([cells])
    return np.array([*levels.labels.to_pylist(), None], object)[levels.codes]


def _logger(outputs: np.ndarray, logged: np.ndarray) -> Logger | None:
    """None if the log does not follow the model, whose scores would then prove nothing."""
    known = pd.notna(logged)
    outputs, logged = outputs[known], logged[known]
    if len(pd.unique(logged)) < 2:
        return None
    if logged.dtype.kind == "f" and len(np.unique(logged)) > 2:
        decimals = next((d for d in range(_MOST_DECIMALS) if (logged.round(d) == logged).all()), 15)
        is_equal = np.isclose(outputs.T, logged, rtol=1e-5, atol=0.51 * 10.0**-decimals + 1e-7)
        column = is_equal.mean(axis=1).argmax()
        if is_equal[column].mean() >= 1 - MOST_MISMATCHES:
            return lambda new: new[:, column].round(decimals)
    key = (lambda x: x.argmax(axis=1) * 1.0) if outputs.shape[1] > 2 else (lambda x: x[:, -1])
    order = np.argsort(key(outputs), kind="stable")
    keys, logged = key(outputs)[order], logged[order]
    if _share_out_of_order(logged) > MOST_MISMATCHES:
        return None
    # Classes, points or a recalibration: each row gets what the nearest output was logged as.
    return lambda new: logged[np.searchsorted(keys[1:] / 2 + keys[:-1] / 2, key(new))]


def _share_out_of_order(logged: np.ndarray) -> float:
    """Of values in the order of the model's output: the steps that a monotone map has not."""
    if logged.dtype.kind != "f" or len(np.unique(logged)) <= 2:
        return ((logged[1:] != logged[:-1]).sum() + 1 - len(pd.unique(logged))) / 2 / len(logged)
    steps = np.diff(logged)
    return float(min((steps > 0).mean(), (steps < 0).mean()))
