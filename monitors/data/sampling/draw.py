"""A bounded draw of rows, for the tests that need many columns at once.

Rows are drawn by a hash of their predictors, so their order in the table does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from monitors.data.sampling.design import SamplingDesign
from monitors.data.sampling.identifiers import combined, n_distinct
from monitors.data.side import BATCH_ROWS, Side, levels_of
from monitors.stats.sampling import Sampling
from riskmon_core.roles import Field, Roles

MOST_DRAWN, LEAST_DRAWN = 20_000, 2_000
MOST_CELLS = 4_000_000
_ALL_BUT_DISTINCT = 0.999


@dataclass(frozen=True)
class Draw:
    rows: np.ndarray
    halves: np.ndarray
    """Splits them at random, keeping each cluster and all copies of a row on one side."""
    weights: np.ndarray
    sampling: Sampling


def content_hashes(side: Side, roles: Roles, hashes: np.ndarray, *, is_exact: bool) -> np.ndarray:
    """`hashes` with as many predictors as it takes to tell the rows apart: all, or nearly all."""
    share_apart = 1 if is_exact else _ALL_BUT_DISTINCT
    for field in most_telling_first(roles):
        hashes = combined(hashes, as_bits(field, [side], is_exact)[0])
        if n_distinct(hashes) >= share_apart * len(hashes):
            break
    return hashes


def draw_rows(side: Side, design: SamplingDesign, roles: Roles) -> Draw:
    size = int(np.clip(MOST_CELLS // max(len(roles.predictors), 1), LEAST_DRAWN, MOST_DRAWN))
    hashes = content_hashes(side, roles, np.zeros(side.size.rows, np.uint64), is_exact=False)
    # Even steps through the hashes give copies of one row their due share. A fixed shuffle then
    # makes the first rows of the draw a smaller draw.
    size = min(size, len(hashes))
    rows = np.argsort(hashes)[np.argsort(pd.util.hash_array(np.arange(size))) * len(hashes) // size]
    keys = design.clusters.codes if design.clusters else hashes
    weights = np.ones(len(rows)) if design.weights is None else design.weights[rows]
    sampling = replace(
        design.whole,
        counts=np.array([len(rows), weights.sum(), weights @ weights]),
        cluster_size=1 + (design.whole.cluster_size - 1) * len(rows) / design.n_rows,
    )
    return Draw(rows, keys[rows] % 2 == 0, weights, sampling)


def most_telling_first(roles: Roles) -> list[Field]:
    return sorted(roles.predictors, key=lambda f: (not f.is_numerical, f.type != "double", f.name))


def as_bits(field: Field, sides: Sequence[Side], is_exact: bool) -> list[np.ndarray]:
    """For each side. Equal values have equal bits."""
    if field.is_numerical:
        return [_number_bits(side, field.name, is_exact) for side in sides]
    found = levels_of(field, sides)
    ranks = np.argsort(np.argsort(found[0].labels.to_numpy(zero_copy_only=False)))
    return [np.append(ranks, len(ranks)).astype(np.uint32)[levels.codes] for levels in found]


def _number_bits(side: Side, name: str, is_exact: bool) -> np.ndarray:
    if not side.is_streamed(name):
        return _bits_of(side.numbers(name).values, is_exact)
    batches = side.number_batches([name], BATCH_ROWS)
    return np.concatenate([_bits_of(values, is_exact) for _, (values,) in batches])


def _bits_of(values: np.ndarray, is_exact: bool) -> np.ndarray:
    if is_exact:
        return np.where(np.isnan(values), np.nan, values + 0.0).astype(float).view(np.uint64)
    # As float32, so that the last digits that a file keeps do not change the draw.
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    single[values == 0], single[np.isnan(values)] = 0, np.inf
    return single.view(np.uint32)
