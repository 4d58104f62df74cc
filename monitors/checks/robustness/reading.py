"""From the monitored tables and the schema's roles to a study. This runs where the data is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
import pandas as pd

from monitors.checks.robustness.matching import (
    as_model_classes,
    explained_class,
    implied_threshold,
    match_classes,
)
from monitors.checks.robustness.pool import Pool, draw_pool, pool_size
from monitors.data.dataset import Dataset, Scored, Sources
from monitors.stats.tally import Coded, select
from riskmon_core.names import ColumnIndex
from riskmon_core.roles import Field
from robustness.components.settings import MonitorRobustness
from robustness.features import FeatureSpace, draw_rows
from robustness.models import Model, Predictor
from robustness.study import StudyData
from robustness.study.profile import FeatureProfile
from robustness.study.reading import read_column, read_features, with_true_task

LOGGED = "logged score"


@dataclass(frozen=True)
class Request:
    settings: MonitorRobustness
    columns: Sequence[str]
    """What the user's metrics read, beyond the features."""


@dataclass(frozen=True)
class Reading:
    study: StudyData
    positions: np.ndarray
    """Where each of the study's test rows stands in the sample."""
    favourable_class: Any
    sample_size: int
    steps: Coded | None
    """Of the calendar, for each of the study's test rows."""


def read_study(inputs: Sources, request: Request) -> Reading:
    data, model, settings = inputs.open(), inputs.model, request.settings
    assert model is not None
    names, index = model.feature_names or (), ColumnIndex(data.roles.names)
    fields = {n: data.roles.fields[found[0]] for n in names if (found := index.positions(n))}
    groups = [groups.rows.codes for groups in data.groups]
    size = pool_size(len(names), settings.sample_size)
    baseline_rows, baseline_weights = _pool(data.baseline, [], names, fields, size)
    rows, weights = _pool(data.sample, groups, names, fields, size, _declined(data))
    positions = [_in_table(data.baseline, baseline_rows), _in_table(data.sample, rows)]
    space, profile, training, test = _features(data, model, settings, fields, positions)
    # Told from the values, since a count with one null is typed as a double. XGBoost and LightGBM
    # split right at a whole number, so a fraction of noise would pass for instability.
    profile.is_integer |= ~(np.floor(training) < training).any(axis=0)
    if baseline_weights is not None:
        # Repeated by their weights, the rows give weighted backgrounds, bins and scales.
        drawn = draw_rows(training, len(training), 0, "weights", baseline_weights)
        training, baseline_rows = training[drawn], baseline_rows[drawn]

    model = with_true_task(model, space, training, data.target.classes)
    classes = match_classes(model, space, test, rows, data)
    explained = explained_class(model, data.target, classes, settings.target_class)
    outcomes, baseline_labels = data.sample.outcomes, data.baseline.outcomes.label
    decisions = as_model_classes(outcomes.decision, rows, classes)
    columns = _columns(data, rows, model, decisions)
    for name in set(request.columns) - columns.keys():
        columns[name] = read_column(data.sample.side.table, name).iloc[positions[1]]
    study = StudyData(
        Predictor(
            model, space, explained, data.target.probability_cut if model.task == "binary" else None
        ),
        profile,
        training,
        test,
        settings.random_seed,
        None if baseline_labels is None else baseline_labels.codes[baseline_rows],
        as_model_classes(outcomes.label, rows, classes),
        columns,
        weights,
    )
    has_no_cut = model.task == "binary" and data.target.probability_cut is None
    if has_no_cut and decisions is not None and np.any(1 - decisions == study.decisions):
        cut = implied_threshold(study.outputs, decisions, study.predictor.target)
        study = replace(study, predictor=Predictor(model, space, explained, cut))
    favourable = None
    if classes and data.target.favourable is not None:
        favourable = model.classes[classes[data.target.favourable]]
    # More draws would only repeat the heavy rows, and narrow the intervals for nothing.
    most = settings.sample_size if weights is None else ceil(data.sample.design.whole.size())
    steps = select(data.periods.steps, rows) if data.periods else None
    return Reading(study, positions[1], favourable, min(settings.sample_size, most), steps)


def _declined(data: Dataset) -> np.ndarray | None:
    decision, favourable = data.sample.outcomes.decision, data.target.favourable
    if decision is None or favourable is None:
        return None
    return (decision.codes != favourable) & (decision.codes < len(data.target.classes))


def _pool(
    scored: Scored,
    groups: list[np.ndarray],
    names: Sequence[str],
    fields: dict[str, Field],
    size: int,
    declined: np.ndarray | None = None,
) -> Pool:
    table, outcomes = scored.side.table, scored.outcomes
    table.require(names, "the model")
    coded = [column.codes for column in (outcomes.label, outcomes.decision) if column is not None]
    scores = [column for column in (outcomes.risk, outcomes.predicted) if column is not None]
    features = (
        read_column(table, name, fields[name].is_numerical if name in fields else None)
        for name in names
    )
    return draw_pool(scored.side, size, [*coded, *scores, *groups], features, declined)


def _in_table(scored: Scored, rows: np.ndarray) -> np.ndarray:
    kept = scored.side.kept
    return rows if kept is None else np.flatnonzero(kept)[rows]


def _features(
    data: Dataset,
    model: Model,
    settings: MonitorRobustness,
    fields: dict[str, Field],
    positions: list[np.ndarray],
) -> tuple[FeatureSpace, FeatureProfile, np.ndarray, np.ndarray]:
    protected = [name for name, field in fields.items() if field.protected_class]
    lists = {"immutable_features": settings.immutable_features + protected}
    return read_features(
        model,
        [data.baseline.side.table, data.sample.side.table],
        settings.model_copy(update=lists),
        {
            name: [value for entry in field.special_values for value in entry.values]
            for name, field in fields.items()
        },
        categorical=[name for name, field in fields.items() if not field.is_numerical],
        numerical=[name for name, field in fields.items() if field.is_numerical],
        rows=positions,
    )


def _columns(
    data: Dataset, rows: np.ndarray, model: Model, decisions: np.ndarray | None
) -> dict[str, pd.Series]:
    """The protected groups, and the most exact record that there is of the model's answers."""
    columns = {
        column.name: _categories(column.rows.codes[rows], column.labels) for column in data.groups
    }
    outcomes = data.sample.outcomes
    scores = outcomes.predicted if outcomes.probability is None else outcomes.probability
    if data.target.scale and data.target.scale.kind != "probability":
        scores = outcomes.risk if model.classes else outcomes.score
    if scores is not None:
        columns[LOGGED] = pd.Series(scores[rows], dtype=float)
    elif decisions is not None:
        columns[LOGGED] = _categories(decisions, model.classes)
    else:
        columns[LOGGED] = pd.Series(np.full(len(rows), np.nan))
    return columns


def _categories(codes: np.ndarray, labels: tuple[Any, ...]) -> pd.Series:
    known = np.where(codes < len(labels), codes.astype(np.int16), -1)
    return pd.Series(pd.Categorical.from_codes(known, list(labels)))
