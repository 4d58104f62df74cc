"""The two-sample Kolmogorov-Smirnov test, for many samples against one baseline."""

import numpy as np
from scipy import special, stats

MOST_ROWS_FOR_EXACT = 10_000  # SciPy's own switch
MOST_SAMPLES_FOR_EXACT = 100
_LEAST_SIZE_FOR_SERIES = 1_000
_FIRST_BLOCKS = 32


def ks_p_values(
    baseline: np.ndarray, values: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> np.ndarray:
    """For each sample `values[start:end]`. All are sorted and free of NaN. NaN if one is empty."""
    p_values = np.full(len(starts), np.nan)
    tested = np.flatnonzero(ends > starts)
    if not len(baseline) or not len(tested):
        return p_values
    starts, ends = starts[tested], ends[tested]
    sizes = np.round(len(baseline) * (ends - starts) / (len(baseline) + ends - starts)).clip(1)
    gaps = ks_statistics(baseline, values, starts, ends)
    # Vrbik's correction of the limiting law is within 3e-5 of the exact one from 1,000 rows.
    z = gaps * np.sqrt(sizes)
    p_values[tested] = special.kolmogorov(z + 1 / (6 * np.sqrt(sizes)) + (z - 1) / (4 * sizes))
    if len(tested) <= MOST_SAMPLES_FOR_EXACT:
        for position, start, end, gap, size in zip(tested, starts, ends, gaps, sizes, strict=True):
            if max(len(baseline), end - start) <= MOST_ROWS_FOR_EXACT:
                p_values[position] = stats.ks_2samp(baseline, values[start:end]).pvalue
            elif size < _LEAST_SIZE_FOR_SERIES:
                p_values[position] = stats.kstwo.sf(gap, int(size))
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
        up_to = np.searchsorted(baseline, points, "right")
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
