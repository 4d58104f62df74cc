"""The engine's study, with checkpoints around it."""

import time
from contextlib import closing, suppress
from functools import partial
from typing import Any

from riskmon_core.executors import Executor
from riskmon_core.progress import Listener, counting, deaf
from robustness.components.registry import EXPERIMENTS
from robustness.engine import StageKey
from robustness.experiments.base import Experiment, Run
from robustness.experiments.checkpoints import Checkpoints

SECONDS_BETWEEN_MANIFESTS = 1.0

StageGroup = list[tuple[StageKey, dict[str, Any]]]
"""The same rows in several stages, which share the rows' own explanations."""


@EXPERIMENTS.register_module("BaselineExperiment", "DissertationExperiment")
class BaselineExperiment(Experiment):
    def __init__(self, params: Any, run: Run) -> None:
        super().__init__(params, run)
        self.checkpoints = {
            stage: Checkpoints(
                run.checkpoint_folder / stage.name,
                self._settings(stage),
                run.engine.samples[stage.group],
                run.config.experiment.chunk_size,
                run.restart,
            )
            for stage in run.engine.stages
        }

    def _settings(self, stage: StageKey) -> dict[str, Any]:
        """Whatever can change a stage's numbers, and nothing else."""
        config, plan = self.run.config, self.run.engine.plan
        dataset = config.dataset.model_dump(
            mode="json", exclude={"train_file_path", "test_file_path", "metadata"}
        )
        return self.run.hashes | {
            "dataset": {k: sorted(v) if isinstance(v, list) else v for k, v in dataset.items()},
            "model": config.model.model_dump(include={"target_class"})
            | {key: value for key, value in config.model.scoring.items() if value is not None}
            | {"decision_threshold": config.model.decision_threshold},
            "explainer": plan.explainers[stage.explainer].settings,
            "perturbation": plan.perturbations[stage.perturbation].settings,
            "metrics": {metric.name: metric.settings for metric in plan.metrics},
            "experiment": config.experiment.model_dump(include={"sample_size", "random_seed"})
            | {"type": self.name, "sample_group": stage.group}
            | {"params": self.params.model_dump(mode="json")},
        }

    def execute(self, executor: Executor) -> dict[str, Any]:
        try:
            for checkpoints in self.checkpoints.values():
                checkpoints.begin()
            result = super().execute(executor)
        except KeyboardInterrupt:
            self._stop("interrupted", status="pending")
            raise
        except Exception as error:
            # The type alone, since a library's message may quote a row.
            self._stop("failed", status="failed", error_message=type(error).__name__)
            raise
        for stage, checkpoints in self.checkpoints.items():
            checkpoints.set_status("completed", result_path=str(self.run.result_path(stage.name)))
        return result

    def _stop(self, run_status: str, **running_chunks: str) -> None:
        for checkpoints in self.checkpoints.values():
            for chunk in checkpoints.with_status("running"):
                chunk.update(running_chunks)
            # On a full disk this fails too, and must not hide the first error.
            with suppress(OSError):
                checkpoints.set_status(run_status)

    def results(self, executor: Executor) -> dict[str, dict[str, Any]]:
        self._discard_what_a_fix_changes(executor)
        listener = self._work_through(self._jobs(), executor)
        measured = {stage: kept.columns() for stage, kept in self.checkpoints.items()}
        return self.run.engine.summarise(measured, listener)

    def _discard_what_a_fix_changes(self, executor: Executor) -> None:
        """A stage keeps chunks of an earlier revision only if the first comes out bit for bit."""
        stages = [(stage, kept) for stage, kept in self.checkpoints.items() if kept.older]
        if not stages:
            return
        alike = set()
        # A fix to the reading may reach a few rows only, which one chunk would not show.
        if self.run.is_read_plainly():
            engine, firsts = self.run.engine, [kept.older[0] for _, kept in stages]
            work = [
                engine.chunk([stage], chunk["start_row"], chunk["end_row"])
                for (stage, _), chunk in zip(stages, firsts, strict=True)
            ]
            with closing(engine.measure(work, executor, deaf)) as finished:
                alike = {
                    at for at, [columns] in finished if stages[at][1].holds(firsts[at], columns)
                }
        for at, (_, kept) in enumerate(stages):
            if at not in alike:
                kept.discard_older()

    def _jobs(self) -> list[StageGroup]:
        jobs: dict[tuple[Any, ...], StageGroup] = {}
        for stage, checkpoints in self.checkpoints.items():
            for chunk in checkpoints.with_status("pending"):
                key = (stage.group, stage.explainer, chunk["start_row"], chunk["end_row"])
                jobs.setdefault(key, []).append((stage, chunk))
        return list(jobs.values())

    def _work_through(self, jobs: list[StageGroup], executor: Executor) -> Listener:
        """Returns the count of progress, to which the summary adds its steps."""
        run = self.run
        spans = [(job[0][1]["start_row"], job[0][1]["end_row"]) for job in jobs]
        work = [
            run.engine.chunk([stage for stage, _ in job], *span)
            for job, span in zip(jobs, spans, strict=True)
        ]
        total = run.engine.steps()
        done = max(total - run.engine.steps(work), 0)
        listener = counting(partial(run.progress, run.id), total, done)

        # Executors start jobs in order, so each finished job frees a worker for the next.
        waiting = iter(jobs)
        for _ in range(executor.workers):
            self._start(next(waiting, []))
        saved_at = self._save_manifests()
        with closing(run.engine.measure(work, executor, listener)) as finished:
            for position, outcomes in finished:
                for (stage, chunk), columns in zip(jobs[position], outcomes, strict=True):
                    self._start([(stage, chunk)])
                    self.checkpoints[stage].finish(chunk, columns)
                self._start(next(waiting, []))
                if time.monotonic() - saved_at > SECONDS_BETWEEN_MANIFESTS:
                    saved_at = self._save_manifests()
        return listener

    def _start(self, job: StageGroup) -> None:
        for stage, chunk in job:
            if chunk["status"] == "pending":
                self.checkpoints[stage].start(chunk)

    def _save_manifests(self) -> float:
        for checkpoints in self.checkpoints.values():
            checkpoints.save_chunk_manifest()
        return time.monotonic()
