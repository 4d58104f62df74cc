"""Rules on one or two features, under which the refit surely beats the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import special

from monitors.checks.challenger.result import interval_of
from monitors.remedies.comparison import losses, ratio_of_sums
from monitors.remedies.features import MISSING
from monitors.remedies.result import WeakRegion
from monitors.remedies.rows import Portion
from monitors.result_types.rounding import rounded
from monitors.stats.intervals import p_no_gap
from monitors.stats.multiplicity import holm
from monitors.stats.sampling import LEAST_ROWS_TO_JUDGE

MOST_REGIONS, MOST_FEATURES = 5, 24
_BINS, _LEAST_SHARE, _MOST_SHARE = 20, 0.01, 0.5
_PRICE_OF_A_BOUND, _LEAST_WORTH = 6.0, 6.0
"""In chi-square. A rule gets no more intricate than the rows demand."""


@dataclass(frozen=True)
class Conditions:
    """All that a rule may ask of one feature. The first asks nothing."""

    feature: str
    codes: np.ndarray
    holds: np.ndarray
    """By condition and code."""
    words: list[str]
    n_bounds: np.ndarray

    @classmethod
    def of(cls, column: pd.Series, is_searched: np.ndarray) -> "Conditions":
        name, seen = str(column.name), column[is_searched]
        asked: list[tuple[str, int, int, int]] = []
        if column.dtype == "category":
            sizes = seen.value_counts()[:_BINS]
            levels = sorted(sizes.index[sizes >= LEAST_ROWS_TO_JUDGE])
            codes, size = (
                column.cat.set_categories(levels).cat.codes.to_numpy() + 1,
                len(levels) + 1,
            )
            for code, level in enumerate(levels, 1):
                asked.append(
                    (f"{name} is {'missing' if level == MISSING else level}", code, code, 1)
                )
        else:
            ends = seen.quantile(np.arange(1, _BINS) / _BINS, "lower").dropna()
            digits = (
                3 + int(np.log10(max(ends.abs().max() / (np.ptp(ends) or np.inf), 1)))
                if len(ends)
                else 3
            )
            edges = np.unique([float(f"{end:.{digits}g}") for end in ends])
            size, said = len(edges) + 2, [f"{edge:.12g}" for edge in edges]
            codes = np.where(
                column.isna(), size - 1, np.searchsorted(edges.astype(np.float32), column)
            )
            asked.append((f"{name} is missing", size - 1, size - 1, 1))
            for at, edge in enumerate(said):
                asked.append((f"{name} up to {edge}", 0, at, 1))
                asked.append((f"{name} over {edge}", at + 1, size - 2, 1))
            for (low, over), (high, up_to) in combinations(enumerate(said), 2):
                asked.append((f"{name} over {over} and up to {up_to}", low + 1, high, 2))
        words, *numbers = zip(("", 0, size - 1, 0), *asked, strict=True)
        first, last, n_bounds = np.array(numbers)
        holds = (first[:, None] <= np.arange(size)) & (np.arange(size) <= last[:, None])
        return cls(name, codes.astype(np.intp), holds * 1.0, list(words), n_bounds)


Box = Sequence[tuple[Conditions, int]]


def propose(
    frame: pd.DataFrame, residuals: np.ndarray, variances: np.ndarray
) -> Iterator[tuple[Box, np.ndarray]]:
    """Where the model's errors lean one way, with the rows. Those of no variance are not read."""
    is_searched = variances > 0
    features = [Conditions.of(frame[name], is_searched) for name in frame]
    pairs = list(combinations(features, 2)) or [(features[0], features[0])]
    left = np.flatnonzero(is_searched)
    least, most = max(_LEAST_SHARE * len(left), 2 * LEAST_ROWS_TO_JUDGE), _MOST_SHARE * len(left)
    for _ in range(MOST_REGIONS):
        best: tuple[float, Box] = _LEAST_WORTH, ()
        summed = residuals[left], variances[left], None
        for a, b in pairs:
            shape = a.holds.shape[1], b.holds.shape[1]
            cells = a.codes[left] * shape[1] + b.codes[left]
            total, variance, n = (
                a.holds @ np.bincount(cells, values, np.prod(shape)).reshape(shape) @ b.holds.T
                for values in summed
            )
            worth = total**2 / (variance + 1e-300) * ((n >= least) & (n <= most))
            worth -= _PRICE_OF_A_BOUND * (a.n_bounds[:, None] + b.n_bounds)
            i, j = divmod(int(worth.argmax()), worth.shape[1])
            if worth[i, j] > best[0]:
                best = worth[i, j], [(each, at) for each, at in ((a, i), (b, j)) if at]
        if not (box := best[1]):
            return
        is_inside = np.all([each.holds[at, each.codes] for each, at in box], axis=0)
        yield box, is_inside
        left = left[~is_inside[left]]


def confirm(
    proposed: Sequence[tuple[Box, np.ndarray]],
    rows: Portion,
    refit: np.ndarray,
    rivals: Sequence[np.ndarray],
) -> list[WeakRegion]:
    """The refit must beat the model and its recalibration, on rows that no earlier rule holds."""
    own, of_rivals = losses(refit, rows), [losses(margins, rows) for margins in rivals]
    p_values, is_left = np.ones(len(proposed)), rows.known.copy()
    for at, (_, is_inside) in enumerate(proposed):
        if (new := is_inside & is_left).sum() >= LEAST_ROWS_TO_JUDGE:
            gains = [ratio_of_sums((loss - own) * new, new * 1.0, rows) for loss in of_rivals]
            p_values[at] = max(p_no_gap(gain) if gain.value > 0 else 1 for gain in gains)
        is_left &= ~is_inside
    regions = []
    for (box, is_inside), p_value in zip(proposed, holm(p_values), strict=True):
        inside = is_inside & rows.known
        saved = ratio_of_sums((of_rivals[0] - own) * inside, of_rivals[0] * inside, rows)
        if p_value < 0.05 and saved.low > 0:
            predicted = (special.expit(m) if rows.is_binary else m for m in (rivals[0], refit))
            observed, by_model, by_refit = (
                rounded(np.average(values[inside], weights=rows.weights[inside]))
                for values in (rows.label, *predicted)
            )
            regions.append(
                WeakRegion(
                    rule=", and ".join(each.words[at] for each, at in box),
                    features=[each.feature for each, _ in box],
                    n=int(inside.sum()),
                    share=rounded(rows.weights @ inside / (rows.weights @ rows.known)),
                    observed=observed,
                    by_model=by_model,
                    by_refit=by_refit,
                    loss_saved=interval_of(saved),
                )
            )
    return regions
