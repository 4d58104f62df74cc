"""From the logged codes to the features that they stand for."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np

from monitors.data.dataset import Dataset
from monitors.data.privacy import LEAST_ROWS
from riskmon_core.errors import InputError, suggestion
from riskmon_core.levels import label_of, read_levels
from riskmon_core.names import ColumnIndex, fold

EMPTY, POLICY, UNKNOWN = -1, -2, -3
_FILLERS = ("0", "-", "none", "null", "nan", "na", "n/a")
"""What systems write into an unused slot. Any of them can be declared as a code."""


@dataclass(frozen=True)
class Logged:
    """A reason is a set of features. Codes for the same features are one reason."""

    names: list[str]
    members: np.ndarray
    """(reasons, features), true where the reason stands for the feature."""
    rivals: np.ndarray
    """The reasons that are ranked. They hold each feature once."""
    cells: np.ndarray
    """(rows, reason columns): a reason, or EMPTY, POLICY or UNKNOWN."""
    unknown: list[str]
    """The commonest first. Rare ones may be notes about a person, and are left out."""


def read_logged(data: Dataset, features: list[str]) -> Logged:
    reasons: dict[frozenset[int], list[str]] = {}
    meanings: dict[str, frozenset[int] | None] = {}
    for code, named in data.params.reason_codes.items():
        meaning = _positions(code, named, features, data.roles.names) if named else None
        if meanings.setdefault(_key(code), meaning) != meaning:
            raise InputError(
                f"reason_codes has {code[:40]!r} twice, in another case or with other zeros in "
                "front. Keep one."
            )
        if meaning is not None:
            reasons.setdefault(meaning, []).append(code)
    rivals, ranked = set(), set[int]()
    for meaning in sorted(reasons, key=lambda each: (len(each), sorted(each))):
        if meaning and not meaning & ranked:
            rivals.add(meaning)
            ranked |= meaning
    for position, name in enumerate(features):
        reasons.setdefault(alone := frozenset([position]), [name])
        meanings.setdefault(_key(name), alone)
        rivals |= set() if position in ranked else {alone}
    reasons = {meaning: sorted(reasons[meaning]) for meaning in sorted(reasons, key=sorted)}
    numbers = {meaning: number for number, meaning in enumerate(reasons)}
    lookup = dict.fromkeys(_FILLERS, EMPTY)
    lookup |= {key: POLICY if one is None else numbers[one] for key, one in meanings.items()}

    side = data.sample.side
    levels = read_levels([side.table.column(name) for name in data.params.reason_columns])
    labels = levels[0].labels.to_pylist()
    recode = np.array([*(lookup.get(_key(label), UNKNOWN) for label in labels), EMPTY], np.int32)
    codes = np.column_stack([side.keep(each.codes) for each in levels])
    cells = recode[codes]
    # By rows, since a note on one person may fill several columns.
    unknown = np.sort(np.where(cells == UNKNOWN, codes, len(labels)))
    is_last = np.diff(unknown, append=len(labels)) > 0
    strays = Counter(labels[code] for code in unknown[is_last])
    members = np.zeros((len(reasons), len(features)), bool)
    for meaning, number in numbers.items():
        members[number, list(meaning)] = True
    return Logged(
        [", ".join(each) for each in reasons.values()],
        members,
        np.array([numbers[each] for each in reasons if each in rivals], np.intp),
        cells,
        [
            code
            for code in sorted(strays, key=lambda c: (-strays[c], c))
            if strays[code] >= LEAST_ROWS
        ],
    )


def _key(code: str) -> str:
    """The same for `Debt ratio` and `DEBT_RATIO`, and for 7, 7.0 and 07."""
    words = re.sub(r"[\s_]+", " ", fold(label_of(code)))
    return re.sub(r"^0*(\d+)(\.0*)?$", r"\1", words)


def _positions(
    code: str, named: list[str], features: list[str], columns: list[str]
) -> frozenset[int]:
    """A column that the model does not read costs nothing, so its code is never borne out."""
    index, known = ColumnIndex(features), [*features, *columns]
    for name in named:
        if not ColumnIndex(known).positions(name):
            raise InputError(
                f"reason_codes maps {code[:40]!r} to {name[:80]!r}, which is no column. For a "
                f"policy rule, give an empty list. {suggestion(name, known)}"
            )
    return frozenset(position for name in named for position in index.positions(name))
