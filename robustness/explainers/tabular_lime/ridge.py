"""LIME's weighted ridge regression, for many rows on one neighbourhood."""

import numpy as np

from riskmon_core.progress import advance

PENALTY = 1.0
BATCH_CELLS = 1 << 20


class Neighbourhood:
    """Samples, as bins or standard scores, and the model's output for each."""

    def __init__(
        self, places: np.ndarray, is_binned: np.ndarray, outputs: np.ndarray, width: float
    ) -> None:
        self._is_binned = is_binned
        self._centre = outputs.mean()  # taken out, so that sums of squares keep their digits
        bins = places[:, is_binned].T
        self._bins = bins.astype(np.min_scalar_type(-2 - int(bins.max(initial=0))), order="C")
        # The columns of the plan that are the same for every row.
        self._fixed = np.vstack(
            [places[:, ~is_binned].T, outputs - self._centre, np.ones(len(places))]
        )
        self._order = np.argsort(np.argsort(np.append(~is_binned, [True, True]), kind="stable"))
        self._width = width

    def fit(self, places: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each row's coefficients, intercept and R²."""
        step = max(1, BATCH_CELLS // (places.shape[1] + 2) ** 2)
        parts = [
            self._solve(places[start : start + step], outputs[start : start + step])
            for start in range(0, max(1, len(places)), step)
        ]
        return tuple(np.concatenate(part) for part in zip(*parts, strict=True))

    def _solve(self, places: np.ndarray, outputs: np.ndarray) -> tuple[np.ndarray, ...]:
        count = places.shape[1]
        # Rows in the same bins share the sums over the samples.
        numbers: dict[bytes, int] = {}
        kinds = [numbers.setdefault(place.tobytes(), len(numbers)) for place in places]
        distinct = np.frombuffer(b"".join(numbers)).reshape(-1, count)
        sums = self._weighted_products(distinct)[kinds]
        advance(len(places) - len(distinct))
        # The row is its own first sample, with weight 1.
        row_terms = np.where(self._is_binned, 1.0, places)
        row_terms = np.column_stack([row_terms, outputs - self._centre, np.ones(len(row_terms))])
        sums += row_terms[:, :, None] * row_terms[:, None, :]

        means = sums[:, -1, :-1] / sums[:, -1, -1:]
        centred = sums[:, :-1, :-1] - means[:, :, None] * sums[:, -1:, :-1]
        cross, variation = centred[:, -1, :-1], centred[:, -1, -1]
        system = centred[:, :-1, :-1] + PENALTY * np.eye(count)
        slopes = np.linalg.solve(system, cross[:, :, None])[:, :, 0]
        intercepts = self._centre + means[:, -1] - (slopes * means[:, :-1]).sum(axis=1)
        explained = (slopes * (cross + PENALTY * slopes)).sum(axis=1)
        is_flat = variation <= 1e-24 * self._centre**2 * sums[:, -1, -1]
        fit = np.divide(explained, variation, out=np.ones(len(slopes)), where=~is_flat)
        return slopes, intercepts, fit

    def _weighted_products(self, places: np.ndarray) -> np.ndarray:
        """For each row, the weighted sums of products of (features, output, 1) over the samples."""
        binned, size = self._bins.shape
        plan = np.empty((len(self._order), size))
        sums = np.empty((len(places), len(plan), len(plan)))
        bins = places[:, self._is_binned, None].clip(max=np.iinfo(self._bins.dtype).max)
        pairs = zip(bins.astype(self._bins.dtype), places[:, ~self._is_binned, None], strict=True)
        for position, (own_bins, own_scores) in enumerate(pairs):
            same = self._bins == own_bins
            squared = binned - same.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(binned))
            squared = squared + np.square(self._fixed[:-2] - own_scores).sum(axis=0)
            root_weight = np.exp(squared * (-0.25 / self._width**2))
            plan[:binned], plan[binned:] = same, self._fixed
            plan *= root_weight
            np.matmul(plan, plan.T, out=sums[position])
            advance()
        return sums[:, self._order[:, None], self._order]
