"""Both tables by band of the score."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from monitors.data import buckets
from monitors.data.outcomes.event_counts import EventCounts
from monitors.data.outcomes.rows import Outcomes, Target
from monitors.data.outcomes.score_bins import UNLABELLED, binary_labels
from monitors.data.privacy import LEAST_ROWS, pooled_ends
from monitors.data.sampling.design import SamplingDesign
from monitors.stats.ordered import Ordered
from monitors.stats.tally import Coded, cut, tally

_MOST_SINGLE_VALUES = 30


@dataclass(frozen=True)
class Bands:
    """The riskiest first."""

    names: list[str]
    baseline: EventCounts | None
    sample: EventCounts


def cut_bands(target: Target, sides: Sequence[tuple[Outcomes, SamplingDesign]]) -> Bands | None:
    """The baseline's deciles, or each value of a score that has few. None without labels."""
    scale, scored = target.scale, [side for side in sides if side[0].score is not None]
    if not scale or not target.is_scorecard or not scored:
        return None
    scores = [outcomes.score for outcomes, _ in scored if outcomes.score is not None]
    labels = [binary_labels(outcomes, target, design.n_rows) for outcomes, design in scored]
    values = np.unique(np.concatenate([pd.unique(score) for score in scores]))
    values = values[~np.isnan(values)]
    edges, is_whole = values[:-1], (np.floor(values) == values).all()
    if not (has_few := bool(scale.grades) or len(values) <= _MOST_SINGLE_VALUES):
        edges_of = buckets.falling_fine_edges if scale.is_falling else buckets.fine_edges
        _, design = scored[0]
        edges = edges_of(Ordered.of(scores[0], design.weights), design.least_size)
        edges = np.unique(np.floor(edges)) if is_whole else edges
    narrow = [cut(score, edges) for score in scores]
    rows = np.array(
        [tally(*pair)[:-1, :UNLABELLED].sum(1) for pair in zip(narrow, labels, strict=True)]
    )
    if rows.sum(axis=1).max() < LEAST_ROWS:
        return None
    ends = pooled_ends(*rows)
    if scale.is_falling:
        ends = ends[-1] - np.append(0, pooled_ends(*rows[:, ::-1]))[-2::-1]
    names = _band_names(edges[ends[:-1] - 1], is_whole)
    if has_few:
        spans = (values[[first, end - 1]] for first, end in pairwise([0, *ends]))
        names = [" to ".join(dict.fromkeys(map(scale.spell, span))) for span in spans]
    band = np.searchsorted(ends, np.arange(len(edges) + 1), "right")
    if not scale.is_falling:
        band, names = len(ends) - 1 - band, names[::-1]
    recode = np.append(band, len(ends)).astype(np.uint8)
    *before, now = (
        EventCounts.of(
            Coded(recode.take(codes.codes), len(ends) + 1), label, outcomes.probability, design
        )
        for (outcomes, design), codes, label in zip(scored, narrow, labels, strict=True)
    )
    return Bands(names, before[0] if before else None, now)


def _band_names(edges: np.ndarray, is_whole: bool) -> list[str]:
    """Whole points are named as a scorecard names them, such as `606 to 646`."""
    if not is_whole or not len(edges):
        return buckets.interval_labels(edges)
    tops = [int(top) for top in np.floor(edges)]
    inner = [f"{low + 1} to {top}" if top > low + 1 else f"{top}" for low, top in pairwise(tops)]
    return [f"up to {tops[0]}", *inner, f"from {tops[-1] + 1}"]
