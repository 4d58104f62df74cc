"""The work on a chunk of rows: explain them, perturb them, explain again, and measure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskmon_core.progress import worth
from robustness.explainers.checked_calls import explain_neighbours, explain_rows
from robustness.metrics import Metric, Neighbours, Rows, outcomes
from robustness.metrics.base import Columns
from robustness.models import Predictor
from robustness.perturbations import Perturbation
from robustness.study.occlusion import ROWS_PER_BATCH, assess

# A column's key is "<owner>/<name>"; the owner is a metric's name, or one of these.
ROWS, OUTCOMES, LOG = "rows", "outcomes", "log"


@dataclass(frozen=True)
class Chunk:
    """Rows to measure under one explainer and some of the perturbations."""

    explainer: str
    perturbations: tuple[str, ...]
    ids: np.ndarray
    features: np.ndarray
    outputs: np.ndarray
    decisions: np.ndarray


@dataclass(frozen=True)
class ChunkWorker:
    """All that a worker needs, sent to it once."""

    predictor: Predictor
    explainers: Mapping[str, Any]
    reseeded: Mapping[str, Any]
    """Those that sample, under another seed."""
    perturbations: Mapping[str, Perturbation]
    metrics: Sequence[Metric]

    def measure(self, chunk: Chunk) -> list[Columns]:
        """One set of columns for each of the chunk's perturbations."""
        starts = range(0, len(chunk.ids), ROWS_PER_BATCH)
        with worth(self.steps(chunk)):
            batches = [self._batch(chunk, slice(start, start + ROWS_PER_BATCH)) for start in starts]
        return [joined(parts) for parts in zip(*batches, strict=True)]

    def steps(self, chunk: Chunk) -> int:
        """The explanations in a chunk, by which its progress is counted."""
        neighbours = sum(self.perturbations[label].n_neighbours for label in chunk.perturbations)
        return len(chunk.ids) * (1 + self.explainers[chunk.explainer].is_random + neighbours)

    def _batch(self, chunk: Chunk, part: slice) -> list[Columns]:
        explainer, features = self.explainers[chunk.explainer], chunk.features[part]
        again = None
        if explainer.is_random:  # first, so that its working memory is free before the next
            again = explain_rows(self.reseeded[chunk.explainer], features).values
        explained = explain_rows(explainer, features)
        rows = Rows(
            chunk.ids[part],
            features,
            chunk.outputs[part],
            chunk.decisions[part],
            np.ascontiguousarray(explained.values, float),
            np.ascontiguousarray(explained.values if again is None else again, float),
            explained.local_fit,
            explainer.describe()["units"],
        )
        shared = _owned(ROWS, {"attributions": rows.attributions})
        for metric in self.metrics:
            shared |= _owned(metric.name, metric.measure_rows(rows))
        return [
            shared | self._perturbed(self.perturbations[label], explainer, explained, rows)
            for label in chunk.perturbations
        ]

    def _perturbed(
        self, perturbation: Perturbation, explainer: Any, explained: Any, rows: Rows
    ) -> Columns:
        features = perturbation.neighbours(rows.features, rows.attributions)
        original = rows.features[:, None]
        n_moved = ((features != original) & ~np.isnan(original)).sum(axis=-1)
        outputs, decisions = assess(self.predictor, features)
        neighbours = Neighbours(
            features,
            outputs,
            decisions,
            explain_neighbours(explainer, explained, features),
            changed=n_moved > 0,
            kept=(n_moved > 0) & (decisions == rows.decisions[:, None]),
        )
        columns = _owned(OUTCOMES, outcomes.measure(rows, neighbours))
        columns |= _owned(LOG, perturbation.log(rows.features, rows.attributions, n_moved))
        for metric in self.metrics:
            columns |= _owned(metric.name, metric.measure(rows, neighbours))
        return columns


def joined(parts: Sequence[Columns]) -> Columns:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def owned_by(owner: str, columns: Columns, n_rows: int) -> Columns:
    """The first rows of one owner's columns, under their own names."""
    return {
        key.removeprefix(f"{owner}/"): values[:n_rows]
        for key, values in columns.items()
        if key.startswith(f"{owner}/")
    }


def _owned(owner: str, columns: Columns) -> Columns:
    return {f"{owner}/{name}": values for name, values in columns.items()}
