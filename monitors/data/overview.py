"""What the client needs to know of tables that it may never hold."""

from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset
from monitors.data.outcomes import Target
from monitors.data.side import Size
from monitors.data.strata import UNKNOWN
from monitors.params import Params
from monitors.stats.tally import Coded, tally
from riskmon_core.roles import Roles


@dataclass(frozen=True)
class Overview:
    roles: Roles
    params: Params
    target: Target
    baseline: Size
    sample: Size
    baseline_has_score: bool
    groups: dict[str, tuple[str, ...]]
    days: tuple[str, ...]
    rows_by_day: np.ndarray
    labelled_by_day: np.ndarray
    """The rows that have both a label and a score."""
    left_out: list[tuple[str, str, int]]
    """The column that is missing, the tests that leave its rows out, and how many of the sample."""
    unparsed: dict[str, int]
    has_model: bool
    """Whether explanations are to be tested."""
    table_rows: tuple[int, int]
    is_file: tuple[bool, bool]


def take_overview(data: Dataset) -> Overview:
    outcomes, size = data.sample.outcomes, data.sample.side.size
    left_out = []
    if weight := data.roles.only("weight"):
        left_out.append((weight.name, "every test", size.without_weight))
    if score := data.roles.only("score"):
        if outcomes.decision:
            n_unscored = (outcomes.decision.codes == outcomes.decision.size - 1).sum()
        else:
            n_unscored = 0 if outcomes.predicted is None else np.isnan(outcomes.predicted).sum()
        left_out.append((score.name, "performance and bias", int(n_unscored)))
    if (column := data.params.probability_column) and outcomes.probability is not None:
        n_without = int(np.isnan(outcomes.probability).sum())
        left_out.append((column, "AUC, calibration and segments", n_without))
    for groups in data.groups:
        n_unknown = int((groups.rows.codes == len(groups.labels)).sum())
        left_out.append((groups.name, "the bias tests of that class", n_unknown))
    if date := data.roles.only("prediction_date"):
        n_dated = int(data.days.bounds[-1]) if data.days else 0
        left_out.append((date.name, "the graphs over time", size.rows - n_dated))
    by_verdict = np.empty((0, UNKNOWN + 1))
    if data.days:
        verdicts = Coded(data.sample.strata.codes % (UNKNOWN + 1), UNKNOWN + 1)
        by_verdict = tally(data.days.rows, verdicts)[:-1]
    tables = data.baseline.side.table, data.sample.side.table
    return Overview(
        data.roles,
        data.params,
        data.target,
        data.baseline.side.size,
        size,
        score is not None and score.name not in data.scores_not_in_baseline,
        {groups.name: groups.labels for groups in data.groups},
        data.days.labels if data.days else (),
        by_verdict.sum(axis=1),
        by_verdict[:, :UNKNOWN].sum(axis=1),
        left_out,
        dict(data.unparsed),
        data.has_model,
        (tables[0].n_rows, tables[1].n_rows),
        (bool(tables[0].files), bool(tables[1].files)),
    )
