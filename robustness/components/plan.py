"""A study's components, looked up and validated before any data is read."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from riskmon_core.errors import InputError
from riskmon_core.settings import parse
from robustness.components.registry import EXPLAINERS, METRICS, PERTURBATIONS, Registry
from robustness.components.settings import ExplainerBlock, MetricBlock, PerturbationBlock

MAX_STAGES = 200


@dataclass(frozen=True)
class Choice:
    """A registered class with its validated parameters."""

    component: Any
    params: Any
    options: Mapping[str, int] = field(default_factory=dict)
    """The seed, and a perturbation's count of neighbours."""

    @property
    def name(self) -> str:
        return self.component.name

    @property
    def settings(self) -> dict[str, Any]:
        params = self.params.model_dump(mode="json", by_alias=True, exclude={"random_seed"})
        return {"name": self.name, **self.options, "params": params}


@dataclass(frozen=True)
class StudyPlan:
    """Each explainer and perturbation is keyed by its part of a stage's name."""

    explainers: Mapping[str, Choice]
    perturbations: Mapping[str, Choice]
    metrics: Sequence[Choice]
    groups: Sequence[str]
    sample_size: int

    @property
    def columns_to_read(self) -> list[str]:
        wanted = (metric.component.columns_to_read(metric.params) for metric in self.metrics)
        return list(dict.fromkeys(name for names in wanted for name in names))


def plan_study(
    explainers: Sequence[ExplainerBlock],
    perturbations: Sequence[PerturbationBlock],
    metrics: Sequence[MetricBlock],
    groups: Sequence[str],
    sample_size: int,
    seed: int,
) -> StudyPlan:
    n_stages = len(explainers) * len(perturbations) * len(set(groups))
    if n_stages > MAX_STAGES:
        raise InputError(
            f"The explainers, perturbations and groups make {n_stages} stages, and the limit is "
            f"{MAX_STAGES}. Split the study."
        )
    chosen_metrics = [_choose(METRICS, block.name, block.params) for block in metrics]
    for name, count in Counter(choice.name for choice in chosen_metrics).items():
        if count > 1:
            raise InputError(f"The metric {name} is listed {count} times. Keep one.")
    return StudyPlan(
        _labelled([_choose_explainer(block, seed) for block in explainers]),
        _labelled([_choose_perturbation(block, seed) for block in perturbations]),
        chosen_metrics,
        list(dict.fromkeys(groups)),
        sample_size,
    )


def _choose(registry: Registry, name: str, params: Mapping[str, Any], **options: int) -> Choice:
    component = registry.get(name)
    return Choice(component, parse(component.Params, params, f"the params of {name}"), options)


def _choose_explainer(block: ExplainerBlock, seed: int) -> Choice:
    params = dict(block.params)
    given_seed = params.pop("random_seed", None)
    if given_seed is not None and (type(given_seed) is not int or not 0 <= given_seed < 2**32):
        raise InputError(f"random_seed of {block.method} must be a whole number from 0 to 2^32-1.")
    return _choose(
        EXPLAINERS, block.method, params, random_seed=seed if given_seed is None else given_seed
    )


def _choose_perturbation(block: PerturbationBlock, seed: int) -> Choice:
    return _choose(
        PERTURBATIONS,
        block.name,
        block.params,
        n_perturbations=block.n_perturbations,
        random_seed=seed if block.random_seed is None else block.random_seed,
    )


def _labelled(choices: Sequence[Choice]) -> dict[str, Choice]:
    """Entries that share a name are told apart by their settings, so their order is free."""
    names = [re.sub(r"\W+", "_", choice.name).lower() for choice in choices]
    labelled = {}
    for label, choice in zip(names, choices, strict=True):
        if names.count(label) > 1:
            settings = json.dumps(choice.settings, sort_keys=True).encode()
            label += "_" + hashlib.sha256(settings).hexdigest()[:6]
        if label in labelled:
            raise InputError(f"{choice.name} is listed twice with the same settings. Keep one.")
        labelled[label] = choice
    return labelled
