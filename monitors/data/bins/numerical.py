"""Cutting a numerical column into cells. One sort a side serves its quantiles, range and KS."""

import numpy as np

from monitors.data import buckets
from monitors.data.bins import spikes
from monitors.data.bins.binned import Binned, CellKinds, Ordinal, special_labels
from monitors.data.bins.segment_edges import segment_edges
from monitors.data.bins.values import SideValues
from monitors.data.bins.word_codes import bucket_word_codes
from monitors.data.buckets import Buckets, number_in_words
from monitors.data.dataset import Dataset
from monitors.stats.ordered import Ordered
from riskmon_core.roles import Field

TAIL = 0.01
MOSTLY = 0.5
_LARGEST = np.finfo(float).max


def bin_numbers(data: Dataset, field: Field) -> Binned:
    numbers = [SideValues(scored.side, field.name) for scored in data.sides]
    baseline, sample = numbers[0].ordered(data.baseline.weights), numbers[1].ordered()
    ordinary = baseline.without(field.all_special_numbers)
    finite = _finite(ordinary.values)
    least_size = min(scored.design.least_size for scored in data.sides)

    coarse, fine = _coarse_edges(ordinary, field, data), buckets.fine_edges(ordinary, least_size)
    if (scale := data.target.scale) and scale.is_falling and scale.column == field.name:
        fine = buckets.falling_fine_edges(ordinary, least_size)
    tails = ordinary.quantiles(np.array([TAIL, 1 - TAIL])) if len(finite) else np.empty(0)
    peaks, n_searched = spikes.find_spikes(
        finite, _finite(sample.without(field.all_special_numbers).values)
    )
    usual, others = _mostly_constant(ordinary)
    other_edges = (
        buckets.fine_edges(others, least_size * others.total / ordinary.total)
        if len(usual)
        else usual
    )
    has_infinite = any(len(_finite(side.values)) < len(side.values) for side in (baseline, sample))
    crowded = segment_edges(data, numbers[0].by_row, field.all_special_numbers, fine)
    cuts = {
        **{segment: buckets.loosened(*found) for segment, found in crowded.items()},
        "coarse": buckets.loosened(coarse, ordinary),
        "fine": buckets.loosened(fine, ordinary),
        "others": buckets.loosened(other_edges, others),
        "tails": _outside(tails),
        "range": _outside(finite[[0, -1]] if len(finite) else finite),
        "usual": _outside(np.repeat(usual, 2)),
        "peaks": np.column_stack(spikes.around(peaks)).ravel(),
        "finite": np.array([-_LARGEST, _LARGEST] if has_infinite else []),
    }
    # Cells: the spans between all those cuts, missing, each special value and each word.
    edges, specials = np.unique(np.concatenate(list(cuts.values()))), _single_specials(field)
    before, now = (side.cut(edges, [values for _, values in specials]) for side in numbers)
    words = bucket_word_codes(field, (before, now), (numbers[0].word_codes, numbers[1].word_codes))
    n_spans, n_specials = len(edges) + 1, len(specials) + len(words.labels)
    span = {name: np.searchsorted(each, np.append(edges, np.inf)) for name, each in cuts.items()}
    codes = [number_in_words(values[0]) for _, values in specials] + words.labels

    def of_spans(labels: list[str], bucket: np.ndarray) -> Buckets:
        return Buckets(labels, np.append(bucket, np.full(1 + n_specials, -1)))

    def fine_buckets(name: str, edges: np.ndarray) -> Buckets:
        return Buckets(
            [buckets.MISSING, *codes, *buckets.interval_labels(edges)],
            np.append(1 + n_specials + span[name], np.arange(1 + n_specials)),
        )

    def kind(spans: np.ndarray | bool) -> np.ndarray:
        return np.append(np.broadcast_to(spans, n_spans), np.zeros(1 + n_specials, bool))

    # ModelOp has one bucket for each entry of the special values.
    entries, entry_of = special_labels(field), [entry for entry, _ in specials]
    for word, entry in zip(words.labels, words.entries, strict=True):
        entry_of.append(len(entries) if entry is None else entry)
        entries += [word] * (entry is None)
    is_other = span["usual"] != 1
    # A value has an odd span. The other values of a mostly constant column count as one level.
    single = np.where(
        span["peaks"] % 2, span["peaks"] // 2, np.where(is_other & bool(len(usual)), len(peaks), -1)
    )
    rest = [f"values other than {number_in_words(value)}" for value in usual.tolist()]
    names = [f"the value {number_in_words(value)}" for value in peaks.tolist()] + rest
    return Binned(
        cells=words.cells,
        coarse=Buckets(
            [buckets.MISSING, *entries, *buckets.modelop_labels(coarse)],
            np.array([*(1 + len(entries) + span["coarse"]), 0, *(1 + entry for entry in entry_of)]),
        ),
        fine=fine_buckets("fine", fine),
        fine_by_segment={name: fine_buckets(name, found[0]) for name, found in crowded.items()},
        kinds=CellKinds(
            missing=np.arange(n_spans + 1 + n_specials) == n_spans,
            ordinary=kind(True),
            novel=kind(bool(len(finite)) & (span["range"] != 1) & (span["finite"] == has_infinite)),
            met_once=kind(False),
            infinite=kind(span["finite"] != has_infinite),
            respelt=kind(False),
            new_words=words.new,
        ),
        single_values=Buckets(
            [*names, *(f"the special value {code}" for code in codes)],
            np.concatenate([single, [-1], len(names) + np.arange(n_specials)]),
        ),
        tails=of_spans(
            [
                f"{side} {number_in_words(end)}"
                for side, end in zip(("below", "above"), tails.tolist(), strict=True)
            ],
            np.array([0, -1, 1])[span["tails"]],
        )
        if len(cuts["tails"])
        else None,
        other_values=of_spans(
            buckets.interval_labels(other_edges), np.where(is_other, span["others"], -1)
        )
        if len(usual) and len(other_edges)
        else None,
        n_values_searched=n_searched,
        unparsed=sum(
            (
                scored.side.count(found.is_unparsed & (cells.codes == n_spans))
                for scored, found, cells in zip(data.sides, numbers, words.cells, strict=True)
                if found.is_unparsed is not None
            ),
            np.zeros(3),
        ),
        ordinal=Ordinal(baseline.values, sample.values, numbers[1].by_row),
    )


def _coarse_edges(ordinary: Ordered, field: Field, data: Dataset) -> np.ndarray:
    if field.name in data.params.group_cuts:
        return np.unique(data.params.group_cuts[field.name])
    n_buckets = data.params.n_groups.get(field.name, 2)
    return buckets.quantile_edges(ordinary, n_buckets, whole=field.type in ("int", "long"))


def _mostly_constant(ordinary: Ordered) -> tuple[np.ndarray, Ordered]:
    """The value that most rows have, if there is one, and the other values."""
    if ordinary.total:
        median = ordinary.quantiles(np.array([0.5]))
        tied = ordinary.weight_before(median, "right") - ordinary.weight_before(median, "left")
        if tied[0] > MOSTLY * ordinary.total and np.isfinite(median[0]):
            return median, ordinary.without(median.tolist())
    return np.empty(0), ordinary


def _outside(ends: np.ndarray) -> np.ndarray:
    """The two cuts that just enclose a range."""
    if not len(ends) or not np.isfinite(ends).all():
        return np.empty(0)
    below, above = spikes.around(ends)
    return np.array([below[0], above[1]])


def _single_specials(field: Field) -> list[tuple[int, list[float]]]:
    """Each special value with its float32 twin, and the entry that lists it first."""
    twins: dict[float, tuple[int, list[float]]] = {}
    for entry, values in enumerate(field.special_numbers):
        for value in values:
            key = float(np.float32(value)) if value % 1 > 0 else value
            twins.setdefault(key, (entry, []))[1].append(value)
    return list(twins.values())


def _finite(ascending: np.ndarray) -> np.ndarray:
    start = np.searchsorted(ascending, -np.inf, "right")
    return ascending[start : np.searchsorted(ascending, np.inf)]
