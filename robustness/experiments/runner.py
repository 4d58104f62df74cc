"""`run_experiment`: validate everything, take the run's lock, and execute."""

import errno
import os
import platform
import re
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from riskmon_core.errors import InputError, suggestion
from riskmon_core.executors import open_executor
from riskmon_core.files import check_outputs
from riskmon_core.progress import Progress, silent
from riskmon_core.settings import parse
from riskmon_core.version import VERSION
from robustness.components.plan import StudyPlan, plan_study
from robustness.components.plugins import load_plugins
from robustness.components.registry import EXPERIMENTS
from robustness.engine import Engine
from robustness.engine.strict_json import plain
from robustness.experiments.base import Run
from robustness.experiments.config import ExperimentBlock, ExperimentConfig, read_config
from robustness.experiments.inputs import ExperimentInputs, read_inputs, read_model
from robustness.models.provenance import describe_model, library_versions

_STORAGE_ERRORS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES}
_STORAGE_ERRORS |= {errno.ENOTDIR, errno.EEXIST, errno.ENAMETOOLONG}


def run_experiment(
    config: str | os.PathLike[str] | Mapping[str, Any],
    *,
    model: Any = None,
    restart: bool = False,
    scheduler: str | None = None,
    plugins: Iterable[str] = (),
    run_id: str | None = None,
    max_workers: int | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Run or resume the experiment of a YAML file or a dict; return what experiment.json holds.

    `model` is a fitted object, in place of `model.file_path`. `run_id` and `max_workers` replace
    the config's. `scheduler` is the address of a Dask scheduler.
    """
    load_plugins(plugins)
    parsed = read_config(config, {"run_id": run_id, "max_workers": max_workers})
    block = parsed.experiment
    kind = _experiment_class(block)
    params = parse(kind.Params, block.params, f"the params of {kind.name}")
    # Once before the model is read, so that a misspelt name is refused at once.
    _design(parsed, "TP")
    loaded = read_model(parsed, model)
    plan = _design(parsed, "TP" if loaded.classes else "ALL")
    inputs = read_inputs(parsed, loaded, plan)
    run = Run(
        block.run_id or _default_run_id(block.name),
        parsed,
        Engine(inputs.study, plan),
        inputs.hashes,
        inputs.is_read_plainly,
        _provenance(parsed, inputs),
        restart or not block.resume,
        progress or silent,
    )
    protected = inputs.paths + ([] if isinstance(config, Mapping) else [Path(config)])
    with (
        _sigterm_interrupts(),
        open_executor(block.max_workers, scheduler, processes=True) as executor,
        _own_folders(run, protected),
    ):
        return kind(params, run).execute(executor)


def _experiment_class(block: ExperimentBlock) -> Any:
    if block.type is None and block.name not in EXPERIMENTS:
        raise InputError(
            f"Without experiment.type, the name selects the experiment, and {block.name!r} is not "
            f"registered. {suggestion(block.name, EXPERIMENTS.names())} "
            "If the name is only a label, add `type: BaselineExperiment`."
        )
    return EXPERIMENTS.get(block.type or block.name)


def _design(config: ExperimentConfig, default_group: str) -> StudyPlan:
    block = config.experiment
    groups = block.sample_group or default_group
    return plan_study(
        config.explainer_blocks,
        config.perturbations,
        config.metrics,
        [groups] if isinstance(groups, str) else groups,
        block.sample_size,
        block.random_seed,
    )


def _default_run_id(name: str) -> str:
    label = re.sub(r"[\W_]+", "_", name)
    return f"{label}_run_{datetime.now(timezone.utc):%Y%m%d_%H%M%S}"


def _provenance(config: ExperimentConfig, inputs: ExperimentInputs) -> dict[str, Any]:
    study = inputs.study
    notes = {"dataset": {"metadata"}, "model": {"metadata"}}
    return plain(
        inputs.hashes
        | {
            "n_train_rows": len(study.training),
            "n_test_rows": len(study.test),
            **describe_model(study.predictor),
            "random_seed": study.seed,
            "versions": {"riskmon": VERSION, "python": platform.python_version()}
            | library_versions(study.predictor),
            "config": config.model_dump(mode="json", exclude=notes, exclude_none=True),
        }
    )


@contextmanager
def _own_folders(run: Run, inputs: list[Path]) -> Iterator[None]:
    """Make and lock the run's folders, having checked that no input is in the way."""
    stages = [stage.name for stage in run.engine.stages]
    folders = {folder.resolve() for folder in (run.checkpoint_folder, run.results_folder)}
    emptied = [(run.checkpoint_folder / stage).resolve() for stage in stages]
    for path in map(Path.resolve, inputs):
        if any(map(path.is_relative_to, emptied)) or any(f.is_relative_to(path) for f in folders):
            raise InputError(
                f"The run would write among the files of its input {path}. "
                "Choose another results_dir or checkpoint_dir."
            )
    try:
        with ExitStack() as locks:
            for folder in sorted(folders):
                folder.mkdir(parents=True, exist_ok=True)
                check_outputs([folder / ".lock"], inputs)
                locks.enter_context(FileLock(folder / ".lock", timeout=0))
            check_outputs([run.whole_result_path, *map(run.result_path, stages)], inputs)
            yield
    except Timeout:
        raise InputError(
            f"Another process is working on the run {run.id!r}. Wait, or choose another run_id."
        ) from None
    except OSError as error:
        if error.errno not in _STORAGE_ERRORS:
            raise
        raise InputError(
            f"Could not write {error.filename or run.checkpoint_folder}: {error.strerror}. "
            f"Finished chunks are kept. Fix that, then run again with the run_id {run.id!r}."
        ) from None


@contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier or signal.SIG_DFL)
