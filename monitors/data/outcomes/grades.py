"""Rating grades: their names, their order and their PDs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from monitors.data.side import Side, levels_of
from monitors.stats.tally import Coded
from riskmon_core.errors import InputError, listing
from riskmon_core.levels import label_of
from riskmon_core.limits import MAX_GRADES
from riskmon_core.roles import Field

_LETTERED = re.compile(r"(?P<letters>([a-z])(\2*|a*))(?P<notch>\d*)(?P<sign>[-+]?)")
_NUMBERED = re.compile(r"(?P<stem>[^\d-]*|\D*[^\d\s]-)(?P<number>-?\d+(\.\d+)?)(?P<rest>[a-z+-]?)")
_SIGNS = {"+": 0, "": 1, "-": 2}


@dataclass(frozen=True)
class Grades:
    names: tuple[str, ...]
    rows: tuple[Coded, ...]
    """Of each column that was read. The last code means that there is no grade."""

    def ordered(self, order: Sequence[int] | np.ndarray) -> "Grades":
        recode = np.append(np.argsort(order), len(order)).astype(np.uint8)
        return Grades(
            tuple(self.names[position] for position in order),
            tuple(Coded(recode.take(rows.codes), rows.size) for rows in self.rows),
        )


def read_grades(
    columns: Sequence[tuple[Field, Side]], master_scale: Mapping[str, float] | None
) -> Grades:
    """Those of the master scale, else those met, in no set order. Letter case does not count."""
    found = [levels_of(field, [side])[0] for field, side in columns]
    names = {_key(name): name for name in master_scale or ()}
    keys = []
    for (field, side), levels in zip(columns, found, strict=True):
        if len(levels.labels) > 2 * MAX_GRADES:
            raise _too_many(field)
        no_grade = {_key(value) for entry in field.special_values for value in entry.values}
        labels = levels.labels.to_pylist()
        keys.append([None if _key(label) in no_grade else _key(label) for label in labels])
        met = [labels[i] for i in np.unique(levels.codes) if i < len(labels) and keys[-1][i]]
        new = {_key(label): label for label in sorted(met)[::-1] if _key(label) not in names}
        if new and master_scale:
            raise InputError(
                f"The column {field.name!r} of {side.table.what} has "
                f"{listing(sorted(new.values()))}, which the master_scale lacks. Add each with its "
                "PD. For no grade, leave the cell empty or list its code in that field's "
                "specialValues."
            )
        names |= new
        if len(names) > MAX_GRADES:
            raise _too_many(field)
    positions, missing = {key: position for position, key in enumerate(names)}, len(names)
    recodes = ([positions.get(key or "", missing) for key in (*each, None)] for each in keys)
    return Grades(
        tuple(names.values()),
        tuple(
            Coded(np.array(recode, np.uint8).take(levels.codes), missing + 1)
            for recode, levels in zip(recodes, found, strict=True)
        ),
    )


def order_by_name(names: Sequence[str]) -> list[int] | None:
    """From the lowest: 1 before 2, and D before BBB before AAA. None if the names have no order."""
    keys = [_key(name) for name in names]
    numbered = [match for key in keys if (match := _NUMBERED.fullmatch(key))]
    if len(numbered) == len(keys) and len({match["stem"] for match in numbered}) == 1:
        places = [(float(m["number"]), _SIGNS.get(m["rest"], 1), m["rest"]) for m in numbered]
        return sorted(range(len(keys)), key=places.__getitem__)
    lettered = [match for key in keys if (match := _LETTERED.fullmatch(key))]
    if len(lettered) < len(keys) or {"h", "m", "l"} == set(keys):
        return None
    ranks = [
        (m["letters"][0], -len(m["letters"]), int(m["notch"] or 0), _SIGNS[m["sign"]])
        for m in lettered
    ]
    return sorted(range(len(keys)), key=ranks.__getitem__, reverse=True)


def falls_by_name(names: Sequence[str], risks: Sequence[float] | np.ndarray) -> bool:
    """Whether the highest name is the safer. One without a place, such as NR, has no say."""
    placed = [i for i, name in enumerate(names) if order_by_name([name])]
    order = order_by_name([names[i] for i in placed]) if len(placed) > 1 else None
    return bool(order and risks[placed[order[-1]]] < risks[placed[order[0]]])


def find_grade(name: object, names: Sequence[str]) -> int | None:
    keys = [_key(each) for each in names]
    return keys.index(_key(name)) if _key(name) in keys else None


def _key(name: object) -> str:
    return label_of(name).casefold().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")


def _too_many(field: Field) -> InputError:
    return InputError(
        f"The column {field.name!r} holds over {MAX_GRADES} grades, which is the limit. "
        "Check that it is the right column, or group its values."
    )
