"""A gap between two groups' mean scores, split among the features."""

from typing import Any, NamedTuple

import numpy as np

from monitors.stats.intervals import Estimate, Z, divide


class Explained(NamedTuple):
    """One group: the attributions of a draw of its rows, and what is known of all its rows."""

    attributions: np.ndarray
    scores: np.ndarray
    n_drawn: float
    mean: float
    variance: float
    n: float
    """Both sizes are effective ones."""


def split_gap(group: Explained, other: Explained) -> tuple[Estimate, Estimate]:
    """The gap in mean score, and each feature's part of it. The parts add up to the gap.

    A part is the gap in the feature's mean attribution, with two corrections. Attributions in
    other units, such as log-odds, are scaled to the score's. And where the draws' gap differs from
    that of all rows, each feature takes its regression's share of the difference.
    """
    sides = group, other
    columns = [
        np.column_stack([s.attributions, s.attributions.sum(axis=1), s.scores]) for s in sides
    ]
    centred = [each - each.mean(axis=0) for each in columns]
    drawn = columns[0].mean(axis=0) - columns[1].mean(axis=0)
    gaps, total_gap, score_gap = drawn[:-2], drawn[-2], drawn[-1]
    with_total: Any = sum(
        c.T @ c[:, -2] / len(c) / s.n_drawn for c, s in zip(centred, sides, strict=True)
    )
    # The ratio of the two gaps, which gives way to the slope within groups where they are noise.
    scope = max(total_gap**2 + with_total[-2], 1e-300)
    scale = (score_gap * total_gap + with_total[-1]) / scope
    slopes = divide(with_total[:-2], with_total[-2]) if with_total[-2] > 1e-12 * scope else None
    if slopes is None:
        slopes = gaps / total_gap if total_gap else np.full(len(gaps), 1 / len(gaps))

    gap = group.mean - other.mean
    parts, variance = scale * gaps + slopes * (gap - scale * total_gap), np.zeros(len(gaps))
    leverage = (gaps - slopes * total_gap) * total_gap / scope
    for side, rows in zip(sides, centred, strict=True):
        attributions, totals, scores = rows[:, :-2], rows[:, -2:-1], rows[:, -1:]
        of_draw = scale * (attributions - slopes * totals) + leverage * (scores - scale * totals)
        variance += (of_draw + slopes * scores).var(axis=0, ddof=1) / side.n
        variance += of_draw.var(axis=0, ddof=1) * max(1 / side.n_drawn - 1 / side.n, 0)
    margin, margins = Z * np.sqrt(sum(s.variance / s.n for s in sides)), Z * np.sqrt(variance)
    return Estimate(gap, gap - margin, gap + margin), Estimate(
        parts, parts - margins, parts + margins
    )
