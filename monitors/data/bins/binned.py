"""A column of both sides, cut into cells. Every bucket that a test uses is a set of cells."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from monitors.data.buckets import Buckets
from monitors.stats.tally import Coded
from riskmon_core.levels import label_of
from riskmon_core.roles import Field


@dataclass(frozen=True)
class CellKinds:
    """Each array says which of the cells are of that kind."""

    missing: np.ndarray
    ordinary: np.ndarray
    """Neither missing nor special."""
    novel: np.ndarray
    """Outside the baseline's range, or of a level that it lacks."""
    met_once: np.ndarray
    """Levels of one row, or one cluster, of the baseline. New ones are expected as often."""
    infinite: np.ndarray
    respelt: np.ndarray
    """New levels that are a known one in another case or form."""
    respelt_example: str = ""
    new_words: tuple[tuple[int, str], ...] = ()
    """The cell and name of each word for a number that the baseline lacks, commonest first."""


@dataclass(frozen=True)
class Ordinal:
    """The values themselves, for a column that has an order."""

    baseline: np.ndarray
    sample: np.ndarray
    """Both ascending, without missing values."""
    sample_by_row: Callable[[], np.ndarray]


@dataclass(frozen=True)
class Binned:
    cells: tuple[Coded, Coded]
    coarse: Buckets
    """ModelOp's buckets. In both tables, the first holds the missing values."""
    fine: Buckets
    kinds: CellKinds
    single_values: Buckets
    """Levels, special values, and numbers that are far commoner on one side than on the other."""
    tails: Buckets | None = None
    """Below the baseline's 1st percentile, and above its 99th."""
    other_values: Buckets | None = None
    """Of a column that is mostly one number, the quantiles of the rest."""
    n_values_searched: int = 0
    """Those among which the numbers of `single_values` were picked."""
    unparsed: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(3))
    is_mostly_unique: bool = False
    """Most cells that hold anything hold a level too rare to name."""
    n_pooled: int = 0
    """The levels that the fine table pools."""
    ordinal: Ordinal | None = None
    fine_by_segment: dict[str, Buckets] = dataclasses.field(default_factory=dict)
    """For the segments that `fine` would show too little of."""


def special_labels(field: Field) -> list[str]:
    """ModelOp follows each value with a space."""
    return [
        "".join(f"{label_of(value)} " for value in entry.values) for entry in field.special_values
    ]
