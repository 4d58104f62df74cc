"""The logged scores that the model file misses, by step of the calendar."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from monitors.stats.divergence import p_same_distribution
from monitors.stats.intervals import Share
from monitors.stats.tally import Coded, select, tally

if TYPE_CHECKING:
    from robustness.engine import Engine

_UNEVEN = 1e-4


@dataclass(frozen=True)
class Misses:
    rows: np.ndarray
    """By step, those that are reproduced and those that are missed. The last step is no date."""
    worst: dict[str, Any] | None
    """Where the misses keep to some steps, the metric's summary of those alone.

    Among all rows, a new model's would look like a few overrides, and a new cut's like a new model.
    """

    def within(self, steps: Sequence[int]) -> Share:
        counts = self.rows[steps].sum(axis=0)
        return Share(int(counts[1]), int(counts.sum()))


def reproduction_of(engine: "Engine") -> Any:
    return next(each for each in engine.worker.metrics if each.name == "ScoreReproduction")


def count_misses(engine: "Engine", steps: Coded) -> Misses | None:
    """None where no scores could be compared."""
    metric = reproduction_of(engine)
    _, compared, missed = metric.reproduce(engine.study)
    if not len(compared):
        return None
    rows = tally(select(steps, compared), Coded(missed.view(np.uint8), 2))
    if not rows.any(axis=0).all() or p_same_distribution(rows[rows.any(axis=1)]) > _UNEVEN:
        return Misses(rows, None)
    is_worse = rows[:, 1] > missed.mean() * rows.sum(axis=1)
    return Misses(rows, metric.reproduce(engine.study, is_worse[steps.codes]).summary)
