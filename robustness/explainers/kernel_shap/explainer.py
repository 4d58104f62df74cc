"""KernelSHAP, with the values of `shap.KernelExplainer(...).shap_values(row, l1_reg=False)`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Annotated, Any, Generic, Literal

import numpy as np
from pydantic import Field

from riskmon_core.errors import InputError
from riskmon_core.progress import advance
from robustness.components.registry import EXPLAINERS
from robustness.explainers.background import (
    MAX_BACKGROUND_ROWS,
    BackgroundParams,
    draw_background,
)
from robustness.explainers.base import Attributions, Explainer, SetUp
from robustness.explainers.guard import adds_up
from robustness.explainers.kernel_shap.additive_sums import AdditiveSums
from robustness.explainers.kernel_shap.blend_sums import checked_blend
from robustness.explainers.kernel_shap.coalitions import Coalitions, sample, sample_size
from robustness.explainers.kernel_shap.mixed_rows import MixedRows, checked_last_step
from robustness.explainers.kernel_shap.self_check import Evaluator, Plan, Row, Work, reproduces

MAX_MIXED_ROWS = 25_000_000
MAX_MASK_CELLS = 25_000_000
KEPT_WORK_BYTES = 288 << 20
KEPT_PLANS = 32
KEPT_PLAN_BYTES = 256 << 20


@dataclass(frozen=True, eq=False)
class _Kept(Generic[Plan, Row, Work]):
    rows: np.ndarray
    evaluator: Evaluator[Plan, Row, Work]
    work: list[Work]
    """The work of the first rows, as far as memory allows."""


@EXPLAINERS.register_module("KernelSHAP")
class KernelSHAP(Explainer):
    class Params(BackgroundParams):
        n_samples: Annotated[int, Field(ge=2, le=1_000_000)] | Literal["auto"] | None = "auto"
        """Coalitions. `auto` is 2048 and twice the features that differ from the background."""

    _is_refuted = False

    def summarise(self, training: np.ndarray, labels: np.ndarray | None, whole: bool) -> np.ndarray:
        if whole and len(training) > MAX_BACKGROUND_ROWS:
            raise InputError(
                f"KernelSHAP takes at most {MAX_BACKGROUND_ROWS:,} background rows, and this "
                f"background has {len(training):,}. Pass a sample of it; 100 rows is usual."
            )
        n_rows = len(training) if whole else min(self.params.background_samples, len(training))
        features = training.shape[1]
        count = sample_size(features, self._asked)
        if count * n_rows > MAX_MIXED_ROWS or count * features > MAX_MASK_CELLS:
            raise InputError(
                f"KernelSHAP cannot take {count:,} coalitions with {n_rows:,} background rows "
                f"and {features:,} features: coalitions times rows may reach {MAX_MIXED_ROWS:,}, "
                f"and times features {MAX_MASK_CELLS:,}. Lower n_samples or background_samples."
            )
        if count < 2 * (features - 1):
            raise InputError(
                f"With n_samples {count}, KernelSHAP cannot tell {features} features apart. "
                f"Ask for at least {2 * features}, or leave n_samples out."
            )
        if whole:
            return training
        return draw_background(training, labels, self.predictor, self.params, self.seed)

    def explain(self, rows: np.ndarray) -> Attributions:
        evaluator = self._evaluator
        explained = self._explain(evaluator, rows)
        return explained if self._holds(evaluator, rows, explained.values) else self.explain(rows)

    def explain_neighbours(self, explained: Attributions, neighbours: np.ndarray) -> np.ndarray:
        evaluator, kept = self._evaluator, explained.work
        # An additive model's neighbour has no work in common with its row.
        if kept is not None and kept.evaluator is evaluator:
            values = self._explain_near(kept, neighbours)
            if self._holds(evaluator, np.concatenate(neighbours), np.concatenate(values)):
                return values
        return super().explain_neighbours(explained, neighbours)

    def _holds(self, evaluator: Evaluator, rows: np.ndarray, values: np.ndarray) -> bool:
        """A short cut that misses the model's own prediction of one row is not used again."""
        if evaluator.path == "general":
            return True
        outputs = self._background_outputs
        scale = 1.0 if self.predictor.model.classes else np.abs(outputs).max()
        if adds_up(self.predictor, rows, values, outputs.mean(), scale, evaluator.rounding):
            return True
        self._is_refuted = True
        return False

    @property
    def _background_outputs(self) -> np.ndarray:
        return self.set_up.get("outputs", lambda: self.predictor.output(self.background))

    def _explain(self, evaluator: Evaluator, rows: np.ndarray) -> Attributions:
        bases = np.full(len(rows), self._background_outputs.mean())
        if isinstance(evaluator, AdditiveSums):
            return Attributions(self._explain_together(evaluator, rows), bases)
        values = np.empty(rows.shape)
        kept: list[object] = []
        pairs = zip(evaluator.read(rows), self._varying(rows), strict=True)
        for position, (row, varying) in enumerate(pairs):
            coalitions, plan = self._plan(evaluator, varying)
            outputs, work = evaluator.evaluate(plan, row)
            values[position] = coalitions.attribute(outputs)
            if position == len(kept) and (position + 1) * work.nbytes <= KEPT_WORK_BYTES:
                kept.append(work)
            advance()
        return Attributions(values, bases, work=_Kept(rows, evaluator, kept))

    def _explain_near(self, kept: _Kept[Plan, Row, Work], neighbours: np.ndarray) -> np.ndarray:
        evaluator, values = kept.evaluator, np.empty(neighbours.shape)
        families = np.concatenate([kept.rows[:, None], neighbours], axis=1)
        read = evaluator.read(families.reshape(-1, families.shape[-1]))
        for position, (near, family) in enumerate(zip(neighbours, families, strict=True)):
            row, *others = islice(read, len(family))
            varying = self._varying(family)
            coalitions, plan = self._plan(evaluator, varying[0])
            is_kept = position < len(kept.work)
            work = kept.work[position] if is_kept else evaluator.evaluate(plan, row)[1]
            same_coalitions = (varying[1:] == varying[0]).all(axis=1)
            last = row, work
            for number, follows in _route(family[0], near, same_coalitions):
                start = last if follows else (row, work)
                outputs, reached = evaluator.evaluate_near(plan, *start, others[number])
                values[position, number] = coalitions.attribute(outputs)
                last = others[number], reached
                advance()
            if not same_coalitions.all():
                apart = self._explain(evaluator, near[~same_coalitions])
                values[position, ~same_coalitions] = apart.values
        return values

    def describe(self) -> dict[str, Any]:
        return super().describe() | {
            "path": self._evaluator.path,
            "background_size": len(self.background),
            "n_samples": self._asked or "auto",
        }

    def _explain_together(self, evaluator: AdditiveSums, rows: np.ndarray) -> np.ndarray:
        """Rows that share their coalitions go in batches."""
        values = np.empty(rows.shape)
        for start in range(0, len(rows), evaluator.read_rows):
            part = rows[start : start + evaluator.read_rows]
            read, varying = list(evaluator.read(part)), self._varying(part)
            alike: dict[bytes, list[int]] = {}
            for position, players in enumerate(varying):
                alike.setdefault(players.tobytes(), []).append(position)
            for positions in alike.values():
                coalitions, plan = self._plan(evaluator, varying[positions[0]])
                for at in range(0, len(positions), evaluator.batch_rows):
                    batch = positions[at : at + evaluator.batch_rows]
                    outputs = evaluator.evaluate_together(plan, [read[one] for one in batch])
                    values[np.add(batch, start)] = list(map(coalitions.attribute, outputs))
                    advance(len(batch))
        return values

    @property
    def cost(self) -> float:
        """Of one explanation on the path that runs, in nominal nanoseconds."""
        return self._evaluator.cost

    @property
    def _asked(self) -> int | None:
        return None if self.params.n_samples == "auto" else self.params.n_samples

    @property
    def _evaluator(self) -> Evaluator:
        choose = self._general if self._is_refuted else self._choose_evaluator
        return self.set_up.get(("evaluator", self._is_refuted), choose)

    def _choose_evaluator(self) -> Evaluator:
        """The quickest that works. A part that we cannot read only rules out its short cut."""
        predictor, background = self.predictor, self.background
        count = sample_size(background.shape[1], self._asked) + 2
        with suppress(ValueError):
            if predictor.model.additive:
                sums = AdditiveSums(predictor, background, count)
                if reproduces(sums, predictor, background):
                    return sums
        with suppress(LookupError, ValueError):
            if predictor.model.tree_members:
                from robustness.explainers.kernel_shap.tree_sums import tree_sums

                on_trees = tree_sums(predictor, background, count)
                if on_trees and reproduces(on_trees, predictor, background, on_trees.splits):
                    return on_trees
            if blend := checked_blend(predictor, background, count):
                return blend
        with suppress(ValueError):
            if after_steps := checked_last_step(predictor, background):
                return after_steps
        return self._general()

    def _general(self) -> Evaluator:
        return MixedRows("general", self.background, self.predictor.output)

    def _varying(self, rows: np.ndarray) -> np.ndarray:
        """As in shap, a feature takes no part when it is close to its value in every donor."""
        ends = self.set_up.get("ends", lambda: np.sort(self.background, axis=0)[[0, -1]])
        return ~np.isclose(rows[:, None], ends, equal_nan=True).all(axis=1)

    def _plan(
        self, evaluator: Evaluator[Plan, Row, Work], varying: np.ndarray
    ) -> tuple[Coalitions, Plan]:
        samples = self.set_up.get("samples", lambda: SetUp(KEPT_PLANS))
        most = max(2, min(KEPT_PLAN_BYTES // evaluator.plan_bytes, KEPT_PLANS))
        plans = self.set_up.get(("plans", evaluator.path), lambda: SetUp(most))

        def build() -> tuple[Coalitions, Plan]:
            players = int(varying.sum())
            drawn = samples.get(
                (self.seed, players), lambda: sample(players, self._asked, self.seed)
            )
            coalitions = Coalitions.spread(varying, *drawn)
            return coalitions, evaluator.plan(coalitions.masks)

        return plans.get((self.seed, varying.tobytes()), build)


def _route(row: np.ndarray, near: np.ndarray, chosen: np.ndarray) -> Iterator[tuple[int, bool]]:
    """The chosen neighbours from the row outwards, and whether to start each from the one before.

    That pays when they lie on a line, as those of a drift do.
    """
    with np.errstate(invalid="ignore"):  # infinity less itself
        distances = np.abs(near - row)
        order = np.nansum(distances, axis=1).argsort(kind="stable")
        order = order[chosen[order]]
        steps = np.abs(np.diff(near[order], axis=0, prepend=row[None]))
    return zip(order.tolist(), (~(steps > distances[order]).any(axis=1)).tolist(), strict=True)
