"""The monitor's robustness test, and the audits of the explanations."""

import os
from functools import partial
from pathlib import Path

from monitors.counting.overview import Overview
from monitors.explanations.audits import audit
from monitors.explanations.layout import lay_out
from monitors.explanations.planning import plan, standard_audits
from monitors.explanations.reading import Request, read_study
from monitors.findings.evidence import Section
from monitors.inputs.dataset import Inputs
from monitors.progress import Progress
from riskmon_core.executors import Executor
from riskmon_core.files import file_sha256
from robustness.components.plugins import load_plugins
from robustness.engine import Engine
from robustness.models import load_model
from robustness.models.provenance import describe_model, library_versions


def assess_explanations(
    model: object, inputs: Inputs, overview: Overview, executor: Executor, progress: Progress
) -> Section:
    """`model` is a path or a fitted object."""
    settings = inputs.params.robustness
    assert settings is not False
    load_plugins()
    loaded = load_model(model, missing_category=settings.missing_category)
    loaded = loaded.named_after([field.name for field in overview.roles.with_role("predictor")])
    columns = plan(loaded, settings, {}).columns_to_read
    [(_, reading)] = executor.run(read_study, inputs, [Request(loaded, settings, columns)])

    study = reading.study
    engine = Engine(study, plan(loaded, settings, standard_audits(settings, overview, reading)))
    results = engine.run(executor, partial(progress, "Explanations"))
    about = describe_model(study.predictor) | {
        "sha256": file_sha256(Path(model)) if isinstance(model, str | os.PathLike) else None,
        "random_seed": study.seed,
        "baseline_rows_used": len(study.training),
        "sample_rows_used": len(study.test),
    }
    provenance = {"model": about, "versions": library_versions(study.predictor)}
    entries = lay_out(engine, results, reading.positions) | {"provenance": provenance}
    return Section(entries, audit(engine, results, overview))
