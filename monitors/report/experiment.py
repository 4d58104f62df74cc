"""What only an experiment's report shows: its headlines, and the values of single rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from monitors.drawing import charts
from monitors.drawing.glossary import Term, term_for
from monitors.drawing.study import Study, TitledStage
from monitors.drawing.wording import joined
from monitors.result_types.study import ExperimentResult

MOST_ROWS = 5
_QUANTILES = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class WorstStage:
    metric: Term
    worst: TitledStage


def headlines(study: Study) -> list[WorstStage]:
    """The least stable stage, for each metric whose stages can be compared."""
    found = []
    has_one_unit = len({stage.design.explainer.units for stage in study.stages}) == 1
    for metric in study.local:
        if metric.higher_is_worse is not None and (metric.is_bounded or has_one_unit):
            stages = study.measured(metric.key, "mean")
            means = np.array([stage.of(metric.key, "mean") for stage in stages])
            badness = means if metric.higher_is_worse else -means
            found.append(WorstStage(metric, stages[badness.argmax()]))
    return found


def unmeasured(study: Study) -> dict[tuple[str, str], list[str]]:
    """The titles of the metrics that could not be measured, by where and why."""
    found: dict[tuple[str, str], list[str]] = {}
    for metric in study.metrics_with("_note"):
        by_reason: dict[str, list[TitledStage]] = {}
        for stage in study.measured(metric, "note"):
            by_reason.setdefault(stage.of(metric, "note"), []).append(stage)
        for why, stages in by_reason.items():
            found.setdefault((_where(stages, study), why), []).append(term_for(metric).title)
    return found


def _where(stages: list[TitledStage], study: Study) -> str:
    if len(stages) == len(study.stages):
        return "Throughout"
    perturbations = dict.fromkeys(stage.perturbation for stage in stages)
    if len(stages) == len(perturbations) * len(study.leading):
        return f"Under {joined(perturbations)}"
    return "; ".join(f"{stage.explainer} under {stage.perturbation}" for stage in stages)


def config(result: ExperimentResult) -> dict[str, Any]:
    """Without the components, whose settings in force the stages hold."""
    given = result.provenance.config
    shown = {key: given[key] for key in ("dataset", "model", "experiment") if key in given}
    metrics = given.get("metrics", ())
    return shown | {
        "metrics": [metric["name"] for metric in metrics],
        **{metric["name"]: metric["params"] for metric in metrics},
    }


def _by_row(stage: TitledStage, metric: Term) -> tuple[np.ndarray, np.ndarray]:
    """Positions and values."""
    rows = [row for row in stage.of(metric.key, "with_ids") or () if row[metric.key] is not None]
    return np.array([row["instance_id"] for row in rows]), np.array([r[metric.key] for r in rows])


def spreads(study: Study, metric: Term) -> tuple[list[tuple[str, charts.Chart]], int]:
    """For each explainer, the distribution over rows under each perturbation, on one scale.

    Also returns how many of the charts stand side by side.
    """
    panels: list[tuple[str, Sequence[tuple[str, np.ndarray]]]] = []
    for explainer, stages in study.by_explainer.items():
        lines = [
            (stage.perturbation, np.quantile(values, _QUANTILES, method="inverted_cdf"))
            for stage in stages
            if len(values := _by_row(stage, metric)[1])
        ]
        title, step = f"{metric.title}: {explainer}", len(charts.PENS)
        panels += [(title, lines[start : start + step]) for start in range(0, len(lines), step)]
    if not panels:
        return [], 1
    every = np.concatenate([quantiles for _, lines in panels for _, quantiles in lines])
    limits, positive = (every.min(), every.max()), every[every > 0]
    is_log = not metric.is_bounded and limits[0] >= 0 and len(positive) > 0
    if is_log := is_log and limits[1] > 20 * np.median(positive):
        limits = np.quantile(positive, 0.02), limits[1]
    columns, width = (2, 3.7) if len(panels) in (1, 2, 4) else (3, 2.5)
    return [
        (title, charts.spread(lines, limits, width, is_log)) for title, lines in panels
    ], columns


def least_stable(stage: TitledStage, metric: Term) -> list[tuple[int, float]]:
    """Positions and values, worst first. For a plug-in's metric, the farthest from the median."""
    positions, values = _by_row(stage, metric)
    if not len(values) or values.min() == values.max():
        return []
    if metric.higher_is_worse is None:
        badness = np.abs(values - np.median(values))
    else:
        badness = values if metric.higher_is_worse else -values
    worst = np.lexsort((positions, -badness))[:MOST_ROWS]
    return [(int(positions[i]), float(values[i])) for i in worst if badness[i] > badness.min()]
