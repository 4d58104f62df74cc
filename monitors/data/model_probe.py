"""Which columns the model responds to, found by changing one at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset
from monitors.data.model.loading import predictor_and_rows
from monitors.stats.classification import implied_cut
from riskmon_core.names import fold

FIRST_ROWS, MOST_ROWS = 32, 2_000
"""A column counts as ignored once so many rows have failed to respond."""
MOST_ROWS_FOR_A_CLASS = 5_000
MOST_OTHER_VALUES = 5
_FEATURES_A_BATCH = 64
Predict = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ClassEffect:
    """What changes when a protected class alone is given another value."""

    name: str
    n_rows: int
    n_scores_changed: int
    n_decisions_changed: int | None
    """None for a regression."""


@dataclass(frozen=True)
class Probe:
    ignored: frozenset[str] = frozenset()
    effects: tuple[ClassEffect, ...] = ()


def probe_model(data: Dataset) -> Probe:
    if data.model is None:
        return Probe()
    positions = {fold(name): i for i, name in enumerate(data.model.feature_names or ())}
    rows = [scored.draw.rows[:MOST_ROWS_FOR_A_CLASS] for scored in data.sides]
    in_table = [
        some if scored.side.kept is None else np.flatnonzero(scored.side.kept)[some]
        for some, scored in zip(rows, data.sides, strict=True)
    ]
    tables = [scored.side.table for scored in data.sides]
    predictor, (baseline, sample) = predictor_and_rows(
        data.model, data.roles, tables, in_table, data.target.classes
    )
    predict, outputs = predictor.outputs, predictor.outputs(sample)
    idle = list(positions.values())
    for n_rows in (FIRST_ROWS, MOST_ROWS):
        idle = _without_effect(predict, sample[:n_rows], outputs[:n_rows], baseline, idle)
    if len(sample) < MOST_ROWS // 10:
        idle = []
    decide = _decision_rule(data, outputs, rows[1])
    return Probe(
        frozenset(
            field.name
            for field in data.roles.fields
            if field.role == "predictor" and positions.get(fold(field.name)) in (None, *idle)
        ),
        tuple(
            _class_effect(field.name, positions[fold(field.name)], predict, sample, outputs, decide)
            for field in data.roles.protected
            if fold(field.name) in positions
        ),
    )


def _differ(outputs: np.ndarray, others: np.ndarray) -> np.ndarray:
    return ~np.isclose(outputs, others, rtol=1e-9, atol=0).all(axis=-1)


def _without_effect(
    predict: Predict,
    rows: np.ndarray,
    outputs: np.ndarray,
    baseline: np.ndarray,
    columns: list[int],
) -> list[int]:
    """Those of `columns` in which the baseline's values change no output."""
    donors, idle = np.resize(baseline[::-1], rows.shape), list[int]()
    step = max(_FEATURES_A_BATCH * FIRST_ROWS // len(rows), 1)
    for start in range(0, len(columns), step):
        batch = columns[start : start + step]
        altered = np.repeat(rows[None], len(batch), axis=0)
        altered[np.arange(len(batch)), :, batch] = donors[:, batch].T
        answers = predict(altered.reshape(-1, rows.shape[1])).reshape(len(batch), *outputs.shape)
        idle += [
            column
            for column, moved in zip(batch, _differ(answers, outputs), strict=True)
            if not moved.any()
        ]
    return idle


def _decision_rule(data: Dataset, outputs: np.ndarray, rows: np.ndarray) -> Predict | None:
    """For two classes, the cut on the model's own output that gives the logged rate."""
    decision = data.sample.outcomes.decision
    if decision is None:
        return None
    if outputs.shape[1] > 2:
        return lambda answers: answers.argmax(axis=1)
    known = decision.codes[rows] < 2
    output, is_second = outputs[known, -1], decision.codes[rows][known] == 1
    rises = not known.any() or (is_second - is_second.mean()) @ output >= 0
    cut = implied_cut(output, is_second == rises)
    return lambda answers: answers[:, -1] > (0.5 if cut is None else cut)


def _class_effect(
    name: str,
    column: int,
    predict: Predict,
    rows: np.ndarray,
    outputs: np.ndarray,
    decide: Predict | None,
) -> ClassEffect:
    values = np.unique(rows[:, column])
    if len(values) > MOST_OTHER_VALUES:
        values = np.unique(
            np.sort(rows[:, column])[
                np.linspace(0.05 * len(rows), 0.95 * len(rows), MOST_OTHER_VALUES).astype(int)
            ]
        )
    scores, decisions = np.zeros((2, len(rows)), bool)
    for value in values:
        altered = rows.copy()
        altered[:, column] = value
        answers = predict(altered)
        scores |= _differ(answers, outputs)
        if decide:
            decisions |= decide(answers) != decide(outputs)
    return ClassEffect(name, len(rows), int(scores.sum()), int(decisions.sum()) if decide else None)
