"""What LIME keeps of the baseline, and the neighbourhood that `lime` draws from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from robustness.explainers.background import Imputation, ordinary, stand_in
from robustness.features import FeatureSpace

# lime refuses NaN, so missing travels through it as infinity.
MISSING = np.inf


@dataclass(frozen=True, eq=False)
class LevelFrequencies:
    """A feature whose samples are the baseline's own values."""

    values: np.ndarray
    counts: np.ndarray

    def locate(self, column: np.ndarray) -> np.ndarray:
        return _positions(self.values, column)


@dataclass(frozen=True, eq=False)
class Quartiles:
    """A numerical feature in quartile bins, then one bin for each special value and for NaN."""

    cuts: np.ndarray
    apart: np.ndarray
    counts: np.ndarray
    shapes: np.ndarray
    """Each bin's minimum, maximum, mean and standard deviation."""

    @classmethod
    def fit(cls, column: np.ndarray, measured: np.ndarray, special: np.ndarray) -> "Quartiles":
        measured = measured if len(measured) else np.zeros(1)
        cuts = np.unique(np.percentile(measured, [25, 50, 75]))
        edges = [measured[0], *cuts, measured[-1]]
        shapes = []
        for number, part in enumerate(np.split(measured, measured.searchsorted(cuts, "right"))):
            low, high = edges[number : number + 2]
            if low == high or not len(part):
                shapes.append(_one_value(high))
            else:
                shapes.append((low, high, part.mean(), part.std() + 1e-11))
        shapes += [_one_value(value) for value in (*special, MISSING)]
        bins = cls(cuts, np.append(special, np.nan), np.zeros(len(shapes)), np.array(shapes))
        bins.counts[:] = np.bincount(bins.locate(column), minlength=len(shapes))
        return bins

    def locate(self, column: np.ndarray) -> np.ndarray:
        apart = _positions(self.apart, column)
        return np.where(apart < 0, self.cuts.searchsorted(column), len(self.cuts) + 1 + apart)


@dataclass(frozen=True, eq=False)
class Spread:
    """A numerical feature that is not binned, and is sampled from a normal distribution."""

    mean: float
    deviation: float
    special: np.ndarray
    stand_in: float

    def locate(self, column: np.ndarray) -> np.ndarray:
        placed = np.where(
            np.isfinite(column) & ~np.isin(column, self.special), column, self.stand_in
        )
        return (placed - self.mean) / self.deviation


FeatureDistribution = LevelFrequencies | Quartiles | Spread


def _one_value(value: float) -> tuple[float, float, float, float]:
    """lime samples a bin without width as (minimum - mean) / deviation, here the value itself."""
    return value, value, 0.0, 1.0


def _positions(ordered: np.ndarray, column: np.ndarray) -> np.ndarray:
    """Where each cell stands in `ordered`, or -1. NaN matches NaN."""
    at = np.minimum(ordered.searchsorted(column), len(ordered) - 1)
    return np.where((ordered[at] == column) | (np.isnan(ordered[at]) & np.isnan(column)), at, -1)


def summarise_feature(
    column: np.ndarray,
    space: FeatureSpace,
    position: int,
    binned: bool,
    detect_binary: bool,
    imputation: Imputation,
) -> FeatureDistribution:
    column = np.sort(column)  # so that no sum depends on the order of the rows
    if space.is_categorical[position] or (detect_binary and np.isin(column, (0, 1)).all()):
        return LevelFrequencies(*np.unique(column, return_counts=True))
    measured = column[ordinary(column, space, position)]
    special = space.special_values.get(position, np.empty(0))
    if binned:
        return Quartiles.fit(column, measured, special)
    deviation = measured.std() if len(measured) and measured[0] < measured[-1] else 1.0
    return Spread(stand_in(measured, "mean"), deviation, special, stand_in(measured, imputation))


def draw_neighbourhood(
    features: Sequence[FeatureDistribution], binned: bool, size: int, seed: int
) -> np.ndarray:
    """The `size - 1` samples that a new `LimeTabularExplainer` puts beside any row."""
    from lime.lime_tabular import LimeTabularExplainer

    names = ("bins", "mins", "maxs", "means", "stds", "feature_values", "feature_frequencies")
    stats: dict[str, dict[int, list[float]]] = {name: {} for name in names}
    # lime takes the means and deviations from rows alone, and two rows can carry them.
    carriers = np.zeros((2, len(features)))
    for position, feature in enumerate(features):
        if isinstance(feature, Spread):
            carriers[:, position] = feature.mean + feature.deviation * np.array([-1, 1])
            continue
        present = np.flatnonzero(feature.counts)
        stats["feature_frequencies"][position] = feature.counts[present].tolist()
        if isinstance(feature, LevelFrequencies):
            stats["feature_values"][position] = feature.values.tolist()
            continue
        stats["feature_values"][position] = present.astype(float).tolist()
        stats["bins"][position] = feature.cuts.tolist()
        for name, values in zip(names[1:5], feature.shapes.T, strict=True):
            stats[name][position] = values.tolist()

    drawn = []

    def record(samples: np.ndarray) -> np.ndarray:
        drawn.append(samples[1:])
        return np.zeros(len(samples))

    LimeTabularExplainer(
        carriers,
        mode="regression",
        categorical_features=[
            at for at, one in enumerate(features) if isinstance(one, LevelFrequencies)
        ],
        feature_selection="none",
        discretize_continuous=binned,
        random_state=seed,
        training_data_stats=stats,
    ).explain_instance(carriers[0], record, num_samples=size)
    return np.where(drawn[0] == MISSING, np.nan, drawn[0])
