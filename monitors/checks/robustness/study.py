"""Running the study of the explanations."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monitors.checks.check import RunContext
from monitors.checks.robustness.misses import Misses, count_misses, reproduction_of
from monitors.result_types.run import ModelIdentity
from riskmon_core.files import file_sha256
from robustness.models.mlflow_folders import delivered

if TYPE_CHECKING:
    from monitors.checks.robustness.budget import Budget
    from robustness.engine import Engine

Results = Mapping[str, dict[str, Any]]


@dataclass(frozen=True)
class Studied:
    engine: "Engine"
    results: Results
    """By stage."""
    positions: np.ndarray
    """Where each of the study's rows stands in the sample."""
    model: ModelIdentity
    versions: dict[str, str]
    misses: Misses | None
    budget: "Budget | None"
    """None where the user chose the explainers."""

    @cached_property
    def reproduction(self) -> Mapping[str, Any]:
        """Metrics that hold `ScoreReproduction`'s, which needs no explanation."""
        if self.results:
            return self.results[self.engine.stages[0].name]["metrics"]
        return reproduction_of(self.engine).reproduce(self.engine.study).summary

    @property
    def headlines(self) -> list[str]:
        """The keys of the metrics' main figures."""
        metrics = self.engine.plan.metrics
        return [f"{m.name}_{ending}" for m in metrics for ending in m.component.headlines]


def run_study(context: RunContext) -> Studied | None:
    """None without a model, in which case nothing that explains one is imported."""
    inputs, model, executor = context.sources, context.model, context.executor
    overview, settings = context.counted.overview, inputs.params.robustness
    if (loaded := inputs.model) is None or settings is False:
        return None
    context.progress("Preparing the explanations", 0, 1)
    from monitors.checks.robustness.budget import ROWS, within_budget
    from monitors.checks.robustness.planning import plan, standard_audits
    from monitors.checks.robustness.reading import LOGGED, Request, read_study
    from robustness.engine import Engine
    from robustness.models.provenance import describe_model, library_versions

    columns = plan(loaded, settings, {"ScoreReproduction": {"column": LOGGED}}).columns_to_read
    [(_, reading)] = executor.run(read_study, inputs, [Request(settings, columns)])

    study = reading.study
    audits = dict(standard_audits(settings, overview, reading))
    adds_declined = reading.favourable_class is not None
    settings, budget = within_budget(settings, study, reading.sample_size, adds_declined)
    if budget and budget.explanations and budget.rows < ROWS:
        audits["AttributionDrift"] = {"n_rows": budget.rows}
    planned = plan(loaded, settings, audits)
    if budget and budget.work == "none":
        planned = replace(planned, explainers={}, perturbations={})
    engine = Engine(study, planned)
    context.progress("Preparing the explanations", 1, 1)
    results = engine.run(executor, partial(context.progress, "Explanations"))
    for result in results.values():
        result["explainer"] |= budget.recorded if budget else {}
    about = describe_model(study.predictor) | {
        "sha256": file_sha256(delivered(Path(model)).file)
        if isinstance(model, str | os.PathLike)
        else None,
        "random_seed": study.seed,
        "baseline_rows_used": len(study.training),
        "sample_rows_used": len(study.test),
    }
    return Studied(
        engine,
        results,
        reading.positions,
        ModelIdentity.model_validate(about),
        library_versions(study.predictor),
        count_misses(engine, reading.steps) if reading.steps else None,
        budget,
    )
