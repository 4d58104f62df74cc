"""The estimate: calibrate on the score and the features, then reweight to correct it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from monitors.checks.check import Counted
from monitors.checks.performance.drawn_columns import DrawnColumn, draw_column
from monitors.checks.performance.estimates.counts import ScoredRows, count_scored_rows
from monitors.data.model_probe import probe_model
from monitors.stats.additive import BucketDesign, balancing_weights, fit_outcome
from monitors.stats.calibration import LEAST_EVENTS, recalibrate
from monitors.stats.classification import expected_metrics
from monitors.stats.intervals import Estimate, Z, divide
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE, ROWS, WEIGHT, kish

LEAST_REFERENCE_ROWS = 100
MOST_COLUMNS = 40
MOST_UNCOVERED = 0.1
"""Of the rows, the share that may lie in buckets where the reference is all but empty."""
_MOST_ODDS = 20
_CHI_SQUARE_HALF_TRUSTED = 3
EstimatesByMetric = dict[str, Estimate]


class NoEstimate(Exception):
    """Says why."""


@dataclass(frozen=True)
class Cohort:
    """Rows of the sample whose performance is wanted."""

    counts: np.ndarray
    """By cell, of all of them."""
    drawn: np.ndarray
    """Which rows of the sample's draw they are."""


class Estimator:
    """`sides` are the tables whose labelled rows make the reference."""

    def __init__(self, counted: Counted, sides: Sequence[int]) -> None:
        scored = counted.of(count_scored_rows)
        tables = {
            side: table for side in sides if (table := scored[side]) and table.counts[:, 1].any()
        }
        if not tables or scored[1] is None:
            raise NoEstimate("there are no labelled rows with scores to learn from")
        self.sample, self.draws = scored[1], counted.overview.draws
        self.is_binary = counted.overview.target.task == "binary"
        samplings = counted.overview.whole.sides
        self.design_effect = samplings[1].design_effect(max(table.icc for table in tables.values()))

        # Each table counts by its effective size, whatever the scale of its weights.
        labelled = {side: table.counts[:, 1].sum(axis=0) for side, table in tables.items()}
        sizes = {
            side: samplings[side].size(counts.sum(axis=0), tables[side].icc)
            for side, counts in labelled.items()
        }
        scales = {side: sizes[side] / counts[:, WEIGHT].sum() for side, counts in labelled.items()}
        self.size = float(sum(sizes.values()))
        self.by_score = self._by_score(
            np.sum([scales[side] * counts[:, WEIGHT] for side, counts in labelled.items()], axis=0),
            np.sum([scales[side] * table.outcome_sums for side, table in tables.items()], axis=0),
            [table for table in scored if table],
        )
        self.rows = {
            side: (table.cells >= 0) & ~np.isnan(table.outcomes[0])
            for side, table in tables.items()
        }
        self.cells = np.concatenate([tables[side].cells[rows] for side, rows in self.rows.items()])
        self.outcomes = np.hstack(
            [tables[side].outcomes[:, rows] for side, rows in self.rows.items()]
        )
        if min(self.size, len(self.cells)) < LEAST_REFERENCE_ROWS:
            raise NoEstimate("there are too few labelled rows to learn from")
        self.weights = np.concatenate(
            [self._effective_weights(side, tables[side].icc) for side in tables]
        )
        ignored = counted.of(probe_model).ignored
        self.columns = [
            column for column in counted.by_column(draw_column) if column.name not in ignored
        ]

    def estimate(self, cohorts: Sequence[Cohort]) -> list[EstimatesByMetric | NoEstimate]:
        """The first cohort holds the rows of all the others."""
        gaps = [self._uncovered(cohort) for cohort in cohorts]
        covered = [cohort for cohort, gap in zip(cohorts, gaps, strict=True) if gap is None]
        found = iter(self._estimate(covered, cohorts[0]) if covered else ())
        return [gap or next(found) for gap in gaps]

    def _by_score(self, rows: np.ndarray, sums: np.ndarray, tables: list[ScoredRows]) -> np.ndarray:
        """Each outcome's mean by cell, from every labelled row."""
        if not self.is_binary:
            overall = sums.sum(axis=1, keepdims=True) / rows.sum()
            if not overall.all():
                raise NoEstimate("the labelled rows have no error to learn from")
            return (sums + LEAST_ROWS_TO_JUDGE * overall) / (rows + LEAST_ROWS_TO_JUDGE)
        if min(sums.sum(), rows.sum() - sums.sum()) < LEAST_EVENTS:
            raise NoEstimate("there are too few labelled events to learn from")
        probability = (np.arange(len(rows)) // 2 + 0.5) / (len(rows) // 2)
        if all(table.probability_sums is not None for table in tables):
            weights = np.sum(
                [table.counts[..., WEIGHT].sum(axis=(0, 1)) for table in tables], axis=0
            )
            totals = np.sum(
                [table.probability_sums for table in tables if table.probability_sums is not None],
                axis=0,
            )
            probability = np.nan_to_num(divide(totals, weights), nan=0.5).clip(1e-4, 1 - 1e-4)
        fitted = recalibrate(probability, sums[0], rows).apply(probability)
        # Probabilities that the labels hardly contradict are better than a noisy refit of them.
        chi_square = rows @ ((fitted - probability) ** 2 / (probability * (1 - probability)))
        trust = chi_square**2 / (chi_square**2 + _CHI_SQUARE_HALF_TRUSTED**2)
        return (probability + trust * (fitted - probability)).clip(1e-9, 1 - 1e-9)[None]

    def _effective_weights(self, side: int, icc: float) -> np.ndarray:
        weights = self.draws[side].weights[self.rows[side]]
        counts = np.array([len(weights), weights.sum(), weights @ weights])
        return weights * self.draws[side].sampling.size(counts, icc) / max(weights.sum(), 1e-300)

    def _reference_codes(self, column: DrawnColumn) -> np.ndarray:
        return np.concatenate([column.codes[side][rows] for side, rows in self.rows.items()])

    def _shares(self, column: DrawnColumn, cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
        size, weights = len(column.is_ordered), self.draws[1].weights[cohort.drawn]
        reference = (
            np.bincount(self._reference_codes(column), self.weights, size) / self.weights.sum()
        )
        return reference, np.bincount(column.codes[1][cohort.drawn], weights, size) / weights.sum()

    def _uncovered(self, cohort: Cohort) -> NoEstimate | None:
        if cohort.counts[:, ROWS].sum() < LEAST_ROWS_TO_JUDGE or not cohort.drawn.any():
            return NoEstimate("the rows are too few")
        for column in self.columns:
            reference, wanted = self._shares(column, cohort)
            if (share := wanted[wanted > _MOST_ODDS * reference].sum()) > MOST_UNCOVERED:
                return NoEstimate(
                    f"{share:.0%} of the rows have values of {column.name} that the labelled "
                    "rows hardly cover"
                )
        return None

    def _telling_columns(self, cohort: Cohort) -> list[DrawnColumn]:
        """Of very many, those that have both moved and tell most of what the score leaves out."""
        residuals = (self.outcomes[0] - self.by_score[0, self.cells]) * self.weights

        def importance(column: DrawnColumn) -> float:
            reference, wanted = self._shares(column, cohort)
            sums = np.bincount(self._reference_codes(column), residuals, len(reference))
            return float(
                np.nansum(divide(sums**2, reference)) * (0.05 + np.abs(wanted - reference).sum())
            )

        return (
            self.columns
            if len(self.columns) <= MOST_COLUMNS
            else sorted(self.columns, key=importance)[-MOST_COLUMNS:]
        )

    def _estimate(
        self, cohorts: list[Cohort], whole: Cohort
    ) -> Iterator[EstimatesByMetric | NoEstimate]:
        columns, prior = self._telling_columns(whole), self.weights / self.weights.sum()
        start, sample_start = self.by_score[:, self.cells], self.by_score[:, self.sample.cells]
        drawn = np.column_stack([self.draws[1].weights * cohort.drawn for cohort in cohorts])
        drawn /= drawn.sum(axis=0)
        fitted, predicted, balanced = (
            start,
            sample_start,
            np.repeat(prior[:, None], len(cohorts), axis=1),
        )
        if columns:
            design = BucketDesign([column.is_ordered for column in columns])
            x, root = (
                design.indicators(np.stack(list(map(self._reference_codes, columns)))),
                design.prior_root(),
            )
            sample = design.indicators(np.stack([column.codes[1] for column in columns]))
            models = [
                fit_outcome(
                    x, root, y, first, self.weights, "logistic" if self.is_binary else "gamma"
                )
                for y, first in zip(self.outcomes, start, strict=True)
            ]
            fitted, predicted = (
                np.stack([model(rows, first) for model, first in zip(models, starts, strict=True)])
                for rows, starts in ((x, start), (sample, sample_start))
            )
            sizes = 1 / ((drawn**2).sum(axis=0) + 1 / self.weights.sum())
            balanced = balancing_weights(x, root, prior, sample.T @ drawn, sizes)
        for position, cohort in enumerate(cohorts):
            shares = drawn[cohort.drawn, position]
            yield self._metrics(
                cohort,
                shares,
                (predicted - sample_start)[:, cohort.drawn],
                fitted,
                balanced[:, position],
            )

    def _metrics(
        self,
        cohort: Cohort,
        shares: np.ndarray,
        added: np.ndarray,
        fitted: np.ndarray,
        balanced: np.ndarray,
    ) -> EstimatesByMetric | NoEstimate:
        """`added` is what the features add to the score's own answer in the cohort's drawn rows."""
        prior, cells = self.weights / self.weights.sum(), self.sample.cells[cohort.drawn]
        # Under 1 where repeated accounts make a row worth less than one.
        unit = (prior @ prior) * self.weights.sum()
        if unit / (balanced @ balanced) < LEAST_ROWS_TO_JUDGE:
            return NoEstimate("together their features lie outside what the labelled rows cover")
        rows = cohort.counts[:, WEIGHT] / cohort.counts[:, WEIGHT].sum()
        means = rows * self.by_score + [
            np.bincount(cells, shares * each, len(rows)) for each in added
        ]
        if self.is_binary:
            found = expected_metrics(means[0].reshape(-1, 2), rows.reshape(-1, 2))
            linear = {name: (0, value, slope.ravel()) for name, (value, slope) in found.items()}
        else:
            mae, rmse = means[0].sum(), np.sqrt(means[1].sum())
            linear = {
                "mae": (0, mae, np.ones(len(rows))),
                "rmse": (1, rmse, np.full(len(rows), 0.5 / rmse)),
            }
        n = kish(cohort.counts.sum(axis=0)) / self.design_effect
        undrawn = 1 - len(cells) / cohort.counts[:, ROWS].sum()
        metrics = {}
        for name, (outcome, value, slope) in linear.items():
            errors = slope[self.cells] * (self.outcomes[outcome] - fitted[outcome])
            spread = (
                slope[self.cells] ** 2 * fitted[0] * (1 - fitted[0])
                if self.is_binary
                else errors**2
            )
            correction, noise = (balanced - prior) @ errors, (balanced - prior) ** 2 @ spread / unit
            of_draw = slope[cells] * added[outcome]
            variance = (
                balanced @ spread / n
                + balanced @ spread / self.size
                + noise
                + undrawn * shares**2 @ (of_draw - shares @ of_draw) ** 2
            )
            # A correction within its own noise would only add to the error.
            value += correction * correction**2 / (correction**2 + noise + 1e-300)
            ends = value + np.array([0, -Z, Z]) * np.sqrt(variance)
            metrics[name] = Estimate(*ends.clip(0, 1 if self.is_binary else np.inf).tolist())
        return metrics
