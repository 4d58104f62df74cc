"""KernelSHAP's general path: build the mixed rows and let the model predict them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from robustness.explainers.kernel_shap.self_check import reproduces
from robustness.features import cell_hashes
from robustness.models import Predictor

# Just under the 32 MiB above which the allocator asks for fresh pages at every batch.
BATCH_CELLS = 4_000_000
BATCH_ROWS = 1 << 18
READ_ROWS = 1024
MIN_SHARE_OF_TIES = 0.05
MAX_COLUMNS_A_FEATURE = 16


class Row(NamedTuple):
    hashes: np.ndarray
    """By feature."""
    inputs: np.ndarray


class MixedRows:
    """Each coalition's mean output over the background, for any model.

    `predict` takes the inputs that `transform` makes of encoded rows, and `sources` names the
    feature behind each input.
    """

    plan_bytes, rounding = 1, 0.0
    cost = np.inf  # nothing is known of the model

    def __init__(
        self,
        path: str,
        background: np.ndarray,
        predict: Callable[[np.ndarray], np.ndarray],
        transform: Callable[[np.ndarray], np.ndarray] = np.asarray,
        sources: np.ndarray | slice = slice(None),
    ) -> None:
        self.path = path
        self._predict, self._transform, self._sources = predict, transform, sources
        self._columns = np.ascontiguousarray(transform(background).T)
        self._hashes = cell_hashes(background)
        self._batch_rows = max(1, min(BATCH_ROWS, BATCH_CELLS // len(self._columns)))

    def read(self, rows: np.ndarray) -> Iterator[Row]:
        for start in range(0, len(rows), READ_ROWS):
            batch = rows[start : start + READ_ROWS]
            yield from map(Row, cell_hashes(batch), self._transform(batch))

    def plan(self, masks: np.ndarray) -> np.ndarray:
        return masks

    def evaluate(self, masks: np.ndarray, row: Row) -> tuple[np.ndarray, np.ndarray]:
        changes = row.hashes - self._hashes
        has_repeats = (changes == 0).mean() >= MIN_SHARE_OF_TIES
        step = max(1, (4 * BATCH_ROWS if has_repeats else self._batch_rows) // len(changes))
        parts = [
            self._distinct(part, row.inputs, changes)
            if has_repeats
            else self._all(part, row.inputs)
            for part in np.split(masks, range(step, len(masks), step))
        ]
        outputs = np.concatenate(parts).reshape(len(masks), -1).mean(axis=1)
        return outputs, outputs

    def evaluate_near(
        self, masks: np.ndarray, row: Row, work: np.ndarray, neighbour: Row
    ) -> tuple[np.ndarray, np.ndarray]:
        touched = masks[:, row.hashes != neighbour.hashes].any(axis=1)
        outputs = work.copy()
        if touched.any():
            outputs[touched] = self.evaluate(masks[touched], neighbour)[0]
        return outputs, outputs

    def _all(self, masks: np.ndarray, row: np.ndarray) -> np.ndarray:
        """Predict every mixed row. They are laid out by column, as a frame holds them."""
        choices = np.stack([self._columns, np.broadcast_to(row[:, None], self._columns.shape)], 1)
        mixed = choices[
            np.arange(len(row))[:, None], masks.T[self._sources].astype(np.intp, order="C")
        ]
        return self._predict(mixed.reshape(len(row), -1).T)

    def _distinct(self, masks: np.ndarray, row: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """Predict each distinct mixed row once. A row's hash is the sum of its cells' hashes."""
        hashes = np.einsum("cf,bf->cb", masks.astype(np.uint64), changes) + self._hashes.sum(axis=1)
        kinds, distinct = pd.factorize(hashes.ravel())
        example = np.empty(len(distinct), dtype=np.intp)
        example[kinds] = np.arange(len(kinds))
        by_input = np.ascontiguousarray(masks.T[self._sources])
        outputs = []
        for start in range(0, len(example), self._batch_rows):
            coalition, donor = np.divmod(example[start : start + self._batch_rows], len(changes))
            mixed = self._columns.take(donor, axis=1)
            np.copyto(mixed, row[:, None], where=by_input.take(coalition, axis=1))
            outputs.append(self._predict(mixed.T))
        return np.concatenate(outputs)[kinds]


def checked_last_step(predictor: Predictor, background: np.ndarray) -> MixedRows | None:
    """Where a pipeline transforms each feature apart, rows can be mixed after those steps."""
    parts = predictor.model.last_step()
    if parts is None or len(parts.sources) > MAX_COLUMNS_A_FEATURE * background.shape[1]:
        return None
    evaluator = MixedRows(
        "last_step",
        background,
        lambda inputs: predictor.run(parts.model, pd.DataFrame(inputs, copy=False))[
            :, predictor.target
        ],
        lambda rows: predictor.transform(parts.transform, rows),
        parts.sources,
    )
    return evaluator if reproduces(evaluator, predictor, background) else None
