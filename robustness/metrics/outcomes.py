"""What a perturbation did to the rows and to the model's answers. Every stage reports it."""

from typing import Any

import numpy as np

from robustness.metrics.base import Columns, Neighbours, Rows


def measure(rows: Rows, neighbours: Neighbours) -> Columns:
    changed, kept = neighbours.changed, neighbours.kept
    gaps = np.where(changed, np.abs(neighbours.outputs - rows.outputs[:, None]), 0)
    return {
        "n_unchanged": (~changed).sum(axis=1),
        "n_flipped": (changed & ~kept).sum(axis=1),
        "n_kept": kept.sum(axis=1),
        "score_change": gaps.mean(axis=1),
    }


def summarise(columns: Columns, has_classes: bool) -> dict[str, Any]:
    unchanged, flipped, kept = (
        int(columns[key].sum()) for key in ("n_unchanged", "n_flipped", "n_kept")
    )
    total = unchanged + flipped + kept
    summary: dict[str, Any] = {
        "LocalMetricFilter_total_n": total,
        "LocalMetricFilter_prediction_preserving_n": kept,
        "LocalMetricFilter_prediction_changed_n": flipped,
        "LocalMetricFilter_unchanged_n": unchanged,
        "prediction_flip_rate": flipped / total if has_classes else None,
        "rows_with_a_flip_n": int((columns["n_flipped"] > 0).sum()),
        "score_change_mean": float(columns["score_change"].mean()),
    }
    if not has_classes:
        summary["prediction_flip_rate_note"] = "A regression has no decision to flip."
    return summary
