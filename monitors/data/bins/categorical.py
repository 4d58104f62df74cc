"""Cutting a categorical column into cells, with rare levels pooled."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitors.data import buckets
from monitors.data.bins.binned import Binned, CellKinds, Ordinal, special_labels
from monitors.data.buckets import Buckets
from monitors.data.dataset import Dataset
from monitors.data.privacy import may_name
from monitors.data.side import levels_of
from monitors.stats.sampling import WEIGHT
from monitors.stats.tally import Coded, tally
from riskmon_core.cells import is_among
from riskmon_core.errors import InputError
from riskmon_core.levels import bare_spelling, label_of, level_order, recoded
from riskmon_core.limits import MAX_BUCKETS
from riskmon_core.roles import Field

LEAST_ROWS_TO_NAME = 20
"""Where levels are pooled for their number, one with fewer rows than this is never named."""
_MOST_NOISE = 0.05
_UNSEEN, _MET_ONCE, _KNOWN, _RESPELT, _N_KINDS = range(5)


def bin_levels(data: Dataset, field: Field) -> Binned:
    if field.name in data.params.group_cuts:
        raise InputError(f"group_cuts needs a numerical column, but {field.name!r} is categorical.")
    sides = (data.baseline.side, data.sample.side)
    encoded = levels_of(field, sides)
    labels = encoded[0].labels
    coded = [Coded(levels.codes, len(labels) + 1) for levels in encoded]
    rows = np.stack([tally(table_counts)[:-1] for table_counts in coded])
    weighted = [
        table_counts if side.weights is None else tally(codes, weights=side.weights)[:-1]
        for table_counts, codes, side in zip(rows, coded, sides, strict=True)
    ]
    sizes = [scored.design.least_size for scored in data.sides]
    effective = sum(
        weights * size / scored.design.whole.counts[WEIGHT]
        for weights, size, scored in zip(weighted, sizes, data.sides, strict=True)
    )

    # Cells: missing, each special value, each named level, and the kinds of pooled level.
    specials = _single_specials(field)
    cell_of = np.zeros(len(labels) + 1, np.uint16)
    for number, code in reversed(list(enumerate(specials, start=1))):
        cell_of[:-1][is_among(labels, [code])] = number
    first = 1 + len(specials)
    ordinary = np.flatnonzero((cell_of[:-1] == 0) & rows.any(axis=0))
    named = _named_levels(ordinary, rows)
    names = labels.take(named).to_pylist()
    # Those that the baseline has come first.
    order = sorted(level_order(names, field.kind), key=lambda i: rows[0, named[i]] == 0)
    named, names = named[order], [names[i] for i in order]
    respelt, example = _respelt(labels, rows, named)
    level_kinds = np.where(
        respelt, _RESPELT, data.baseline.design.clusters_in(coded[0])[:-1].clip(0, _KNOWN)
    )
    cell_of[ordinary] = first + len(named) + level_kinds[ordinary]
    cell_of[named] = first + np.arange(len(named))
    cell_kinds = np.concatenate([np.full(first, -1), level_kinds[named], np.arange(_N_KINDS)])
    cell_of = cell_of.astype(np.min_scalar_type(len(cell_kinds)))

    def bucketed(shown: np.ndarray, special: list[str], of_special: Iterable[int]) -> Buckets:
        if len(ordinary) - shown.sum() == 1 and len(named) == len(ordinary):
            shown = np.ones_like(shown)  # A pool of one level hides nothing but its name.
        other = 1 + len(special) + shown.sum()
        of_level = np.where(shown, len(special) + np.cumsum(shown), other)
        kept = [name for name, show in zip(names, shown, strict=True) if show]
        pool = [buckets.OTHER] if len(kept) < len(ordinary) else []
        return Buckets(
            [buckets.MISSING, *special, *kept, *pool],
            np.array([0, *of_special, *of_level, *[other if pool else -1] * _N_KINDS]),
        )

    counts, n_asked = np.asarray(effective)[named], data.params.n_groups.get(field.name)
    # Each bucket adds about 1 / n to the index by chance alone, so their number is bounded too.
    most_fine = max(10, int(_MOST_NOISE / (1 / sizes[0] + 1 / sizes[1])))
    judged = _largest(counts, most_fine) & (
        counts * min(sizes) / sum(sizes) >= buckets.LEAST_EXPECTED
    )
    fine = bucketed(judged, list(specials), range(1, first))
    # A new level has a finding of its own.
    is_single = np.concatenate(
        [[False], np.ones(first - 1, bool), rows[0, named] > 0, [False] * _N_KINDS]
    )
    single = [f"the special value {code}" for code in specials]
    single += [
        f"the level {name}" for name, level in zip(names, named, strict=True) if rows[0, level]
    ]
    binned = Binned(
        cells=(
            Coded(recoded(coded[0].codes, cell_of), len(cell_kinds)),
            Coded(recoded(coded[1].codes, cell_of), len(cell_kinds)),
        ),
        coarse=bucketed(
            _largest(counts, n_asked - 1 if n_asked else len(named)),
            special_labels(field),
            (1 + entry for entry in specials.values()),
        ),
        fine=fine,
        kinds=CellKinds(
            missing=np.arange(len(cell_kinds)) == 0,
            ordinary=cell_kinds >= 0,
            novel=np.isin(cell_kinds, (_UNSEEN, _RESPELT)),
            met_once=cell_kinds == _MET_ONCE,
            infinite=np.zeros(len(cell_kinds), bool),
            respelt=cell_kinds == _RESPELT,
            respelt_example=example,
        ),
        single_values=Buckets(single, np.where(is_single, np.cumsum(is_single) - 1, -1)),
        n_pooled=len(ordinary) - int(judged.sum()) if buckets.OTHER in fine.labels else 0,
        is_mostly_unique=any(2 * side[named].sum() < side[ordinary].sum() for side in rows),
    )
    if field.role != "score":
        return binned
    # Concept drift tests a predicted class too, in the order of its labels.
    rank = np.append(np.argsort(level_order(labels.to_pylist(), field.kind)), np.nan).astype(
        np.float32
    )
    ascending = np.argsort(rank[:-1])
    baseline, sample = (
        np.repeat(rank[ascending], table_counts[ascending].astype(int)) for table_counts in rows
    )
    return replace(binned, ordinal=Ordinal(baseline, sample, lambda: rank[coded[1].codes]))


def _named_levels(ordinary: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """All levels or, where they are too many or could be identifiers, the common ones."""
    counts = rows[:, ordinary].sum(axis=0)
    if len(ordinary) <= MAX_BUCKETS and not buckets.is_mostly_unique(len(counts), counts.sum()):
        return ordinary[may_name(rows[:, ordinary].max(axis=0))]
    return ordinary[_largest(counts, MAX_BUCKETS - 1) & (counts >= LEAST_ROWS_TO_NAME)]


def _single_specials(field: Field) -> dict[str, int]:
    """Each special value, and the entry that lists it first."""
    entries: dict[str, int] = {}
    for number, entry in enumerate(field.special_values):
        for value in entry.values:
            entries.setdefault(label_of(value), number)
    return entries


def _respelt(labels: pa.Array, rows: np.ndarray, named: np.ndarray) -> tuple[np.ndarray, str]:
    """Such levels stay apart, as they do for the model, but a finding names the commonest."""
    known, new = named[rows[0, named] > 0], np.flatnonzero(rows[0] == 0)
    respelt = np.zeros(len(labels), bool)
    # Among very many codes, two that differ only in case are no slip of the keyboard.
    if not len(new) or len(labels) > MAX_BUCKETS:
        return respelt, ""
    spelt = labels.take(known)
    twins = (
        pc.index_in(bare_spelling(labels.take(new)), bare_spelling(spelt)).fill_null(-1).to_numpy()
    )
    respelt[new] = twins >= 0
    counts = np.bincount(twins + 1, rows[1, new], minlength=len(known) + 1)[1:]
    return respelt, spelt[int(counts.argmax())].as_py() if counts.any() else ""


def _largest(counts: np.ndarray, most: int) -> np.ndarray:
    """At most `most` of the largest. Equal counts stay or go together, whatever the row order."""
    if len(counts) <= most:
        return np.ones(len(counts), bool)
    return counts > np.partition(counts, -most - 1)[-most - 1] * (1 + 1e-9)
