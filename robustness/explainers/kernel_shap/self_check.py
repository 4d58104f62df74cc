"""Holding a short cut to the model's own predictions before it is used."""

from collections.abc import Iterator
from typing import Protocol, TypeVar

import numpy as np

from robustness.explainers.probes import awkward_rows
from robustness.models import Predictor
from robustness.models.trees import Splits

CHECKED_COALITIONS = 6
CHECKED_MIXED_ROWS = 5000
# XGBoost's own sums, in single precision, are no closer than this.
TOLERANCE, MAX_TOLERANCE = 1e-5, 1e-3

Plan = TypeVar("Plan")
Row = TypeVar("Row")
Work = TypeVar("Work")


class Evaluator(Protocol[Plan, Row, Work]):
    """A way to get each coalition's mean output over the background."""

    path: str
    plan_bytes: int
    rounding: float
    """The most by which the model's own rounding moves an output, where that is not negligible."""
    cost: float
    """Of one explanation, in nominal nanoseconds: a fixed estimate from sizes, never a timing."""

    def read(self, rows: np.ndarray) -> Iterator[Row]:
        """Each row in the form that `evaluate` takes."""

    def plan(self, masks: np.ndarray) -> Plan:
        """What all rows with these coalitions share."""

    def evaluate(self, plan: Plan, row: Row) -> tuple[np.ndarray, Work]:
        """The outputs, and the work, of `nbytes`, from which the row's neighbours start."""

    def evaluate_near(
        self, plan: Plan, row: Row, work: Work, neighbour: Row
    ) -> tuple[np.ndarray, Work]:
        """As `evaluate`, redoing only what differs from `row`. The work lasts one more call."""


def reproduces(
    evaluator: Evaluator[Plan, Row, Work],
    predictor: Predictor,
    background: np.ndarray,
    splits: Splits | None = None,
) -> bool:
    """Whether the model agrees on awkward rows: each of them whole, and the first few mixed."""
    random = np.random.default_rng(0)
    probes = awkward_rows(predictor, background, splits, random)
    masks = random.random((CHECKED_COALITIONS, background.shape[1])) < 0.5
    masks[-1] = True
    plan = evaluator.plan(masks)
    ours = np.array([evaluator.evaluate(plan, row)[0] for row in evaluator.read(probes)])

    mixed = probes[: max(1, CHECKED_MIXED_ROWS // (len(masks) * len(background))), None, None]
    mixed = np.where(masks[:, None], mixed, background)
    theirs = predictor.output(np.vstack([probes, mixed.reshape(-1, probes.shape[1])]))
    whole, means = (
        theirs[: len(probes)],
        theirs[len(probes) :].reshape(mixed.shape[:3]).mean(axis=2),
    )
    errors = np.append(ours[:, -1] - whole, ours[: len(means)] - means)
    scale = 1.0 if predictor.model.classes else np.abs(theirs).max()
    tolerance = min(max(TOLERANCE, evaluator.rounding), MAX_TOLERANCE)
    return bool(np.abs(errors).max() <= tolerance * scale)
