"""From one value a row to a few numbers. The row is the unit, as its neighbours are dependent."""

from typing import Any

import numpy as np

ValueRange = tuple[float, float]
"""The least and the greatest value that a measure can take; an interval stays within them."""
SHARE, SIGNED, SIZE, ANY = (0.0, 1.0), (-1.0, 1.0), (0.0, np.inf), (-np.inf, np.inf)


def mean_of(values: np.ndarray) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else None


def statistics(values: np.ndarray, bounds: ValueRange = ANY) -> dict[str, Any]:
    """The mean with its 95% t interval, the population deviation, and the rows behind them."""
    from scipy.special import stdtrit

    defined = values[~np.isnan(values)]
    n = len(defined)
    summary: dict[str, Any] = dict.fromkeys(("mean", "mean_low", "mean_high", "std"))
    if n:
        mean, std = float(defined.mean()), float(defined.std())
        summary |= {"mean": mean, "std": std}
        if n > 1:
            margin = float(stdtrit(n - 1, 0.975)) * std / (n - 1) ** 0.5
            summary |= {
                "mean_low": max(mean - margin, bounds[0]),
                "mean_high": min(mean + margin, bounds[1]),
            }
    return summary | {"n_instances": n}


def estimate(name: str, values: np.ndarray, bounds: ValueRange = ANY) -> dict[str, Any]:
    return prefixed(name, statistics(values, bounds))


def spread(name: str, values: np.ndarray, ids: np.ndarray, bounds: ValueRange) -> dict[str, Any]:
    """`estimate`, with the quantiles and each row's own value."""
    defined = ~np.isnan(values)
    levels = {"min": 0, "p05": 0.05, "median": 0.5, "p95": 0.95, "max": 1}
    quantiles = dict.fromkeys(levels)
    if defined.any():
        found = np.quantile(values[defined], list(levels.values())).tolist()
        quantiles = dict(zip(levels, found, strict=True))
    with_ids = [
        {"instance_id": instance_id, name: value}
        for instance_id, value in zip(ids[defined].tolist(), values[defined].tolist(), strict=True)
    ]
    rest = quantiles | {"n_undefined": int((~defined).sum()), "with_ids": with_ids}
    return estimate(name, values, bounds) | prefixed(name, rest)


def prefixed(name: str, values: dict[str, Any]) -> dict[str, Any]:
    return {f"{name}_{key}": value for key, value in values.items()}
