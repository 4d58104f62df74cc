"""Matching the column names that people type with those that a table has."""

import unicodedata
from collections.abc import Iterable


def fold(name: object) -> str:
    """A name without what people don't see or mean: outer spaces, letter case, accent encoding."""
    return unicodedata.normalize("NFKC", str(name)).strip("\ufeff \t").casefold()


class ColumnIndex:
    def __init__(self, columns: Iterable[object]) -> None:
        self._exact: dict[str, list[int]] = {}
        self._folded: dict[str, list[int]] = {}
        for position, column in enumerate(columns):
            self._exact.setdefault(str(column).strip(), []).append(position)
            self._folded.setdefault(fold(column), []).append(position)

    def positions(self, name: str) -> list[int]:
        """The columns that `name` can mean. An exact match hides the loose ones."""
        return self._exact.get(name.strip()) or self._folded.get(fold(name), [])
