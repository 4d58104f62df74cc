"""Running the study of the explanations."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monitors.checks.check import RunContext
from monitors.checks.robustness.misses import Misses, count_misses
from monitors.result_types.run import ModelIdentity
from riskmon_core.files import file_sha256

if TYPE_CHECKING:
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
    from monitors.checks.robustness.planning import plan, reduced, standard_audits
    from monitors.checks.robustness.reading import LOGGED, Request, read_study
    from robustness.engine import Engine
    from robustness.models.provenance import describe_model, library_versions

    columns = plan(loaded, settings, {"ScoreReproduction": {"column": LOGGED}}).columns_to_read
    [(_, reading)] = executor.run(read_study, inputs, [Request(settings, columns)])

    study = reading.study
    settings = settings.model_copy(update={"sample_size": reading.sample_size})
    audits = standard_audits(settings, overview, reading)
    settings, work = reduced(settings, study)
    engine = Engine(study, plan(loaded, settings, audits))
    context.progress("Preparing the explanations", 1, 1)
    results = engine.run(executor, partial(context.progress, "Explanations"))
    for result in results.values() if work else ():
        result["explainer"]["work"] = work
    about = describe_model(study.predictor) | {
        "sha256": file_sha256(Path(model)) if isinstance(model, str | os.PathLike) else None,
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
    )
