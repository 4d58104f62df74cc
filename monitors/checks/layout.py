"""The shapes that ModelOp reads: test objects, flat extremes and graphs over time."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

DIGITS = 4
STABILITY_DIGITS = 6


def rounded(value: Any, digits: int = DIGITS) -> float | None:
    """A built-in number, or None for one that is undefined."""
    return round(float(value), digits) + 0.0 if value is not None and math.isfinite(value) else None


def rounded_array(values: np.ndarray, digits: int = DIGITS) -> np.ndarray:
    """`rounded` for many values at once."""
    shown = (np.round(values, digits) + 0.0).astype(object)
    shown[~np.isfinite(values)] = None
    return shown


def rounded_all(values: Mapping[str, Any]) -> dict[str, float | None]:
    return {name: rounded(value) for name, value in values.items()}


def count(weight: float) -> float:
    """A sum of weights, as an integer when it is one."""
    weight = round(float(weight), STABILITY_DIGITS) or float(weight)
    return int(weight) if weight.is_integer() else weight


def percent(share: float) -> str:
    return f"{share:.1%}" if share == 0 or share >= 0.001 else f"{share * 100:.1g}%"


def entry(name: str, category: str, kind: str, values: Any, **more: Any) -> dict[str, Any]:
    """One test of a family's list."""
    return {
        "test_name": name,
        "test_category": category,
        "test_type": kind,
        "test_id": f"{category}_{kind}",
        **more,
        "values": values,
    }


def extremes(key: str, values: Mapping[str, float | None]) -> dict[str, Any]:
    """The largest and smallest, under `key` with "max" and "min" put in. Ties go to the first."""
    known = {name: value for name, value in values.items() if value is not None}
    flat: dict[str, Any] = {}
    for word, pick in (("max", max), ("min", min)) if known else ():
        name = pick(known, key=known.__getitem__)
        flat |= {key.format(word): known[name], key.format(word) + "Feature": name}
    return flat


def over_time(
    title: str,
    days: Sequence[str],
    series: Mapping[str, np.ndarray],
    y_label: str = "Metric",
    digits: int = DIGITS,
) -> dict[str, Any]:
    pairs = np.empty((len(days), 2), object)
    pairs[:, 0] = days

    def points(values: np.ndarray) -> list[list[Any]]:
        pairs[:, 1] = rounded_array(values, digits)
        return pairs.tolist()

    return {
        "title": title,
        "x_axis_label": "Day",
        "y_axis_label": y_label,
        "data": {name: points(values) for name, values in series.items()},
    }
