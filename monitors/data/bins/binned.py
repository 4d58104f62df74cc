"""A column of both sides, cut into the cells from which its two bucket tables are built."""

from dataclasses import dataclass

import numpy as np

from monitors.data.buckets import Buckets
from monitors.stats.tally import Coded
from riskmon_core.levels import label_of
from riskmon_core.roles import Field


@dataclass(frozen=True)
class DataQualityCounts:
    """Counts of rows, without weights."""

    n_novel: int
    """In the sample: outside the baseline's range, or of a level that it lacks."""
    n_compared: tuple[int, int]
    """The ordinary values of each side."""
    n_met_once: int = 0
    """The baseline's levels with one row. Their share is the expected share of new ones."""
    respelt: tuple[str, int] | None = None
    """A level of the baseline, and the sample's rows that spell it in a new way."""
    new_word_code: tuple[str, int] | None = None
    """A word code that the baseline lacks, and the sample's rows that have any such code."""
    n_unparsed: int = 0
    n_infinite: int = 0
    """These two are of both sides."""


@dataclass(frozen=True)
class Ordinal:
    """The values themselves, for a column that has an order."""

    baseline: np.ndarray
    sample: np.ndarray
    """Both ascending, without missing values."""
    sample_by_row: np.ndarray


@dataclass(frozen=True)
class Binned:
    cells: tuple[Coded, Coded]
    coarse: Buckets
    """ModelOp's buckets. In both tables, the first holds the missing values."""
    fine: Buckets
    missing_cell: int
    quality: DataQualityCounts
    n_pooled: int = 0
    """The levels that the fine table pools."""
    is_mostly_unique: bool = False
    """Most cells that hold anything hold a level too rare to name."""
    ordinal: Ordinal | None = None


def special_labels(field: Field) -> list[str]:
    """ModelOp follows each value with a space."""
    return [
        "".join(f"{label_of(value)} " for value in entry.values) for entry in field.special_values
    ]
