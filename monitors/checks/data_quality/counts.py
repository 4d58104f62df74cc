"""Missing and unreadable values, and repeated identifiers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from monitors.data.bins.binned import DataQualityCounts
from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset
from monitors.stats.intervals import Share
from riskmon_core.cells import Cells, is_among
from riskmon_core.numbers import NO_VALUE, parse_numbers
from riskmon_core.roles import Field

_HASHED_ROWS = 1 << 20


@dataclass(frozen=True)
class ColumnQuality:
    field: Field
    missing: np.ndarray
    """The share of missing values on each side."""
    quality: DataQualityCounts


def count_column_quality(data: Dataset, column: Column) -> ColumnQuality:
    missing = column.weights[column.bins.missing_cell] / column.weights.sum(axis=0)
    return ColumnQuality(column.field, missing, column.bins.quality)


def count_untested_unparsed(data: Dataset) -> dict[str, int]:
    """Words in the numerical predictors that only a model reads."""
    tables = data.baseline.side.table, data.sample.side.table
    return {
        field.name: sum(
            parse_numbers(own.column(field.name)).n_unparsed for own in tables if field.name in own
        )
        for field in data.roles.with_role("predictor")
        if data.has_model and field.is_numerical and not field.drift_candidate
    }


def count_repeats(data: Dataset) -> tuple[list[str], Share] | None:
    """The sample's rows whose identifiers, taken together, repeat those of another row."""
    side = data.sample.side
    names = [field.name for field in data.roles.with_role("identifier") if field.name in side.table]
    if not names:
        return None
    keys, known = np.zeros(side.table.n_rows, np.uint64), np.ones(side.table.n_rows, bool)
    for name in names:
        start = 0
        for (cells,) in side.table.batches([name], _HASHED_ROWS):
            rows, (hashes, filled) = slice(start, start + len(cells)), _hashes(cells)
            keys[rows] = pd.util.hash_array(keys[rows]) ^ hashes
            known[rows] &= filled
            start = rows.stop
    keys = side.keep(keys)[side.keep(known)]
    keys.sort()
    return names, Share(int((keys[1:] == keys[:-1]).sum()), len(keys))


def _hashes(cells: Cells) -> tuple[np.ndarray, np.ndarray]:
    values = cells.values if isinstance(cells.values, pd.Series) else cells.values.to_pandas()
    if values.dtype.kind in "iuf":
        # A batch with a missing value comes as floats, so both must hash as the integer.
        filled = values.notna().to_numpy()
        numbers = values.fillna(0).to_numpy()
        whole = values.dtype.kind != "f" or bool(
            (np.abs(numbers) < 2**63).all() and (numbers % 1 == 0).all()
        )
        return pd.util.hash_array(numbers.astype(np.int64 if whole else np.float64)), filled
    codes, text = cells.distinct()
    text = text.fill_null("")
    labels = text.to_numpy(zero_copy_only=False)
    hashes = pd.util.hash_array(labels, categorize=False)
    return np.append(hashes, np.uint64(0))[codes], np.append(~is_among(text, NO_VALUE), False)[
        codes
    ]
