"""ModelOp's bias tests: each group's rates, and Aequitas's disparities between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from monitors.checks.layout import entry, extremes, over_time, rounded
from monitors.counting.groups import GroupCounts
from monitors.counting.overview import Overview
from monitors.findings.evidence import Section
from monitors.stats.classification import four_cells
from monitors.stats.intervals import ratio_of
from riskmon_core.levels import find_level

RATES = ("tpr", "tnr", "for", "fdr", "fpr", "fnr", "npv", "precision", "ppr", "pprev", "prev")
COMPARED = ("ppr", "pprev", "precision", "fdr", "for", "fpr", "fnr", "tpr", "tnr", "npv")
DISPARITIES = tuple(f"{rate}_disparity" for rate in COMPARED)
MOST_GROUPS_FOR_EVERY_GRAPH = 6
"""Graphs against every reference grow with the square of the groups."""


def bias(overview: Overview, counted: Sequence[GroupCounts]) -> Section:
    positive = overview.target.positive
    classes = [counts for counts in counted if counts.first_met]
    if positive is None or not classes:
        return Section()
    has_labels = any(counts.weights[:, :2].any() for counts in classes)
    tests, flat, graphs = [], dict[str, Any](), dict[str, Any]()
    for counts in classes:
        (name,), present = counts.classes, sorted(counts.first_met)
        groups = [counts.groups[group][0] for group in present]
        declared = overview.params.reference_groups.get(name)
        found = None if declared is None else find_level(declared, groups)
        references = (
            [present.index(group) for group in counts.first_met] if found is None else [found]
        )

        rates = group_rates(counts.weights[present], positive, has_labels)
        compared = disparities(rates, references)
        tests += _tests(name, groups, groups[references[0]], compared[0], rates)
        for reference, table in zip(references, compared, strict=True):
            for group, (ppr, pprev, *_) in zip(groups, table, strict=True):
                key = f"ref_{groups[reference]}_{name}_{group}"
                flat |= {
                    f"{key}_statistical_parity": rounded(ppr),
                    f"{key}_impact_parity": rounded(pprev),
                }
        if counts.daily_weights is not None:
            daily = group_rates(counts.daily_weights[:, present], positive, has_labels)
            shown = references if len(groups) <= MOST_GROUPS_FOR_EVERY_GRAPH else references[:1]
            graphs |= _graphs(name, groups, shown, daily, overview.days)
    parities = {key: value for key, value in flat.items() if key.endswith("_statistical_parity")}
    return Section(
        {**graphs, "bias": tests, **flat, **extremes("Bias_{}PPRDisparityValue", parities)}
    )


def group_rates(weights: np.ndarray, positive: int, has_labels: bool) -> np.ndarray:
    """From `weights[..., group, label, decision]`, with `RATES` along the last axis."""
    tp, fn, fp, tn = four_cells(weights, positive)
    # The predicted rates need no label, so they are given before any has come.
    decided = weights[..., :2, :].sum(axis=-2) if has_labels else weights.sum(axis=-2)
    selected = decided[..., positive]
    fractions = {
        "tpr": (tp, tp + fn),
        "tnr": (tn, tn + fp),
        "for": (fn, fn + tn),
        "fdr": (fp, tp + fp),
        "fpr": (fp, fp + tn),
        "fnr": (fn, fn + tp),
        "npv": (tn, tn + fn),
        "precision": (tp, tp + fp),
        "ppr": (selected, selected.sum(axis=-1, keepdims=True)),
        "pprev": (selected, decided.sum(axis=-1)),
        "prev": (tp + fn, tp + fn + fp + tn),
    }
    return np.stack([ratio_of(*fractions[rate]) for rate in RATES], axis=-1)


def disparities(rates: np.ndarray, references: Sequence[int]) -> np.ndarray:
    """`rates[..., group, rate]` against each reference in turn, which becomes the first axis."""
    from aequitas.bias import Bias

    # Each reference and day is one "model" to Aequitas, so that one call serves them all.
    n_groups = rates.shape[-2]
    table = pd.DataFrame(
        np.tile(rates.reshape(-1, len(RATES)), (len(references), 1)), columns=RATES
    )
    row = np.arange(len(table))
    is_reference = row % n_groups == np.repeat(references, len(table) // len(references))
    table = table.assign(model_id=row // n_groups, attribute_name=0, attribute_value=is_reference)
    compared = Bias().get_disparity_predefined_groups(table, None, {0: True})
    shape = (len(references), *rates.shape[:-1], len(DISPARITIES))
    return compared[list(DISPARITIES)].to_numpy().reshape(shape)


def _tests(
    name: str, groups: list[str], reference: str, compared: np.ndarray, rates: np.ndarray
) -> list[dict[str, Any]]:
    def test(kind: str, columns: Sequence[str], table: np.ndarray, **more: Any) -> dict[str, Any]:
        rows = [
            {"attribute_name": name, "attribute_value": group}
            | dict(zip(columns, map(rounded, row), strict=True))
            for group, row in zip(groups, table, strict=True)
        ]
        title, test_id = f"Aequitas {kind.capitalize()}", f"bias_{kind}_{name}"
        return entry(title, "bias", kind, rows, test_id=test_id, protected_class=name, **more)

    return [
        test("bias", DISPARITIES, compared, reference_group=reference, thresholds=None),
        test("group", RATES, rates, reference_group=None),
    ]


def _graphs(
    name: str, groups: list[str], references: list[int], daily: np.ndarray, days: Sequence[str]
) -> dict[str, Any]:
    def graph(title: str, columns: Sequence[str], table: np.ndarray) -> dict[str, Any]:
        series = {
            f"{name}_{group}_{column}": table[:, row, position]
            for row, group in enumerate(groups)
            for position, column in enumerate(columns)
        }
        return over_time(f"Bias Over Time - Aequitas {title}", days, series)

    return {
        f"bias_disparity_{name}_over_time_ref_{groups[reference]}": graph(
            f"Bias - Ref Group {groups[reference]}", DISPARITIES, table
        )
        for reference, table in zip(references, disparities(daily, references), strict=True)
    } | {f"bias_group_{name}_over_time": graph("Group", RATES, daily)}
