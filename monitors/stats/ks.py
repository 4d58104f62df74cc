"""The two-sample Kolmogorov-Smirnov test, for many samples against one baseline."""

import warnings

import numpy as np
import scipy
from scipy import special

MOST_ROWS_FOR_EXACT = 10_000  # SciPy's own switch
MOST_SAMPLES_FOR_EXACT = 100
_LEAST_SIZE_FOR_SERIES = 1_000
_CELLS_A_ROOT_OF_THE_SIZE = 10
_VALUES_AT_ONCE = 1 << 18

# SciPy says so where a p-value rounds to just over 1, and then gives the right one.
warnings.filterwarnings("ignore", "ks_2samp: Exact calculation unsuccessful")


def ks_p_values(
    baseline: np.ndarray, values: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For each sample `values[start:end]`. All are sorted and free of NaN. NaN if one is empty."""
    p_values, lengths = np.full(len(starts), np.nan), ends - starts
    if not len(baseline):
        return p_values
    # SciPy imports `stats` at its first use, which large tables never reach. That takes 0.7 s.
    few = len(starts) <= MOST_SAMPLES_FOR_EXACT
    exact = few & (np.maximum(lengths, len(baseline)) <= MOST_ROWS_FOR_EXACT)
    for i in np.flatnonzero(exact & (lengths > 0)):
        p_values[i] = scipy.stats.ks_2samp(baseline, values[starts[i] : ends[i]]).pvalue
    rest = ~exact & (lengths > 0)
    if rest.any():
        gaps = ks_statistics(baseline, values, starts[rest], ends[rest])
        sizes = np.round(len(baseline) * lengths[rest] / (len(baseline) + lengths[rest])).clip(1)
        # Vrbik's correction of the limiting law is within 3e-5 of the exact one from 1,000 rows.
        z = gaps * np.sqrt(sizes)
        found = special.kolmogorov(z + 1 / (6 * np.sqrt(sizes)) + (z - 1) / (4 * sizes))
        if (small := few & (sizes < _LEAST_SIZE_FOR_SERIES)).any():
            found[small] = scipy.stats.kstwo.sf(gaps[small], sizes[small])
        p_values[rest] = found
    return p_values


def ks_statistics(
    baseline: np.ndarray, values: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """The largest gap between the distribution functions, exactly.

    Both functions only rise, so their values on a grid bound the gap within each cell of it. Only
    the values in cells that could beat the grid's own largest gap are looked up in the baseline.
    """
    sizes = ends - starts
    grid = _grid(baseline, int(_CELLS_A_ROOT_OF_THE_SIZE * np.sqrt(sizes.mean())))
    shares = np.concatenate([[0], baseline.searchsorted(grid, "right") / len(baseline), [1]])
    ranks = np.zeros((len(sizes), len(shares)), np.intp)
    for row, start, end in zip(ranks[:, 1:-1], starts.tolist(), ends.tolist(), strict=True):
        row[:] = values[start:end].searchsorted(grid, "right")
    ranks[:, -1] = sizes
    gaps = ranks / sizes[:, None]
    gaps -= shares
    best = np.maximum(gaps.max(axis=1), -gaps.min(axis=1))

    slack = np.diff(shares)
    slack[1:-1][grid[:-1] == np.nextafter(grid[1:], -np.inf)] = 0  # A cell of one value.
    bounds = np.negative(gaps[:, :-1])
    np.maximum(bounds, gaps[:, 1:], out=bounds)
    bounds += slack
    samples, cells = np.divmod(np.flatnonzero(bounds > best[:, None]), len(slack))
    counts = ranks[samples, cells + 1] - ranks[samples, cells]
    # Where a sample is nearly the baseline itself, that is every value.
    breaks = np.flatnonzero(np.diff(np.cumsum(counts) // _VALUES_AT_ONCE)) + 1
    blocks = (np.split(each, breaks) for each in (samples, cells, counts))
    for sample, cell, lengths in zip(*blocks, strict=True):
        first = ranks[sample, cell]
        rank = np.arange(lengths.sum()) + np.repeat(first - np.cumsum(lengths) + lengths, lengths)
        sample = np.repeat(sample, lengths)
        below, up_to = _shares_around(baseline, values[starts[sample] + rank])
        n = sizes[sample]
        np.maximum.at(best, sample, np.maximum((rank + 1) / n - up_to, below - rank / n))
    return best


def _grid(baseline: np.ndarray, n_cells: int) -> np.ndarray:
    """Its quantiles. A value that is several of them gets a cell to itself."""
    quantiles = baseline[np.arange(n_cells + 1) * (len(baseline) - 1) // n_cells]
    common = quantiles[1:][quantiles[1:] == quantiles[:-1]]
    return np.union1d(quantiles, np.nextafter(common, -np.inf))


def _shares_around(baseline: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The baseline's share below each point, and up to it."""
    # In ascending order, one search leaves the baseline's cache warm for the next.
    order, up_to = np.argsort(points), np.empty(len(points), np.intp)
    up_to[order] = baseline.searchsorted(points[order], "right")
    below, tied = up_to.copy(), order[(baseline[up_to - 1] == points)[order]]
    below[tied] = baseline.searchsorted(points[tied], "left")
    return below / len(baseline), up_to / len(baseline)


def ks_p_value(baseline: np.ndarray, sample: np.ndarray) -> float:
    return float(ks_p_values(baseline, sample, np.array([0]), np.array([len(sample)]))[0])
