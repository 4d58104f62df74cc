"""The two-sample Kolmogorov-Smirnov test, for many samples against one baseline."""

import warnings

import numpy as np
import scipy
from scipy import special

MOST_ROWS_FOR_EXACT = 10_000  # SciPy's own switch
MOST_SAMPLES_FOR_EXACT = 100
_LEAST_SIZE_FOR_SERIES = 1_000
_FIRST_BLOCKS = 32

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

    Both functions only rise, so a block's two ends bound the gap inside it. Only blocks that
    could beat the best gap so far are halved, and most values are never looked up.
    """
    sizes, best = ends - starts, np.zeros(len(starts))

    def look_up(sample: np.ndarray, rank: np.ndarray) -> np.ndarray:
        """Each point as its rank, and the baseline's share below it and up to it."""
        points = values[starts[sample] + rank]
        # In ascending order, one search leaves the baseline's cache warm for the next.
        order, up_to = np.argsort(points), np.empty(len(points), np.intp)
        up_to[order] = np.searchsorted(baseline, points[order], "right")
        below, tied = up_to.copy(), baseline[up_to - 1] == points
        below[tied] = np.searchsorted(baseline, points[tied], "left")
        found = np.stack([rank, below / len(baseline), up_to / len(baseline)])
        np.maximum.at(best, sample, widest(sample, found, found))
        return found

    def widest(sample: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
        n = sizes[sample]
        return np.maximum((last[0] + 1) / n - first[2], last[1] - first[0] / n)

    grid = (sizes[:, None] - 1) * np.arange(_FIRST_BLOCKS + 1) // _FIRST_BLOCKS
    every = np.arange(len(starts))
    points = look_up(every.repeat(_FIRST_BLOCKS + 1), grid.ravel()).reshape(3, *grid.shape)
    sample = every.repeat(_FIRST_BLOCKS)
    first, last = points[:, :, :-1].reshape(3, -1), points[:, :, 1:].reshape(3, -1)
    while True:
        keep = (last[0] - first[0] > 1) & (widest(sample, first, last) > best[sample])
        if not keep.any():
            return best
        sample, first, last = sample[keep], first[:, keep], last[:, keep]
        middle = look_up(sample, ((first[0] + last[0]) // 2).astype(np.intp))
        sample = np.tile(sample, 2)
        first, last = np.hstack([first, middle]), np.hstack([middle, last])


def ks_p_value(baseline: np.ndarray, sample: np.ndarray) -> float:
    return float(ks_p_values(baseline, sample, np.array([0]), np.array([len(sample)]))[0])
