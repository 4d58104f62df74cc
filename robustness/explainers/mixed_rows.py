"""KernelSHAP's general path: build the mixed rows and let the model predict them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from robustness.explainers.coalitions import Coalitions
from robustness.features import cell_hashes
from robustness.models import Predictor

BATCH_CELLS = 1 << 20
SEARCH_ROWS = 1 << 20
MIN_SHARE_OF_TIES = 0.05


class MixedRows:
    """Each coalition's mean output over the background, for any model."""

    path = "general"
    plan_bytes = 1

    def __init__(self, predictor: Predictor, background: np.ndarray) -> None:
        self._predictor = predictor
        self._columns = np.ascontiguousarray(background.T)
        self._hashes = cell_hashes(background)
        self._batch_rows = max(1, BATCH_CELLS // background.shape[1])

    def read(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        return iter(rows)

    def plan(self, coalitions: Coalitions) -> np.ndarray:
        return coalitions.masks

    def evaluate(self, masks: np.ndarray, row: np.ndarray) -> tuple[np.ndarray, Any]:
        outputs = self._means(masks, row)
        return outputs, outputs

    def evaluate_near(
        self, masks: np.ndarray, row: np.ndarray, work: np.ndarray, neighbour: np.ndarray
    ) -> np.ndarray:
        touched = masks[:, cell_hashes(row) != cell_hashes(neighbour)].any(axis=1)
        outputs = work.copy()
        if touched.any():
            outputs[touched] = self._means(masks[touched], neighbour)
        return outputs

    def _means(self, masks: np.ndarray, row: np.ndarray) -> np.ndarray:
        changes = cell_hashes(row) - self._hashes
        if (changes == 0).mean() < MIN_SHARE_OF_TIES:
            step = max(1, self._batch_rows // len(changes))
            parts = [self._all(masks[at : at + step], row) for at in range(0, len(masks), step)]
        else:
            step = max(1, SEARCH_ROWS // len(changes))
            parts = [
                self._distinct(masks[at : at + step], row, changes)
                for at in range(0, len(masks), step)
            ]
        return np.concatenate(parts).reshape(len(masks), -1).mean(axis=1)

    def _all(self, masks: np.ndarray, row: np.ndarray) -> np.ndarray:
        """Predict every mixed row. They are laid out by column, as a frame holds them."""
        choices = np.stack([self._columns, np.broadcast_to(row[:, None], self._columns.shape)], 1)
        mixed = choices[np.arange(len(row))[:, None], masks.T.astype(np.intp)]
        return self._predictor.output(mixed.reshape(len(row), -1).T)

    def _distinct(self, masks: np.ndarray, row: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Predict each distinct mixed row once. A row's hash is the sum of its cells' hashes."""
        hashes = np.einsum("cf,bf->cb", masks.astype(np.uint64), changes) + self._hashes.sum(axis=1)
        kinds, distinct = pd.factorize(hashes.ravel())
        example = np.empty(len(distinct), dtype=np.intp)
        example[kinds] = np.arange(len(kinds))
        by_feature = np.ascontiguousarray(masks.T)
        outputs = []
        for start in range(0, len(example), self._batch_rows):
            coalition, donor = np.divmod(example[start : start + self._batch_rows], len(changes))
            mixed = self._columns.take(donor, axis=1)
            np.copyto(mixed, row[:, None], where=by_feature.take(coalition, axis=1))
            outputs.append(self._predictor.output(mixed.T))
        return np.concatenate(outputs)[kinds]
