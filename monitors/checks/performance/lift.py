"""How far a regression sets dear rows apart from cheap ones: Gini, deviance and lift."""

import math
from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset, Scored
from monitors.data.privacy import pooled_ends
from monitors.result_types.part import Part
from monitors.result_types.rounding import STABILITY_DIGITS, rounded
from monitors.stats.amounts import are_amounts, lorenz_gini, mean_deviance, tweedie_power
from monitors.stats.ordered import Ordered
from monitors.stats.regression import around, around_on_log_scale
from monitors.stats.sampling import ROWS, SQUARED, WEIGHT
from monitors.stats.tally import Coded, cut, tally

DEVIANCES = {
    0: "squared error",
    1: "Poisson deviance",
    1.5: "Tweedie deviance",
    2: "Gamma deviance",
}
_BANDS = 10


class LiftBand(Part):
    """About a tenth of the weight or exposure. The figures are means, per unit of any exposure."""

    rows: int
    share: float | None
    predicted: float | None
    actual: float | None
    low: float | None
    high: float | None
    challenger: float | None = None


class Fit(Part):
    gini: float | None
    """Null unless the labels are amounts, with little below 0."""
    deviance: float | None
    """The mean. Null where a prediction is one that the power does not allow, such as 0."""


class Lift(Part):
    bands: list[LiftBand]
    """From the lowest prediction or, for a challenger, the lowest ratio to the model's."""
    deviance_power: float
    """Tweedie's: 0 is the squared error, 1 Poisson's deviance and 2 Gamma's."""
    model: Fit
    reference: Fit | None
    """The model's in the baseline, or else the challenger's on the same rows."""


@dataclass(frozen=True)
class Labelled:
    """The rows of one table that have a label and a prediction."""

    scored: Scored
    rows: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, scored: Scored, among: np.ndarray | bool = True) -> "Labelled | None":
        actual, predicted = scored.outcomes.actual, scored.outcomes.predicted
        if actual is None or predicted is None:
            return None
        rows = np.isfinite(actual + predicted) & among
        return cls(scored, rows, actual[rows], predicted[rows]) if rows.any() else None

    @property
    def weights(self) -> np.ndarray | None:
        return self.scored.side.weights_of(self.rows)

    @property
    def totals(self) -> np.ndarray:
        exposure = self.scored.side.exposure
        return self.actual if exposure is None else self.actual * exposure[self.rows]

    def spread(self, values: np.ndarray, elsewhere: float = 0) -> np.ndarray:
        """Over all the table's rows."""
        if len(values) == len(self.rows):
            return values
        full = np.full(len(self.rows), elsewhere, values.dtype)
        full[self.rows] = values
        return full

    def coded(self, values: np.ndarray, edges: np.ndarray) -> Coded:
        return cut(self.spread(values, np.nan), edges)

    def fit(self, predicted: np.ndarray, power: float) -> Fit:
        weights, gini = self.weights, math.nan
        weights = np.ones(len(predicted)) if weights is None else weights
        if are_amounts(self.actual):
            order = np.argsort(predicted)
            gini = lorenz_gini(self.actual[order], predicted[order], weights[order])
        deviance = mean_deviance(self.actual, predicted, weights, power)
        return Fit(gini=rounded(gini), deviance=figure(deviance))

    def bands(self, key: np.ndarray, **others: np.ndarray) -> list[LiftBand]:
        """Of equal weight along `key`. One of a few rows joins the next."""
        design = self.scored.design.undivided
        edges = np.unique(Ordered.of(key, self.weights).quantiles(np.arange(1, _BANDS) / _BANDS))
        band = self.coded(key, edges[pooled_ends(tally(self.coded(key, edges))[:-1])[:-1] - 1])
        counts = design.count(band)[0, :-1]
        weights = np.maximum(counts[:, WEIGHT], 1e-300)
        columns = {"actual": self.actual, "predicted": self.predicted, **others}
        means = {
            name: design.sum(self.spread(values), band)[0, :-1] / weights
            for name, values in columns.items()
        }
        residuals = self.spread(self.actual - means["actual"].take(band.codes[self.rows]))
        squares, lowest = design.sum(residuals**2, band, power=2)[0, :-1], self.actual.min()
        sizes, found = design.whole.size(counts, design.icc(residuals)), []
        for i in np.flatnonzero(counts[:, ROWS]):
            mean, variance = means["actual"][i], squares[i] / counts[i, SQUARED]
            _, low, high = (
                around_on_log_scale(mean, variance / mean**2, sizes[i])
                if mean > 0 and lowest >= 0
                else around(mean, variance or math.inf, sizes[i])
            )
            figures = {name: each[i] for name, each in means.items()} | {"low": low, "high": high}
            figures["share"] = weights[i] / weights.sum()
            shown = {name: figure(value) for name, value in figures.items()}
            found.append(LiftBand(rows=int(counts[i, ROWS]), **shown))
        return found


def measure_lift(data: Dataset) -> Lift | None:
    before, now = map(Labelled.of, data.sides)
    if now is None:
        return None
    power = tweedie_power(np.concatenate([each.totals for each in (before, now) if each]))
    return Lift(
        bands=now.bands(now.predicted),
        deviance_power=power,
        model=now.fit(now.predicted, power),
        reference=before.fit(before.predicted, power) if before else None,
    )


def figure(value: float) -> float | None:
    """To significant digits, since a rate per unit of exposure can be far under 1."""
    return rounded(float(f"{value:.{STABILITY_DIGITS}g}"), 15)
