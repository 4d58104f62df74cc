"""An experiment's closing table: each metric beside its noise floor."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.table import Table

from monitors.cli.progress import console
from robustness.components.registry import METRICS


def print_metrics(result: dict[str, Any]) -> None:
    out = console()
    names = [block["name"] for block in result["provenance"]["config"]["metrics"]]
    for name, stage in result["stages"].items():
        metrics = stage["metrics"]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("Metric", overflow="fold")
        for heading in ("Value", "95% interval", "Noise floor", "Rows"):
            table.add_column(heading, justify="right", no_wrap=True)
        for line in _lines(metrics, names):
            table.add_row(*line)
        out.print(f"\n{name}", style="bold")
        out.print(table)
        out.print(_neighbours(metrics))
        for key, note in metrics.items():
            if key.endswith("_note"):
                out.print(f"{key.removesuffix('_note')}: {note}")


def _lines(metrics: dict[str, Any], names: list[str]) -> Iterator[list[str]]:
    for metric in map(METRICS.get, names):
        for ending in metric.headlines:
            key = f"{metric.name}_{ending}"
            low, high = metrics.get(f"{key}_low"), metrics.get(f"{key}_high")
            floor = metrics.get(f"{metric.name}_noise_floor")
            yield [
                metric.name if ending == "mean" else key,
                _number(metrics.get(key)),
                "" if low is None else f"{_number(low)} to {_number(high)}",
                "" if floor is None else _number(floor),
                str(metrics.get(f"{metric.name}_n_instances", "")),
            ]


def _neighbours(metrics: dict[str, Any]) -> str:
    total, unchanged, flipped = (
        metrics[f"LocalMetricFilter_{key}_n"]
        for key in ("total", "unchanged", "prediction_changed")
    )
    flips = "" if metrics["prediction_flip_rate"] is None else f", {flipped:,} flipped the decision"
    return f"Of {total:,} neighbours, {unchanged:,} equalled their row{flips}."


def _number(value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
