"""Whether the master scale's PDs follow the order of its grades' names."""

from collections.abc import Iterator, Mapping
from itertools import pairwise

from monitors.data.outcomes.grades import order_by_name
from monitors.findings.evidence import Note


def order_of_scale(scale: Mapping[str, float]) -> Iterator[Note]:
    """Either end may be the safer. A name without a place, such as NR, has no say."""
    placed = [name for name in scale if order_by_name([name])]
    steps = list(pairwise(placed[i] for i in order_by_name(placed) or ()))
    rises = [(a, b) for a, b in steps if scale[a] < scale[b]]
    falls = [(a, b) for a, b in steps if scale[a] > scale[b]]
    if rises and falls:
        rises_overall = scale[steps[0][0]] < scale[steps[-1][1]]
        _, _, against = min(
            (len(rises), rises_overall, rises), (len(falls), not rises_overall, falls)
        )
        pairs = [f"{a} has {scale[a]:.2%} and {b} has {scale[b]:.2%}" for a, b in against]
        message = f"The master_scale's PDs go against the order of its grades: {'; '.join(pairs)}."
        yield Note("backtest", "master_scale", "master_scale_order", "warn", 0, message)
