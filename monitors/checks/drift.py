"""ModelOp's Kolmogorov-Smirnov tests. They raise no finding: stability covers the same columns."""

from collections.abc import Sequence
from typing import Any

from monitors.checks.layout import entry, extremes, over_time, rounded
from monitors.counting.columns import ColumnSummary
from monitors.counting.overview import Overview
from monitors.findings.evidence import Section

NAME = "Kolmogorov-Smirnov"
FAMILIES = (
    ("predictor", "data_drift", "Data Drift", f"DataDrift_{{}}{NAME}PValue"),
    ("score", "concept_drift", "Concept Drift", f"ConceptDrift_{{}}{NAME}PValueValue"),
)


def drift(overview: Overview, columns: Sequence[ColumnSummary]) -> Section:
    entries: dict[str, Any] = {}
    for role, category, title, flat_key in FAMILIES:
        tested = [own for own in columns if own.field.role == role and own.ks_p_value is not None]
        if not tested:
            continue
        values = {column.field.name: rounded(column.ks_p_value) for column in tested}
        test_id = f"{category}_kolmogorov_smirnov_p_value"
        entries |= extremes(flat_key, values)
        entries[category] = [
            entry(NAME, category, "kolmogorov_smirnov", values, metric="p_value", test_id=test_id)
        ]
        if series := {own.field.name: own.daily_ks for own in tested if own.daily_ks is not None}:
            entries[f"{category}_over_time"] = over_time(
                f"{title} Over Time - {NAME}", overview.days, series
            )
    return Section(entries)
