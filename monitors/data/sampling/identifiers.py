"""Hashes of identifiers, and the clusters that a repeating one makes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from monitors.params import Params
from monitors.stats.tally import BLOCK, Coded
from riskmon_core.cells import Cells, is_among
from riskmon_core.numbers import NO_VALUE
from riskmon_core.roles import Roles
from riskmon_core.tables import Table

LEAST_CLUSTERS = 30
"""An identifier with fewer values, such as a batch's, is not taken for an account's."""
_HASHED_ROWS = 1 << 20


def hash_column(table: Table, name: str) -> np.ndarray:
    """One hash a row, and 0 for an empty cell."""
    batches = [_hashes(cells) for (cells,) in table.batches([name], _HASHED_ROWS)]
    return np.concatenate([(hashes | np.uint64(1)) * filled for hashes, filled in batches])


def combined(hashes: np.ndarray, more: np.ndarray) -> np.ndarray:
    """In blocks, as hashing makes several copies."""
    found = hashes + more
    for start in range(0, len(found), BLOCK):
        found[start : start + BLOCK] = pd.util.hash_array(found[start : start + BLOCK])
    return found


def n_distinct(hashes: np.ndarray) -> int:
    ascending = np.sort(hashes)
    return int(np.count_nonzero(ascending[1:] != ascending[:-1])) + bool(len(hashes))


def find_cluster_column(roles: Roles, params: Params, tables: Sequence[Table]) -> str | None:
    """The declared one, else the identifier with the most values among those that repeat."""
    if params.cluster_column:
        tables[-1].require([params.cluster_column], "the parameter cluster_column")
        return params.cluster_column
    for table in reversed(tables):
        values = {}
        for field in roles.with_role("identifier"):
            if field.name in table:
                hashes = hash_column(table, field.name)
                if (
                    LEAST_CLUSTERS
                    <= (n := n_distinct(hashes[hashes > 0]))
                    < np.count_nonzero(hashes)
                ):
                    values[field.name] = n
        if values:
            return max(sorted(values), key=values.__getitem__)
    return None


def clusters_of(hashes: np.ndarray) -> Coded | None:
    """Numbered in the order of their hashes. A row without an identifier stands alone."""
    empty = hashes == 0
    hashes = hashes.copy()
    hashes[empty] = pd.util.hash_array(np.flatnonzero(empty) + 0.5)
    codes, distinct = pd.factorize(hashes, sort=True)
    return Coded(codes.astype(np.uint32), len(distinct)) if len(distinct) < len(codes) else None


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
