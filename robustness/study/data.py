"""The model and data under study, encoded once."""

from dataclasses import dataclass, field
from functools import cached_property
from math import ceil

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from robustness.features import draw_rows
from robustness.models import Predictor
from robustness.models.labels import UNLABELLED
from robustness.study.occlusion import occlusion_effects
from robustness.study.profile import FeatureProfile

DONORS, IMPORTANCE_ROWS = 16, 64


@dataclass(frozen=True)
class Sample:
    """Rows to explain. Those after `n_chosen` are there for the metrics that asked for them."""

    group: str
    ids: np.ndarray
    n_chosen: int

    @property
    def extras(self) -> str:
        """What the rows after `n_chosen` are."""
        return "declined" if self.group == "ALL" else "other_class"


@dataclass(frozen=True)
class StudyData:
    predictor: Predictor
    profile: FeatureProfile
    training: np.ndarray
    test: np.ndarray
    seed: int
    training_labels: np.ndarray | None = None
    """Codes, which only stratify a background."""
    test_labels: np.ndarray | None = None
    """Indices into the model's classes, or UNLABELLED."""
    columns: dict[str, pd.Series] = field(default_factory=dict)
    """Other columns of the test data that metrics asked for."""
    test_weights: np.ndarray | None = None

    @cached_property
    def _answers(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self.predictor.assess(self.test)

    @property
    def outputs(self) -> np.ndarray:
        return self._answers[0]

    @property
    def decisions(self) -> np.ndarray | None:
        return self._answers[1]

    def training_rows(self, size: int, purpose: str) -> np.ndarray:
        return self.training[draw_rows(self.training, size, self.seed, purpose)]

    @cached_property
    def donors(self) -> np.ndarray:
        """Training rows that lend their values when a feature is knocked out."""
        return self.training_rows(DONORS, "donors")

    @cached_property
    def importance(self) -> np.ndarray:
        """How much each feature moves the output, whichever explainer is under study."""
        rows = self.training_rows(IMPORTANCE_ROWS, "importance")
        return np.abs(occlusion_effects(self.predictor, rows, self.donors)).mean(axis=0)

    def draw_sample(
        self, group: str, size: int, both_classes: bool, declined: np.ndarray | None = None
    ) -> Sample:
        """`declined` marks test rows of which a sample of ALL gets half its size, however rare."""
        if group == "ALL":
            chosen = draw_rows(self.test, size, self.seed, "sample", self.test_weights)
            if declined is None:
                return Sample(group, chosen, len(chosen))
            wanted, unused = ceil(size / 2) - int(declined[chosen].sum()), declined.copy()
            unused[chosen] = False
            others = self._draw_from(unused, max(wanted, 0), "declined")
            return Sample(group, np.concatenate([chosen, others]), len(chosen))
        if self.decisions is None or self.test_labels is None:
            raise InputError(
                f"sample_group {group} needs a classifier and labelled rows. Use ALL instead."
            )
        target = self.predictor.target
        predicted, labelled = self.decisions == target, self.test_labels != UNLABELLED
        correct = predicted == (self.test_labels == target)
        cells = {
            "TP": labelled & correct & predicted,
            "TN": labelled & correct & ~predicted,
            "FP": labelled & ~correct & predicted,
            "FN": labelled & ~correct & ~predicted,
        }
        if not cells[group].any():
            counts = ", ".join(f"{name} {cell.sum()}" for name, cell in cells.items())
            raise InputError(
                f"sample_group {group} has no rows ({counts}). "
                "Choose another group or ALL, or check the decision threshold."
            )
        chosen = self._draw_from(cells[group], size, "sample")
        if not both_classes:
            return Sample(group, chosen, len(chosen))
        others = self._draw_from(predicted != group.endswith("P"), len(chosen), "other class")
        return Sample(group, np.concatenate([chosen, others]), len(chosen))

    def _draw_from(self, eligible: np.ndarray, size: int, purpose: str) -> np.ndarray:
        positions = np.flatnonzero(eligible)
        weights = None if self.test_weights is None else self.test_weights[positions]
        return positions[draw_rows(self.test[positions], size, self.seed, purpose, weights)]
