"""A result as data frames. A check's lists of records become tables without a line here."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from monitors.drawing.wording import setting
from monitors.result.reading import load_result, read_result
from monitors.result.whole import MonitorResult
from monitors.result_types.part import Listed
from monitors.result_types.run import Finding, Issue
from monitors.result_types.study import ExperimentResult

Record = Mapping[str, Any]
TableRows = Iterator[tuple[str, dict[str, Any]]]
"""Each with the name of its table."""

_ALWAYS = {
    "summary": ["key", "value"],
    "issues": ["issue", *Issue.model_fields],
    "findings": ["issue", *Finding.model_fields],
}
_PER_ROW = "_with_ids"


def tables(result: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, pd.DataFrame]:
    """The tables of a monitor's or an experiment's result, or of its file, by name."""
    document = load_result(Path(result)) if isinstance(result, str | os.PathLike) else result
    return tables_of(read_result(document))


def tables_of(typed: MonitorResult | ExperimentResult) -> dict[str, pd.DataFrame]:
    is_run = isinstance(typed, MonitorResult)
    rows: dict[str, list[Record]] = defaultdict(list, {name: [] for name in _ALWAYS if is_run})
    for name, row in _of_run(typed) if isinstance(typed, MonitorResult) else _of_study(typed):
        rows[name].append(row)
    return {name: _frame(found, _ALWAYS.get(name, [])) for name, found in rows.items()}


def _frame(rows: list[Record], columns: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows) if rows else pd.DataFrame(columns=columns)
    for name, column in frame.select_dtypes(object).items():
        known = column.dropna()
        if len(known) and all(isinstance(value, date) for value in known):
            frame[name] = pd.to_datetime(column)
    return frame


def _of_run(result: MonitorResult) -> TableRows:
    # ModelOp's flat keys and graphs repeat what these hold.
    keys = {key for key in MonitorResult.model_fields if not key.endswith("_over_time")}
    parts = result.model_dump(include=keys & result.model_fields_set - {"confusion_matrix"})
    about, issues = parts.pop("provenance"), parts.pop("issues")
    numbers = {id_: n for n, issue in enumerate(issues, 1) for id_ in issue["findings"]}
    for number, issue in enumerate(issues, 1):
        impact = issue["impact"] or dict.fromkeys(("count", "unit", "text"))
        changed = {"findings": len(issue["findings"]), "impact": impact}
        yield from _record("issues", {"issue": number} | issue | changed)
    for finding in parts.pop("findings"):
        yield from _record("findings", {"issue": numbers.get(finding["id"])} | finding)
    yield from _performance(parts.pop("performance", []), parts.pop("baseline_performance", None))
    for measure, criterion in about.pop("limits").items():
        yield "limits", {"measure": measure} | criterion
    for column, role in about.pop("roles").items():
        yield "roles", {"column": column, "role": role}
    facts = {key: parts.pop(key) for key in list(parts) if not _is_table(parts[key])}
    yield from _summary(facts | {"findings": parts.pop("status_counts")} | about)
    for key, part in parts.items():
        if isinstance(part, list):
            for record in part:
                yield from _test(key, record) if "test_id" in record else _record(key, record)
        elif all(isinstance(points, list) for points in part.values()):
            for id_, points in part.items():
                yield from (row for point in points for row in _record(key, {"id": id_} | point))
        else:
            yield from _record(key, part)


def _of_study(result: ExperimentResult) -> TableRows:
    yield from _summary(result.model_dump(exclude={"stages"}))
    for stage in result.model_dump()["stages"].values():
        yield from _metrics(stage["stage"], stage["metrics"])
        for feature, value in stage["feature_importance"].items():
            yield "importance", {"stage": stage["stage"], "feature": feature, "value": value}


def _summary(facts: Record) -> TableRows:
    for key, value in _flat(facts).items():
        yield "summary", {"key": key, "value": setting(value) if _is_table(value) else value}


def _performance(tests: list[Record], baseline: Record | None) -> TableRows:
    for test in tests:
        for measure, value in test["values"].items():
            if isinstance(value, float):
                before = (baseline or {}).get(measure)
                yield "performance", {"measure": measure, "baseline": before, "sample": value}
        matrix = test["values"]["confusion_matrix"]
        for actual, shares in zip(matrix[0] if matrix else (), matrix, strict=True):
            for predicted, share in shares.items():
                yield "confusion_matrix", {"actual": actual, "predicted": predicted, "share": share}


def _test(key: str, test: Record) -> TableRows:
    """A test as ModelOp lists it."""
    values = test["values"]
    if key == "stability":
        for column, found in values.items():
            scalars = {name: value for name, value in found.items() if not isinstance(value, list)}
            yield "stability", {"column": column} | scalars
            yield from (("buckets", {"column": column} | b) for b in found["fine_stability_table"])
    elif key == "robustness":
        yield from _metrics(test["stage"], values)
    elif key == "interpretability":
        for feature, value in values.items():
            yield "importance", {"explainer": test["explainer"], "feature": feature, "value": value}
    elif isinstance(values, list):
        about = {name: test[name] for name in test if name not in (*Listed.model_fields, "values")}
        yield from ((key, _flat(about | record)) for record in values)
    else:
        for name, value in _flat(values).items():
            yield "further_statistics", {"test": test["test_name"], "name": name, "value": value}


def _metrics(stage: str, metrics: Record) -> TableRows:
    for metric, value in metrics.items():
        if metric.endswith(_PER_ROW):
            name = metric.removesuffix(_PER_ROW)
            for row in value:
                place = {"stage": stage, "metric": name, "row": row["instance_id"]}
                yield "robustness_by_row", place | {"value": row.get(name)}
        elif _is_table(value) and isinstance(value, list):
            yield from (row for each in value for row in _record(metric, {"stage": stage} | each))
        elif isinstance(value, int | float):
            yield "robustness", {"stage": stage, "metric": metric, "value": value}


def _record(name: str, record: Record) -> TableRows:
    """One row, and a table more for each list of records in it, keyed by the row's names."""
    row = _flat(record)
    lists = {key: row.pop(key) for key in list(row) if isinstance(row[key], list)}
    yield name, row
    keys = dict([(key, value) for key, value in row.items() if isinstance(value, str)][:2])
    keys |= {key: row[key] for key in row.keys() & {"segment"}}
    for key, records in lists.items():
        for inner in records:
            yield from _record(f"{name}_{key}", keys | inner)


def _flat(record: Record, prefix: str = "") -> dict[str, Any]:
    """`{"auc": {"value": 1, "low": 0}}` has the columns `auc` and `auc_low`."""
    row: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix.removesuffix("_") if prefix and key == "value" else f"{prefix}{key}"
        if key == "up_to":
            row[name] = setting(value)
        elif isinstance(value, Mapping):
            row |= _flat(value, f"{name}_")
        elif isinstance(value, list | tuple) and not _is_table(value):
            row[name] = "; ".join(map(str, value)) or None
        else:
            row[name] = value
    return row


def _is_table(value: object) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], Mapping)
    return isinstance(value, Mapping) and bool(value)
