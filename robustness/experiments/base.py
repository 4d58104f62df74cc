"""What every experiment does: run the engine's stages, and store their results."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from riskmon_core.executors import Executor
from riskmon_core.files import write_atomically
from riskmon_core.progress import Progress
from riskmon_core.settings import Settings
from robustness.engine import Engine
from robustness.engine.strict_json import plain, to_json
from robustness.experiments.config import ExperimentConfig

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Run:
    id: str
    config: ExperimentConfig
    engine: Engine
    hashes: dict[str, str | None]
    is_read_plainly: Callable[[], bool]
    provenance: dict[str, Any]
    restart: bool
    progress: Progress
    """Its stage is the run's id."""

    @property
    def checkpoint_folder(self) -> Path:
        return self.config.experiment.checkpoint_dir / self.id

    @property
    def results_folder(self) -> Path:
        return self.config.experiment.results_dir / self.id

    @property
    def whole_result_path(self) -> Path:
        return self.results_folder / "experiment.json"

    def result_path(self, stage: str) -> Path:
        return self.results_folder / f"{stage}_result.json"


class Experiment:
    """Subclasses override `results`. This one keeps no checkpoints."""

    name: ClassVar[str]

    class Params(Settings):
        pass

    def __init__(self, params: Any, run: Run) -> None:
        self.params = params
        self.run = run

    def results(self, executor: Executor) -> dict[str, dict[str, Any]]:
        """Each stage's result, by the stage's name."""
        return self.run.engine.run(executor, partial(self.run.progress, self.run.id))

    def execute(self, executor: Executor) -> dict[str, Any]:
        run = self.run
        heading = {
            "format_version": FORMAT_VERSION,
            "experiment_name": run.config.experiment.name,
            "experiment_type": self.name,
            "run_id": run.id,
            "provenance": run.provenance,
        }
        stages = self.results(executor)
        for name in stages:
            stages[name] = plain(stages[name])
            write_atomically(run.result_path(name), to_json(heading | stages[name], indent=1))
        files = {"experiment": str(run.whole_result_path)}
        files |= {name: str(run.result_path(name)) for name in stages}
        whole = heading | {"files": files, "stages": stages}
        write_atomically(run.whole_result_path, to_json(whole))
        return whole
