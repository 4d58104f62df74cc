"""Cutting a numerical column into cells. One sort a side serves its quantiles, range and KS."""

import numpy as np

from monitors.data import buckets
from monitors.data.bins.binned import Binned, DataQualityCounts, Ordinal, special_labels
from monitors.data.bins.word_codes import bucket_word_codes
from monitors.data.buckets import Buckets
from monitors.data.dataset import Dataset
from monitors.stats.ordered import Ordered
from monitors.stats.tally import cut
from riskmon_core.roles import Field


def bin_numbers(data: Dataset, field: Field) -> Binned:
    sides, specials = (data.baseline.side, data.sample.side), field.special_numbers
    excluded = field.all_special_numbers

    numbers = sides[0].numbers(field.name)
    baseline = Ordered.of(numbers.values, sides[0].weights)
    ordinary = baseline.without(excluded)
    if field.name in data.params.group_cuts:
        coarse = np.unique(data.params.group_cuts[field.name])
    else:
        n_buckets = data.params.n_groups.get(field.name, 2)
        coarse = buckets.quantile_edges(ordinary, n_buckets, whole=field.type in ("int", "long"))
    fine = buckets.fine_edges(ordinary, min(side.size.effective for side in sides))
    edges = np.union1d(coarse, fine)
    cuts = buckets.loosened(edges, ordinary)
    baseline_cells, n_unparsed = cut(numbers.values, cuts, specials), numbers.n_unparsed
    baseline_words = numbers.word_codes
    finite = _finite(ordinary.values)
    known_range, n_in_range = finite[[0, -1]] if len(finite) else None, len(finite)
    del numbers, ordinary, finite  # At ten million rows, each is 80 MB.

    numbers = sides[1].numbers(field.name)
    sample_cells = cut(numbers.values, cuts, specials)
    words = bucket_word_codes(
        field, (baseline_cells, sample_cells), (baseline_words, numbers.word_codes)
    )
    sample = Ordered.of(numbers.values)
    finite = _finite(sample.without(excluded).values)
    outside = 0
    if known_range is not None:
        known_range = known_range + buckets.slack(known_range) * [-1, 1]
        inside = np.searchsorted(finite, known_range[1], "right") - np.searchsorted(
            finite, known_range[0]
        )
        outside = len(finite) - int(inside)

    def bucketed(own: np.ndarray, labels: list[str]) -> Buckets:
        first = 1 + len(specials) + len(words.labels)
        of_cell = first + np.searchsorted(own, np.append(edges, np.inf))
        return Buckets(
            [buckets.MISSING, *special_labels(field), *words.labels, *labels],
            np.append(of_cell, range(first)),
        )

    return Binned(
        cells=words.cells,
        coarse=bucketed(coarse, buckets.modelop_labels(coarse)),
        fine=bucketed(fine, buckets.interval_labels(fine)),
        missing_cell=len(edges) + 1,
        quality=DataQualityCounts(
            n_unparsed=n_unparsed + numbers.n_unparsed - words.n_bucketed,
            new_word_code=words.new,
            n_infinite=sum(len(o.values) - len(_finite(o.values)) for o in (baseline, sample)),
            n_novel=outside,
            n_compared=(n_in_range, len(finite)),
        ),
        ordinal=Ordinal(baseline.values, sample.values, numbers.values),
    )


def _finite(ascending: np.ndarray) -> np.ndarray:
    start = np.searchsorted(ascending, -np.inf, "right")
    return ascending[start : np.searchsorted(ascending, np.inf)]
