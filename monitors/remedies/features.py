"""What the candidates may read, and the baseline's rows that they may also learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from monitors.checks.bias.counts import known_groups
from monitors.data.dataset import Dataset
from monitors.data.partitions.companions import Companions
from monitors.data.partitions.groups import read_groups
from monitors.data.sampling.identifiers import hash_column
from monitors.remedies.rows import Portion, draw, whole_table
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE
from riskmon_core.errors import InputError
from riskmon_core.levels import read_levels
from riskmon_core.names import fold
from riskmon_core.roles import Field

MISSING = "nan"
"""As the monitor gives a missing category to a CatBoost model."""
_FINE_BINS, _GIVES_AWAY = 64, 0.9


def read_features(parts: Sequence[Portion]) -> tuple[pd.DataFrame, dict[str, str]]:
    """The parts' rows in turn, and why each other predictor is left out. The first is to fit on."""
    data, columns, left_out = parts[0].data, {}, {}
    params = data.params
    barred = dict.fromkeys(params.probability_columns_of_groups(), "it estimates a protected class")
    barred |= {field.name: "it is a protected class" for field in data.roles.protected}
    for name in (params.probability_column, params.grade_column, params.challenger_column):
        barred[name or ""] = "it is a model's output"
    barred[data.cluster_column or ""] = "it names the account"
    barred = {fold(name): reason for name, reason in barred.items()}
    for field in data.roles.with_role("predictor"):
        reason = barred.get(fold(field.name))
        if not reason and all(field.name in part.data.sample.side.table for part in parts):
            column = _read(field, parts)
            if not (reason := _why_not(column[: len(parts[0].positions)], parts[0])):
                columns[field.name] = column
        if field.name not in columns:
            left_out[field.name] = reason or "a table lacks it"
    if not columns:
        raise InputError(
            "There is no feature to refit on: no predictor varies, other than a protected class "
            "or a copy of one. Name the model's inputs under predictors."
        )
    return pd.DataFrame(columns), left_out


def baseline_rows(data: Dataset, seed: int) -> Portion:
    """A draw of those with a label. They have the groups of each class that the baseline holds."""
    side = data.baseline.side
    fields = [data.roles.named(groups.name) for groups in known_groups(data)]
    companions = Companions(side, data.baseline.outcomes, data.roles)
    groups = [read_groups(f, side, data.params, companions) for f in fields if f.name in side.table]
    rows = whole_table(replace(data, groups=tuple(groups), memberships=()), data.baseline)
    return draw(rows, rows.known, seed)[0]


def are_apart(baseline: Portion, held: Sequence[Portion], frame: pd.DataFrame) -> np.ndarray:
    """Which of the baseline's rows tell nothing of the held ones. `frame` ends with both."""
    n_held, n = sum(len(part.positions) for part in held), len(baseline.positions)
    contents = pd.util.hash_pandas_object(frame[-n_held - n :], index=False).to_numpy()
    is_apart = ~np.isin(contents[n_held:], contents[:n_held])
    is_apart &= ~(baseline.days > held[0].first_day)
    name, side = baseline.data.cluster_column, baseline.data.sample.side
    if name and name in side.table:
        sides = [part.data.sample.side for part in held]
        accounts = hash_column(sides[0].table, name)[np.array([s.kept for s in sides]).any(0)]
        is_apart &= ~np.isin(side.keep(hash_column(side.table, name)), accounts[accounts > 0])
    return is_apart


def shares_in_groups(rows: Portion) -> Iterator[tuple[tuple[str, str], np.ndarray]]:
    """For a class and a group, each row's 1 or 0, or its probability. NaN where it is unknown."""
    for groups in known_groups(rows.data):
        is_known = groups.rows.codes < len(groups.labels)
        for code, label in enumerate(groups.labels):
            yield (groups.name, label), np.where(is_known, groups.rows.codes == code, np.nan)
    for inferred in rows.data.memberships:
        for label, shares in zip(inferred.labels, inferred.probabilities, strict=True):
            yield (inferred.name, label), np.where(inferred.is_known, shares, np.nan)


def _read(field: Field, parts: Sequence[Portion]) -> pd.Series:
    sides = [part.data.sample.side for part in parts]
    tables = {id(side.table): side.table for side in sides}
    if field.is_numerical:
        numbers = {
            key: replace(sides[0], table=table, kept=None, weights=None).numbers(field.name).values
            for key, table in tables.items()
        }
        values = np.concatenate([side.keep(numbers[id(side.table)]) for side in sides])
        most = np.finfo(np.float32).max
        return pd.Series(values.clip(-most, most), dtype=np.float32)
    found = read_levels([table.column(field.name) for table in tables.values()])
    levels = dict(zip(tables, found, strict=True))
    codes = np.concatenate([side.keep(levels[id(side.table)].codes) for side in sides])
    labels = found[0].labels.fill_null(MISSING).to_numpy(zero_copy_only=False)
    return pd.Series(np.append(labels, MISSING)[codes], dtype="category")


def _why_not(column: pd.Series, fit: Portion) -> str | None:
    """A feature gives a class away if it tells one group from the rest, or only recodes them."""
    if column[fit.known].nunique(dropna=False) < 2:
        return "it does not vary"
    if column.dtype == "category":
        codes = column.cat.codes.to_numpy()
    else:
        ranks = column.rank(pct=True).fillna(1 + 1 / _FINE_BINS).to_numpy()
        codes = (ranks * _FINE_BINS).round().astype(np.intp)
    sizes = np.bincount(codes)
    codes = np.where(sizes[codes] < LEAST_ROWS_TO_JUDGE, len(sizes), codes)
    for name, found in groupby(shares_in_groups(fit), lambda pair: pair[0][0]):
        shares = np.array([each for _, each in found])
        if not (known := ~np.isnan(shares).any(axis=0)).any():
            continue
        table = np.array([np.bincount(codes[known], each[known]) for each in shares])
        tells_a_group = _is_told(table, np.bincount(codes[known]), np.nansum(shares**2, axis=1))
        table = table[:, table.any(axis=0)].T
        if tells_a_group.any() or _is_told(table, table.sum(axis=0), table.sum(axis=1)).all():
            return f"it all but gives {name} away"
    return None


def _is_told(sums: np.ndarray, sizes: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """For each variable, from its sums by level: do the levels explain nearly all its variance?"""
    of_mean = sums.sum(axis=1) ** 2 / sizes.sum()
    between = (sums**2 / sizes.clip(1)).sum(axis=1) - of_mean
    return between > _GIVES_AWAY * (squares - of_mean) + 1e-6
