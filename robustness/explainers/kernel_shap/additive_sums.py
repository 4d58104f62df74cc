"""KernelSHAP's short cut for linear models and networks.

A unit of their first layer is a sum of one term for each feature. For a mixed row it is therefore
`u[coalition] + V[coalition, donor]`: `u` adds the row's terms inside the coalition, and `V` the
donor's terms outside it. `V` is tabled once, and serves every row.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskmon_core.progress import advance
from robustness.explainers.kernel_shap.additive_means import Means, means_for
from robustness.models import Predictor
from robustness.models.additive import exactly_summable
from robustness.models.predictor import check_finite

MAX_TABLE_BYTES = 160 << 20
"""A larger `V` is made afresh, slab by slab, for each batch of rows."""
SLAB_CELLS, SLAB_STEP = 1 << 18, 24
"""A slab holds whole blocks of the kernels' coalitions."""
BATCH_CELLS = 1 << 21
BATCH_ROWS = 64
COST_A_TERM = 0.05

Terms = tuple[np.ndarray, ...]
"""A row's (features, units) in each member of the model."""


@dataclass(frozen=True, eq=False)
class _Plan:
    masks: np.ndarray
    tables: dict[tuple[int, int], Any]
    """By member and the first coalition of the slab."""


class AdditiveSums:
    path, rounding = "additive", 0.0

    def __init__(self, predictor: Predictor, background: np.ndarray, coalitions: int) -> None:
        self._predictor, self._members = predictor, predictor.model.additive
        terms = predictor.terms(background)
        # Terms near zero keep their digits in single precision.
        self._centres = [np.median(one, axis=0) for one in terms]
        terms = self._centred(terms)
        pairs = zip(self._members, terms, strict=True)
        self._means = [means_for(member, predictor.target, donors) for member, donors in pairs]
        self._donors = [np.ascontiguousarray(one.swapaxes(0, 1)) for one in terms]
        size = sum(
            coalitions * donors[0].size * means.cell_bytes
            for donors, means in zip(self._donors, self._means, strict=True)
        )
        self._is_tabled = size <= MAX_TABLE_BYTES
        self.plan_bytes = size * self._is_tabled + 8 * coalitions * background.shape[1]
        self.cost = coalitions * len(background) * sum(means.cost for means in self._means)
        self.cost += coalitions * COST_A_TERM * sum(centre.size for centre in self._centres)
        cells = sum(centre.size for centre in self._centres)
        self.read_rows = max(1, BATCH_CELLS // cells)
        self.batch_rows = max(1, min(BATCH_ROWS, BATCH_CELLS // coalitions))

    def read(self, rows: np.ndarray) -> Iterator[Terms]:
        return zip(*self._centred(self._predictor.terms(rows)), strict=True)

    def plan(self, masks: np.ndarray) -> _Plan:
        return _Plan(masks.astype(float), {})

    def evaluate(self, plan: _Plan, row: Terms) -> tuple[np.ndarray, None]:
        return self.evaluate_together(plan, [row])[0], None

    def evaluate_near(
        self, plan: _Plan, row: Terms, work: None, neighbour: Terms
    ) -> tuple[np.ndarray, None]:
        return self.evaluate(plan, neighbour)

    def evaluate_together(self, plan: _Plan, rows: list[Terms]) -> np.ndarray:
        """(rows, coalitions). A slab of `V` stays in the cache while all the rows pass it."""
        outputs = np.zeros((len(rows), len(plan.masks)))
        for number, means in enumerate(self._means):
            terms = np.stack([row[number] for row in rows], axis=1)
            bounds = np.maximum(terms.clip(min=0).sum(axis=0), -terms.clip(max=0).sum(axis=0))
            may_be_far = bounds.max() > means.reach
            by_feature = terms.reshape(len(terms), -1).T
            step = SLAB_STEP * max(1, SLAB_CELLS // self._donors[number][0].size // SLAB_STEP)
            for start in range(0, len(plan.masks), step):
                slab = slice(start, start + step)
                inside = (
                    (by_feature @ plan.masks[slab].T).reshape(*terms.shape[1:], -1).swapaxes(1, 2)
                )
                outputs[:, slab] += self._slab_means(plan, number, slab, inside, may_be_far)
                advance(0)
        check_finite(outputs)
        return outputs / len(self._means)

    def _centred(self, terms: list[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(terms, self._centres, strict=True)
        return [exactly_summable(one - centre) for one, centre in pairs]

    def _slab_means(
        self, plan: _Plan, number: int, slab: slice, inside: np.ndarray, may_be_far: bool
    ) -> np.ndarray:
        """Rows or donors that lie too far out for the quick way take the model's own formula."""
        means, key = self._means[number], (number, slab.start)
        if key in plan.tables:
            table = plan.tables[key]
        else:
            table = means.table(self._outside(plan, number, slab))
            if self._is_tabled:
                plan.tables[key] = table
        is_far = np.full(len(inside), table is None)
        if may_be_far:
            is_far |= np.abs(inside).max(axis=(1, 2)) > means.reach
        if not is_far.any():
            return means(table, inside)
        found, plain = np.empty(inside.shape[:2]), Means(means.member, means.target)
        found[is_far] = plain(self._outside(plan, number, slab), inside[is_far])
        if not is_far.all():
            found[~is_far] = means(table, inside[~is_far])
        return found

    def _outside(self, plan: _Plan, number: int, slab: slice) -> np.ndarray:
        outside = np.tensordot(1 - plan.masks[slab], self._donors[number], 1)
        outside += self._members[number].bias + self._centres[number].sum(axis=0)
        return outside
