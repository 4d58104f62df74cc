"""Words that stand for a number, such as `Exempt`, each get a bucket as special values do."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from monitors.data.privacy import LEAST_ROWS
from monitors.stats.tally import Coded
from riskmon_core.levels import label_of
from riskmon_core.roles import Field


@dataclass(frozen=True)
class WordBuckets:
    cells: tuple[Coded, Coded]
    labels: list[str]
    """Of the cells that were added, after those of the special values."""
    entries: list[int | None]
    """For each of them, the entry of the schema's special values that lists it."""
    new: tuple[tuple[int, str], ...]
    """The cell and name of each unlisted code that the baseline lacks, commonest first."""


def bucket_word_codes(
    field: Field,
    cells: tuple[Coded, Coded],
    words: tuple[pd.Categorical | None, pd.Categorical | None],
) -> WordBuckets:
    """A word that the schema does not list and few rows have is a slip, and stays missing."""
    before, now = (Counter({} if side is None else dict(side.value_counts())) for side in words)
    size = cells[0].size
    declared = {
        label_of(value): number
        for number, entry in reversed(list(enumerate(field.special_values)))
        for value in entry.values
    }
    labels = sorted(w for w, n in (before | now).items() if n >= LEAST_ROWS or w in declared)
    cell_of = {word: size + number for number, word in enumerate(labels)}

    def recoded(side: Coded, side_words: pd.Categorical | None) -> Coded:
        codes = side.codes
        if side_words is not None:
            moved = np.array([*(cell_of.get(w, -1) for w in side_words.categories), -1])
            moved = moved[side_words.codes]
            codes = np.where(moved < 0, codes, moved).astype(np.min_scalar_type(size + len(labels)))
        return Coded(codes, size + len(labels))

    new = sorted((w for w in labels if not before[w] and w not in declared), key=lambda w: -now[w])
    return WordBuckets(
        (recoded(cells[0], words[0]), recoded(cells[1], words[1])),
        labels,
        [declared.get(word) for word in labels],
        tuple((cell_of[word], word) for word in new),
    )
