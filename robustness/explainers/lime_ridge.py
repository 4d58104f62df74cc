"""LIME's weighted ridge regression, for many rows on one neighbourhood."""

import numpy as np

PENALTY = 1.0
BATCH_CELLS = 1 << 20


class Neighbourhood:
    """Samples, as bins or standard scores, and the model's output for each."""

    def __init__(
        self, places: np.ndarray, is_binned: np.ndarray, outputs: np.ndarray, width: float
    ) -> None:
        self._places = np.ascontiguousarray(places.T)
        self._is_binned = is_binned
        self._centre = outputs.mean()  # taken out, so that sums of squares keep their digits
        self._outputs = outputs - self._centre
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
        distinct, kinds = np.unique(places, axis=0, return_inverse=True)
        sums = self._weighted_products(distinct)[kinds.ravel()]
        # The row is its own first sample, with weight 1.
        own = np.where(self._is_binned, 1.0, places)
        own = np.column_stack([own, outputs - self._centre, np.ones(len(own))])
        sums += own[:, :, None] * own[:, None, :]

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
        count, size = self._places.shape
        sums = np.empty((len(places), count + 2, count + 2))
        binned = self._is_binned[:, None]
        for position, place in enumerate(places[:, :, None]):
            design = np.where(binned, self._places == place, self._places)
            squared = np.square(design - np.where(binned, 1.0, place)).sum(axis=0)
            design = np.vstack([design, self._outputs, np.ones(size)])
            design *= np.exp(-0.25 * squared / self._width**2)
            sums[position] = design @ design.T
        return sums
