"""Numbers as a result holds them: built-in, finite and rounded."""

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


def rounded_ends(estimate: Sequence[float], name: str = "value") -> dict[str, Any]:
    """An estimate under `name`, and its interval under `low` and `high`."""
    return dict(zip((name, "low", "high"), map(rounded, estimate), strict=True))
