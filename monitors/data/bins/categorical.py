"""Cutting a categorical column into cells, with rare levels pooled."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.data import buckets
from monitors.data.bins.binned import Binned, DataQualityCounts, Ordinal, special_labels
from monitors.data.buckets import Buckets
from monitors.data.dataset import Dataset
from monitors.data.privacy import may_name
from monitors.data.side import levels_of
from monitors.stats.tally import Coded, tally
from riskmon_core.cells import is_among
from riskmon_core.errors import InputError
from riskmon_core.levels import bare_spelling, label_of, level_order
from riskmon_core.limits import MAX_BUCKETS
from riskmon_core.roles import Field

LEAST_ROWS_TO_NAME = 20
"""Where levels are pooled for their number, one with fewer rows than this is never named."""
_MOST_NOISE = 0.05


def bin_levels(data: Dataset, field: Field) -> Binned:
    if field.name in data.params.group_cuts:
        raise InputError(f"group_cuts needs a numerical column, but {field.name!r} is categorical.")
    sides = (data.baseline.side, data.sample.side)
    encoded = levels_of(field, sides)
    labels = encoded[0].labels
    coded = [Coded(levels.codes, len(labels) + 1) for levels in encoded]
    rows = np.stack([tally(own)[:-1] for own in coded])
    weighted = [
        own if side.weights is None else tally(codes, weights=side.weights)[:-1]
        for own, codes, side in zip(rows, coded, sides, strict=True)
    ]
    effective = sum(
        own * side.size.effective / (side.size.rows if side.weights is None else side.weights.sum())
        for own, side in zip(weighted, sides, strict=True)
    )

    # Cells: missing, each entry of special values, each named level, and the pooled rest.
    cell_of = np.zeros(len(labels) + 1, np.uint16)
    for number, entry in reversed(list(enumerate(field.special_values, start=1))):
        cell_of[:-1][is_among(labels, [label_of(value) for value in entry.values])] = number
    first = 1 + len(field.special_values)
    ordinary = np.flatnonzero((cell_of[:-1] == 0) & rows.any(axis=0))
    named = _named_levels(ordinary, rows)
    names = labels.take(named).to_pylist()
    # Those that the baseline has come first.
    order = sorted(level_order(names, field.kind), key=lambda i: rows[0, named[i]] == 0)
    named, names = named[order], [names[i] for i in order]
    cell_of[ordinary] = first + len(named)
    cell_of[named] = first + np.arange(len(named))
    n_cells = first + len(named) + 1
    cell_of = cell_of.astype(np.min_scalar_type(n_cells))

    def bucketed(shown: np.ndarray) -> Buckets:
        if len(ordinary) - shown.sum() == 1 and len(named) == len(ordinary):
            shown = np.ones_like(shown)  # A pool of one level hides nothing but its name.
        other = first + shown.sum()
        of_level = np.where(shown, first + np.cumsum(shown) - 1, other)
        kept = [name for name, show in zip(names, shown, strict=True) if show]
        pool = [buckets.OTHER] if len(kept) < len(ordinary) else []
        return Buckets(
            [buckets.MISSING, *special_labels(field), *kept, *pool],
            np.concatenate([np.arange(first), of_level, [other if pool else -1]]),
        )

    sizes, n_asked = [side.size.effective for side in sides], data.params.n_groups.get(field.name)
    counts = np.asarray(effective)[named]
    # Each bucket adds about 1 / n to the index by chance alone, so their number is bounded too.
    most_fine = max(10, int(_MOST_NOISE / (1 / sizes[0] + 1 / sizes[1])))
    judged = _largest(counts, most_fine) & (
        counts * min(sizes) / sum(sizes) >= buckets.LEAST_EXPECTED
    )
    fine = bucketed(judged)
    seen, fresh = rows[0, ordinary], rows[1, ordinary]
    binned = Binned(
        cells=(
            Coded(cell_of.take(coded[0].codes), n_cells),
            Coded(cell_of.take(coded[1].codes), n_cells),
        ),
        coarse=bucketed(_largest(counts, n_asked - 1 if n_asked else len(named))),
        fine=fine,
        missing_cell=0,
        quality=DataQualityCounts(
            n_novel=int(fresh[seen == 0].sum()),
            n_compared=(int(seen.sum()), int(fresh.sum())),
            n_met_once=int((seen == 1).sum()),
            respelt=_respelt(labels, rows, named),
        ),
        n_pooled=len(ordinary) - int(judged.sum()) if buckets.OTHER in fine.labels else 0,
        is_mostly_unique=any(2 * side[named].sum() < side[ordinary].sum() for side in rows),
    )
    if field.role != "score":
        return binned
    # Concept drift tests a predicted class too, in the order of its labels.
    rank = np.append(np.argsort(level_order(labels.to_pylist(), field.kind)), np.nan)
    ascending = np.argsort(rank[:-1])
    baseline, sample = (np.repeat(rank[ascending], own[ascending].astype(int)) for own in rows)
    return replace(binned, ordinal=Ordinal(baseline, sample, rank.take(coded[1].codes)))


def _named_levels(ordinary: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """All levels or, where they are too many or could be identifiers, the common ones."""
    counts = rows[:, ordinary].sum(axis=0)
    if len(ordinary) <= MAX_BUCKETS and not buckets.is_mostly_unique(len(counts), counts.sum()):
        return ordinary[may_name(rows[:, ordinary].max(axis=0))]
    return ordinary[_largest(counts, MAX_BUCKETS - 1) & (counts >= LEAST_ROWS_TO_NAME)]


def _respelt(labels: pa.Array, rows: np.ndarray, named: np.ndarray) -> tuple[str, int] | None:
    """Such levels stay apart, as they do for the model, but the finding names the cause."""
    known, new = named[rows[0, named] > 0], np.flatnonzero(rows[0] == 0)
    # Among very many codes, two that differ only in case are no slip of the keyboard.
    if not len(new) or len(labels) > MAX_BUCKETS:
        return None
    spelt = labels.take(known)
    twins = pc.index_in(bare_spelling(labels.take(new)), bare_spelling(spelt)).fill_null(-1)
    counts = np.bincount(twins.to_numpy() + 1, rows[1, new], minlength=len(known) + 1)[1:]
    return (spelt[int(counts.argmax())].as_py(), int(counts.sum())) if counts.any() else None


def _largest(counts: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the largest. Equal counts stay or go together, whatever the row order."""
    if len(counts) <= most:
        return np.ones(len(counts), bool)
    return counts > np.partition(counts, -most - 1)[-most - 1] * (1 + 1e-9)
