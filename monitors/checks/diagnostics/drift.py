"""The Kolmogorov-Smirnov test of each column that has an order."""

from monitors.data.bins.column import Column
from monitors.data.dataset import Dataset
from monitors.stats.ks import ks_p_value
from riskmon_core.roles import Field


def measure_drift(data: Dataset, column: Column) -> tuple[Field, float] | None:
    if (ordinal := column.bins.ordinal) is None:
        return None
    return column.field, ks_p_value(ordinal.baseline, ordinal.sample)
