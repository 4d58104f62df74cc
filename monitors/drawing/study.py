"""A study of explanations, which a monitor's result and an experiment's both hold."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from monitors.drawing.glossary import GLOBAL_METRICS, LOCAL_METRICS, TERMS, Term, term_for
from monitors.drawing.privacy import LEAST_ROWS
from monitors.result_types.study import (
    Design,
    ExperimentResult,
    ExplainerSettings,
    FeatureDrift,
    GroupChange,
    Metrics,
    PerturbationSettings,
)

MOST_FEATURES = 20
_BOOKKEEPING = ("LocalMetricFilter", "PerturbationLog", "rows_with_a_flip", "score_change")


@dataclass(frozen=True)
class TitledStage:
    label: str
    """What the result calls the explainer."""
    method: str
    explainer: str
    """The method with its sample group, when the study has several."""
    perturbation: str
    design: Design
    metrics: dict[str, Any]

    def of(self, metric: str, statistic: str) -> Any:
        return self.metrics.get(f"{metric}_{statistic}")

    def interval(self, metric: Term) -> list[float | None]:
        """Of the mean. A t interval can reach past what the metric can be, and is cut there."""
        least, most = metric.bounds
        ends = (self.of(metric.key, end) for end in ("mean_low", "mean_high"))
        return [None if end is None else min(max(end, least), most) for end in ends]

    @property
    def groups(self) -> list[GroupChange]:
        measured = self.of("GroupInstability", "groups")
        return [group for group in measured if group.n_instances >= LEAST_ROWS]


@dataclass(frozen=True)
class Importance:
    explainer: str
    units: str
    values: dict[str, float]
    drift: Sequence[FeatureDrift]

    @property
    def largest(self) -> float:
        return max(self.values.values())

    def leading_drift(self, most: int) -> list[FeatureDrift]:
        """By importance, but always with the features whose drift moved the score most."""
        by_importance = sorted(self.drift, key=lambda drift: -drift.sample_importance)
        by_effect = sorted(self.drift, key=lambda drift: -abs(drift.score_effect))
        names = dict.fromkeys(drift.feature for drift in by_effect[: most // 4] + by_importance)
        shown = set(list(names)[:most])
        return [drift for drift in by_importance if drift.feature in shown]


@dataclass(frozen=True)
class Study:
    stages: list[TitledStage]
    importances: list[Importance]

    @property
    def by_explainer(self) -> dict[str, list[TitledStage]]:
        grouped: dict[str, list[TitledStage]] = {}
        for stage in self.stages:
            grouped.setdefault(stage.explainer, []).append(stage)
        return grouped

    @property
    def titles(self) -> dict[str, str]:
        """Of the explainers, by their labels in the result."""
        return {stage.label: stage.method for stage in self.stages}

    @property
    def components(self) -> dict[str, ExplainerSettings | PerturbationSettings]:
        explainers = {stage.method: stage.design.explainer for stage in self.stages}
        return {
            **explainers,
            **{stage.perturbation: stage.design.perturbation for stage in self.stages},
        }

    @property
    def leading(self) -> list[TitledStage]:
        """One stage of each explainer, for what no perturbation changes."""
        return [stages[0] for stages in self.by_explainer.values()]

    @property
    def local(self) -> list[Term]:
        """The metrics that compare a row with its neighbours, and that some stage has."""
        ordered = [term.key for term in LOCAL_METRICS] + self.metrics_with("_noise_floor")
        return [term_for(key) for key in dict.fromkeys(ordered) if self.measured(key, "mean")]

    @property
    def overall(self) -> list[Term]:
        return [term for term in GLOBAL_METRICS if self.measured(term.key, "baseline")]

    @property
    def foreign(self) -> list[tuple[str, TitledStage, float]]:
        """The numbers of plug-in metrics that no other table shows."""
        shown = (*TERMS, *_BOOKKEEPING, *self.metrics_with("_noise_floor"))
        return [
            (key, stage, value)
            for stage in self.stages
            for key, value in stage.metrics.items()
            if isinstance(value, int | float) and not key.startswith(shown)
        ]

    def measured(self, metric: str, statistic: str) -> list[TitledStage]:
        return [stage for stage in self.stages if stage.of(metric, statistic) is not None]

    def values(self, metric: str, *statistics: str) -> list[float | None]:
        return [stage.of(metric, statistic) for stage in self.stages for statistic in statistics]

    def metrics_with(self, ending: str) -> list[str]:
        keys = (key for stage in self.stages for key in stage.metrics if key.endswith(ending))
        return list(dict.fromkeys(key.removesuffix(ending) for key in keys))


def of_experiment(result: ExperimentResult) -> Study:
    stages = titled_stages(
        [(stage.explainer_label, stage, stage.metrics) for stage in result.stages.values()]
    )
    importances = {
        stage.explainer: Importance(
            stage.explainer,
            stored.explainer.units,
            stored.feature_importance,
            stored.metrics.AttributionDrift_features,
        )
        for stage, stored in zip(stages, result.stages.values(), strict=True)
    }
    return Study(stages, list(importances.values()))


def titled_stages(stored: Sequence[tuple[str, Design, Metrics]]) -> list[TitledStage]:
    """From each stage's explainer label, design and metrics."""
    designs = [design for _, design, _ in stored]
    has_groups = len({design.sample_group for design in designs}) > 1
    explainers = _titles(design.explainer for design in designs)
    perturbations = _titles(design.perturbation for design in designs)
    return [
        TitledStage(
            label,
            method,
            f"{method}, {design.sample_group} rows" if has_groups else method,
            perturbation,
            design,
            dict(metrics),
        )
        for (label, design, metrics), method, perturbation in zip(
            stored, explainers, perturbations, strict=True
        )
    ]


def _titles(components: Iterable[ExplainerSettings | PerturbationSettings]) -> list[str]:
    """Their names, numbered where one name comes with several settings."""
    variants: dict[str, list[ExplainerSettings | PerturbationSettings]] = {}
    numbered = []
    for component in components:
        known = variants.setdefault(component.name, [])
        if component not in known:
            known.append(component)
        numbered.append((component.name, known.index(component) + 1))
    return [f"{name} {number}" if len(variants[name]) > 1 else name for name, number in numbered]
