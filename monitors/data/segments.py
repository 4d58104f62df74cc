"""The columns whose levels are each judged as the whole sample is."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitors.data.side import Side, levels_of
from monitors.stats.tally import Coded
from riskmon_core.roles import Field


@dataclass(frozen=True)
class Segments:
    name: str
    labels: tuple[str, ...]
    rows: tuple[Coded, ...]
    """Of the baseline and the sample. The last code means that the level is missing."""


def read_segments(field: Field, sides: Sequence[Side]) -> Segments:
    for side in sides:
        side.table.require([field.name], "the parameter segments")
    levels = levels_of(field, sides)
    labels = tuple(levels[0].labels.to_pylist())
    return Segments(
        field.name, labels, tuple(Coded(side.codes, len(labels) + 1) for side in levels)
    )
