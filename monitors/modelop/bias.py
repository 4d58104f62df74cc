"""ModelOp's bias tests: each group's rates, and Aequitas's disparities between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from monitors.checks.check import Counted
from monitors.data.dataset import Dataset
from monitors.data.partitions.groups import Groups
from monitors.data.privacy import LEAST_ROWS, shown_parts
from monitors.modelop.flat_keys import extremes
from monitors.modelop.graphs import over_time
from monitors.modelop.result import BiasTest
from monitors.result_types.part import listing_keys
from monitors.result_types.rounding import rounded_array
from monitors.stats.classification import four_cells
from monitors.stats.intervals import divide
from monitors.stats.sampling import ROWS, WEIGHT
from monitors.stats.tally import BLOCK, Coded, tally
from riskmon_core.levels import find_level
from riskmon_core.roles import Roles

RATES = ("tpr", "tnr", "for", "fdr", "fpr", "fnr", "npv", "precision", "ppr", "pprev", "prev")
COMPARED = ("ppr", "pprev", "precision", "fdr", "for", "fpr", "fnr", "tpr", "tnr", "npv")
DISPARITIES = tuple(f"{rate}_disparity" for rate in COMPARED)
MOST_GROUPS_FOR_EVERY_GRAPH = 6
"""Graphs against every reference grow with the square of the groups."""


@dataclass(frozen=True)
class ClassOutcomes:
    name: str
    groups: tuple[str, ...]
    counts: np.ndarray
    """The scored rows, and then their weight, by group, label and decision.

    The last label means that there is none yet. A group with too few rows that count has all 0.
    """
    daily_counts: np.ndarray | None
    """The same, by day and group."""
    first_met: list[int]
    """The groups in the order of their first row that counts."""


def import_aequitas(roles: Roles) -> None:
    """If it seems to be needed. That takes over a second, in which the rows can be counted."""
    label = roles.only("label")
    if roles.protected and not (label and label.is_numerical):
        import_module("aequitas.bias")


def count_outcomes(data: Dataset) -> list[ClassOutcomes]:
    label, decision = data.sample.outcomes.label, data.sample.outcomes.decision
    if not decision or data.target.positive is None:
        return []
    outcome = (label or Coded(np.full(len(decision.codes), 2, np.uint8), 3)).crossed(decision)
    # Where there are labels, ModelOp's tests use only the rows that have one.
    counts, has_labels = decision.codes < 2, False
    if label and (with_label := counts & (label.codes < 2)).any():
        counts, has_labels = with_label, True

    def by(*axes: Coded) -> np.ndarray:
        rows = tally(*axes, outcome)
        weights = (
            rows
            if data.sample.weights is None
            else tally(*axes, outcome, weights=data.sample.weights)
        )
        known = np.stack([rows, weights])[(slice(None), *[slice(-1)] * len(axes))]
        known = known.reshape(*known.shape[:-1], 3, 3)[..., :2]
        n_rows = known[ROWS, ..., : 2 if has_labels else 3, :].sum(axis=(-2, -1))
        if len(axes) > 1:
            # The whole sample's figures, a day's and a group's are all totals of these.
            n_rows *= shown_parts(tally(axes[0], weights=counts)[:-1])[:, None]
            n_rows *= shown_parts(n_rows) & shown_parts(n_rows.T).T
        return known * (n_rows >= LEAST_ROWS)[..., None, None]

    return [
        ClassOutcomes(
            groups.name,
            groups.labels,
            by(groups.rows),
            by(data.graphed_days.rows, groups.rows) if data.graphed_days else None,
            first_met,
        )
        for groups in (each.with_unknown for each in data.groups)
        if (first_met := _first_met(groups, counts))
    ]


def _first_met(groups: Groups, counts: np.ndarray) -> list[int]:
    met: dict[int, None] = {len(groups.labels): None}
    for start in range(0, len(counts), BLOCK):
        rows = slice(start, start + BLOCK)
        codes, first = np.unique(groups.rows.codes[rows][counts[rows]], return_index=True)
        met |= dict.fromkeys(codes[np.argsort(first)].tolist())
        if len(met) == groups.rows.size:
            break
    return list(met)[1:]


def aequitas_tests(counted: Counted) -> tuple[dict[str, Any], dict[str, Any]]:
    """The daily graphs, and the tests with their flat keys."""
    overview, classes = counted.overview, counted.of(count_outcomes)
    positive = overview.target.positive
    if positive is None or not classes:
        return {}, {}
    has_labels = any(counts.counts[ROWS, :, :2].any() for counts in classes)
    tests, flat, graphs, parities = [], dict[str, Any](), dict[str, Any](), dict[str, Any]()
    for counts in classes:
        is_shown = counts.counts[ROWS].any(axis=(1, 2))
        if not (first_met := [group for group in counts.first_met if is_shown[group]]):
            continue
        name, present = counts.name, sorted(first_met)
        groups = [counts.groups[group] for group in present]
        declared = overview.params.reference_groups.get(name)
        found = None if declared is None else find_level(declared, groups)
        references = [present.index(group) for group in first_met] if found is None else [found]

        rates = group_rates(counts.counts[:, present], positive, has_labels)
        compared = disparities(rates, references)
        # A group that is too small keeps its rows and keys, without a figure.
        listed = groups + [counts.groups[g] for g in sorted(counts.first_met) if not is_shown[g]]
        listed += filter(None, overview.withheld_groups[name])
        blank = (0, len(listed) - len(groups))
        rates = np.pad(rates, (blank, (0, 0)), constant_values=np.nan)
        compared = np.pad(compared, ((0, 0), blank, (0, 0)), constant_values=np.nan)
        tests += _tests(name, listed, groups[references[0]], compared[0], rates)
        starts = [f"ref_{groups[reference]}_{name}_" for reference in references]
        ends = [f"{group}_{kind}_parity" for group in listed for kind in ("statistical", "impact")]
        keys = [start + end for start in starts for end in ends]
        values = rounded_array(compared[..., :2]).ravel().tolist()
        flat.update(zip(keys, values, strict=True))
        parities.update(zip(keys[::2], values[::2], strict=True))
        if counts.daily_counts is not None:
            daily = group_rates(counts.daily_counts[:, :, present], positive, has_labels)
            shown = references if len(groups) <= MOST_GROUPS_FOR_EVERY_GRAPH else references[:1]
            graphs |= _graphs(name, groups, shown, daily, overview.days)
    return graphs, {"bias": tests, **flat, **extremes("Bias_{}PPRDisparityValue", parities)}


def group_rates(counts: np.ndarray, positive: int, has_labels: bool) -> np.ndarray:
    """From the counts of a `ClassOutcomes`, with `RATES` along the last axis."""
    tp, fn, fp, tn = four_cells(counts, positive)
    # The predicted rates need no label, so they are given before any has come.
    decided = counts[..., :2, :].sum(axis=-2) if has_labels else counts.sum(axis=-2)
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
    rates = []
    for rate in RATES:
        part, whole = fractions[rate]
        # The share of all positives tells no more than `pprev`, which is of the group's rows.
        n_rows = (decided.sum(axis=-1) if rate == "ppr" else whole)[ROWS]
        rates.append(np.where(n_rows >= LEAST_ROWS, divide(part[WEIGHT], whole[WEIGHT]), np.nan))
    return np.stack(rates, axis=-1)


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
            | dict(zip(columns, row, strict=True))
            for group, row in zip(groups, rounded_array(table).tolist(), strict=True)
        ]
        keys = listing_keys(f"Aequitas {kind.capitalize()}", "bias", kind)
        keys["test_id"] += f"_{name}"
        return BiasTest(**keys, protected_class=name, values=rows, **more).stored()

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
