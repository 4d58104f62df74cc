"""The one engine behind the monitor's robustness test and the experiments."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskmon_core.errors import InputError
from riskmon_core.executors import Executor
from riskmon_core.progress import Listener, counting, listening
from riskmon_core.thread_limits import one_thread
from robustness.components.plan import Choice, StudyPlan
from robustness.engine.strict_json import plain
from robustness.engine.worker import LOG, OUTCOMES, ROWS, Chunk, ChunkWorker, joined, owned_by
from robustness.features.ranking import ranking
from robustness.metrics import Measurements, Metric, outcomes
from robustness.metrics.base import Columns
from robustness.study import StudyData
from robustness.study.occlusion import ROWS_PER_BATCH

MAX_NEIGHBOURS_IN_ALL = 50_000_000


@dataclass(frozen=True)
class StageKey:
    """One sample group under one explainer and one perturbation, by their keys in the plan."""

    name: str
    group: str
    explainer: str
    perturbation: str


class Engine:
    """Construction draws the rows and builds every component, so bad input shows before work."""

    def __init__(self, study: StudyData, plan: StudyPlan) -> None:
        self.study, self.plan = study, plan
        self.has_classes = study.predictor.model.task != "regression"
        metrics = [
            choice.component(choice.params, study)
            for choice in plan.metrics
            if self.has_classes or not choice.component.needs_classes
        ]
        masks = {
            metric.name: metric.declined(study.decisions)
            for metric in metrics
            if study.decisions is not None
        }
        declined = {name: mask for name, mask in masks.items() if mask is not None}
        self._sees_extras = {
            "declined": set(declined),
            "other_class": {metric.name for metric in metrics if metric.is_global},
        }
        self.samples = {
            group: study.draw_sample(
                group,
                plan.sample_size,
                bool(self._sees_extras["other_class"]),
                next(iter(declined.values()), None),
            )
            for group in plan.groups
        }
        self._check_size()
        explainers = {label: self._explainer(choice) for label, choice in plan.explainers.items()}
        # Built anew, since the background is one of an explainer's draws.
        reseeded = {
            label: self._explainer(choice, seed_step=1)
            for label, choice in plan.explainers.items()
            if explainers[label].is_random
        }
        perturbations = {
            label: choice.component(
                choice.params,
                study,
                choice.options["n_perturbations"],
                choice.options["random_seed"],
            )
            for label, choice in plan.perturbations.items()
        }
        self.worker = ChunkWorker(study.predictor, explainers, reseeded, perturbations, metrics)
        self.stages = [
            StageKey(
                self._stage_name(group, explainer, perturbation), group, explainer, perturbation
            )
            for group in plan.groups
            for explainer in explainers
            for perturbation in perturbations
        ]

    def _explainer(self, choice: Choice, seed_step: int = 0) -> Any:
        study, seed = self.study, choice.options["random_seed"] + seed_step
        return choice.component(
            study.predictor, study.training, choice.params, seed, study.training_labels
        )

    def _stage_name(self, group: str, explainer: str, perturbation: str) -> str:
        ending = f"_{group.lower()}" if len(self.plan.groups) > 1 else ""
        return f"{explainer}_{perturbation}{ending}"

    def _check_size(self) -> None:
        per_row = sum(c.options["n_perturbations"] for c in self.plan.perturbations.values())
        n_rows = sum(len(sample.ids) for sample in self.samples.values())
        total = n_rows * per_row * len(self.plan.explainers)
        if total > MAX_NEIGHBOURS_IN_ALL:
            raise InputError(
                f"The study asks for {total:,} explanations, and the limit is "
                f"{MAX_NEIGHBOURS_IN_ALL:,}. Lower sample_size or n_perturbations."
            )

    def chunk(self, stages: Sequence[StageKey], start: int, stop: int) -> Chunk:
        """The work on some rows of stages that share their group and explainer."""
        study, ids = self.study, self.samples[stages[0].group].ids[start:stop]
        decisions = np.zeros(len(ids), int) if study.decisions is None else study.decisions[ids]
        perturbations = tuple(stage.perturbation for stage in stages)
        return Chunk(
            stages[0].explainer, perturbations, ids, study.test[ids], study.outputs[ids], decisions
        )

    def measure(
        self, chunks: Sequence[Chunk], executor: Executor, listener: Listener
    ) -> Generator[tuple[int, list[Columns]], None, None]:
        # More threads would fight the workers for cores, and could change a sum's last bit.
        with one_thread():
            yield from executor.run(ChunkWorker.measure, self.worker, chunks, listener)

    def run(
        self, executor: Executor, progress: Callable[[int, int], None]
    ) -> dict[str, dict[str, Any]]:
        """Every stage's result, without checkpoints. `progress` gets the steps done, and all."""
        jobs = [
            (stages, start)
            for stages in self._by_explainer(self.stages)
            for start in range(0, len(self.samples[stages[0].group].ids), ROWS_PER_BATCH)
        ]
        chunks = [self.chunk(stages, start, start + ROWS_PER_BATCH) for stages, start in jobs]
        listener = counting(progress, self.steps(chunks))
        with closing(self.measure(chunks, executor, listener)) as measured:
            finished = dict(measured)
        parts: dict[StageKey, list[Columns]] = {stage: [] for stage in self.stages}
        for position, (stages, _) in enumerate(jobs):
            for stage, columns in zip(stages, finished[position], strict=True):
                parts[stage].append(columns)
        return self.summarise({stage: joined(found) for stage, found in parts.items()}, listener)

    def steps(self, chunks: Sequence[Chunk] | None = None) -> int:
        """The explanations that these chunks, or else all rows, and the summary need."""
        shared = self._by_explainer(self.stages)
        if chunks is None:
            chunks = [self.chunk(one, 0, len(self.samples[one[0].group].ids)) for one in shared]
        return sum(map(self.worker.steps, chunks)) + sum(
            metric.rows_to_explain(self.worker.explainers[stages[0].explainer])
            for stages in shared
            for metric in self.worker.metrics
        )

    def summarise(
        self, measured: Mapping[StageKey, Columns], listener: Listener
    ) -> dict[str, dict[str, Any]]:
        """Results by stage name, from the columns of all rows of every stage."""
        results = {}
        with one_thread(), listening(listener):
            for stages in self._by_explainer(self.stages):
                once = {
                    metric.name: metric.summarise_rows(
                        self._measurements(metric, stages[0], measured)
                    )
                    for metric in self.worker.metrics
                }
                for stage in stages:
                    results[stage.name] = plain(self._result(stage, measured, once))
        listener(self.steps())  # whatever was not reported, as for a table of few rows, is done
        return results

    @staticmethod
    def _by_explainer(stages: Sequence[StageKey]) -> list[list[StageKey]]:
        shared: dict[tuple[str, str], list[StageKey]] = {}
        for stage in stages:
            shared.setdefault((stage.group, stage.explainer), []).append(stage)
        return list(shared.values())

    def _measurements(
        self, metric: Metric, stage: StageKey, measured: Mapping[StageKey, Columns]
    ) -> Measurements:
        sample = self.samples[stage.group]
        sees_all = metric.name in self._sees_extras[sample.extras]
        n_rows = len(sample.ids) if sees_all else sample.n_chosen
        attributions = {
            other.explainer: owned_by(ROWS, measured[other], n_rows)["attributions"]
            for other in self.stages
            if other.group == stage.group
        }
        explained = attributions.pop(stage.explainer)
        return Measurements(
            self.study,
            self.worker.explainers[stage.explainer],
            sample.ids[:n_rows],
            explained,
            dict(sorted(attributions.items())),
            owned_by(metric.name, measured[stage], n_rows),
        )

    def _result(
        self,
        stage: StageKey,
        measured: Mapping[StageKey, Columns],
        once: Mapping[str, dict[str, Any]],
    ) -> dict[str, Any]:
        sample, columns = self.samples[stage.group], measured[stage]
        n_rows, perturbation = sample.n_chosen, self.worker.perturbations[stage.perturbation]
        built = {metric.name: metric for metric in self.worker.metrics}
        metrics: dict[str, Any] = {}
        for choice in self.plan.metrics:
            if metric := built.get(choice.name):
                metrics |= metric.summarise(self._measurements(metric, stage, measured))
                metrics |= once[metric.name]
            else:
                metrics |= choice.component.not_measured("A regression predicts no classes.")
        metrics |= outcomes.summarise(owned_by(OUTCOMES, columns, n_rows), self.has_classes)
        metrics |= perturbation.summarise(owned_by(LOG, columns, n_rows), sample.ids[:n_rows])

        importance = np.abs(owned_by(ROWS, columns, n_rows)["attributions"]).mean(axis=0)
        names = self.study.profile.names
        explainer = self.plan.explainers[stage.explainer].settings
        return {
            "stage": stage.name,
            "explainer_label": stage.explainer,
            "explainer": explainer | self.worker.explainers[stage.explainer].describe(),
            "perturbation": self.plan.perturbations[stage.perturbation].settings
            | {"params": perturbation.describe()},
            "sample_group": stage.group,
            "n_rows": n_rows,
            "n_rows_of_other_class": (len(sample.ids) - n_rows) * (sample.extras == "other_class"),
            "feature_importance": {names[j]: float(importance[j]) for j in ranking(importance)},
            "metrics": metrics,
        }
