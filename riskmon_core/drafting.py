"""Guessing from the data what a schema leaves out, or a whole schema."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskmon_core.cells import Cells
from riskmon_core.dates import read_days
from riskmon_core.errors import InputError
from riskmon_core.frames import GUESS_ROWS, holds_numbers
from riskmon_core.levels import BOOLEANS, find_level, read_levels
from riskmon_core.names import fold
from riskmon_core.numbers import parse_numbers
from riskmon_core.roles import WIDEST_LAST, AvroType, Field, Roles
from riskmon_core.tables import Table

MOST_CODES = 8
MOST_LABEL_CODES = 20
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index)$|^id[\W_]|^unnamed)|[a-z]I[Dd]$"
)
_DATE_NAME = re.compile(r"date|time|day|(^|[\W_])(ts|at|dt|on)$", re.IGNORECASE)
_PREDICTION_NAME = re.compile(r"predict|scor|decision|decid|appl", re.IGNORECASE)
_PROBABILITY_NAME = re.compile(r"proba|(^|[\W_])(prob|pd)($|[\W_])", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnSummary:
    type: AvroType
    n_distinct: int
    n_filled: int
    is_compact: bool
    """Whole numbers with few gaps between them, as codes and serial numbers have."""


@dataclass(frozen=True)
class Draft:
    schema: dict[str, Any]
    guesses: list[str]
    """One sentence for each choice that a person should check."""


def settle(roles: Roles, tables: Sequence[Table]) -> Roles:
    """Give each field a type and a data class: its own, else the one that the data suggests."""
    return Roles(tuple(_settled(field, tables) for field in roles.fields))


def draft_schema(
    tables: Sequence[Table],
    label: str | None,
    score: str | None,
    protected: Sequence[str] = (),
    positive_label: str | None = None,
    weight: str | None = None,
) -> Draft:
    """From one table, or from the baseline and the sample."""
    table = tables[-1]
    named = {"label": label, "score": score, "weight": weight}
    given = {fold(name): role for role, name in named.items() if name}
    if len(given) < sum(map(bool, named.values())):
        raise InputError("The label, the score and the weight must be different columns.")
    # A predictor that the sample has lost stays in the schema, so that the run says so.
    names = [name for name in table.columns if name]
    names += [name for name in tables[0].columns if name and name not in table]
    if label and label not in tables[0]:
        table.require([label])
    table.require([name for name in (score, weight, *protected) if name])
    protected_names = {fold(name) for name in protected}
    summaries = {name: _widest_summary(name, tables) for name in names}
    free = [name for name in summaries if fold(name) not in given.keys() | protected_names]
    dates = [name for name in free if _holds_dates(tables, name, summaries[name])]
    in_sample = [name for name in dates if name in table]
    date = max(in_sample, key=lambda name: bool(_PREDICTION_NAME.search(name)), default=None)
    fields, guesses = [], []
    for name, summary in summaries.items():
        role, reason = given.get(fold(name), "predictor"), ""
        if name in dates:
            role = "prediction_date" if name == date else "non_predictor"
            reason = "it holds dates"
        elif name in free and _is_identifier(name, summary):
            role, reason = "identifier", "of its name, or because no value repeats"
        elif name in free and summary.type == "double" and _PROBABILITY_NAME.search(name):
            role, reason = "non_predictor", "it is named like a probability_column"
        elif role == "predictor" and name not in tables[0]:
            role, reason = "non_predictor", f"{tables[0].what} lacks it"
        data_class = _data_class(role, fold(name) in protected_names, summary)
        if reason:
            guesses.append(f"{name!r} has the role {role}, because {reason}.")
        elif summary.type == "long" and data_class == "categorical" and role == "predictor":
            guesses.append(f"{name!r} is categorical: it holds {summary.n_distinct} whole numbers.")
        field: dict[str, Any] = {
            "name": name,
            "type": ["null", summary.type],
            "dataClass": data_class,
            "role": role,
            "protectedClass": fold(name) in protected_names,
            "driftCandidate": role in ("predictor", "score", "label"),
            "specialValues": [],
            "scoringOptional": role != "predictor",
        }
        if role == "label" and data_class == "categorical":
            field |= _positive_class(
                [_head(side, name) for side in tables if name in side],
                summary,
                positive_label,
                guesses,
            )
        fields.append(field)
    return Draft({"type": "record", "name": "drafted_schema", "fields": fields}, guesses)


def _settled(field: Field, tables: Sequence[Table]) -> Field:
    if field.type and field.data_class:
        return field
    summary = _widest_summary(field.name, tables)
    kind = field.type or summary.type
    declared = ColumnSummary(kind, summary.n_distinct, summary.n_filled, summary.is_compact)
    data_class = field.data_class or _data_class(field.role, field.protected_class, declared)
    return field.model_copy(update={"type": kind, "data_class": data_class})


def _head(table: Table, name: str) -> Cells:
    return next(table.batches([name], GUESS_ROWS))[0]


def _widest_summary(name: str, tables: Sequence[Table]) -> ColumnSummary:
    """One table may show too little of a column, or nothing yet, to tell its type."""
    summaries = [_summary(_head(table, name)) for table in reversed(tables) if name in table]
    return max(
        summaries,
        key=lambda seen: (bool(seen.n_filled), WIDEST_LAST.index(seen.type), seen.n_distinct),
        default=ColumnSummary("string", 0, 0, False),
    )


def _summary(cells: Cells) -> ColumnSummary:
    if holds_numbers(cells):
        values = parse_numbers(cells).values
        values = values[np.isfinite(values)]
        distinct = np.unique(values)
        whole = len(distinct) > 0 and bool((distinct == np.round(distinct)).all())
        compact = whole and bool(np.ptp(distinct) < 2 * len(distinct))
        return ColumnSummary("long" if whole else "double", len(distinct), len(values), compact)
    (levels,) = read_levels([cells])
    few = set(levels.labels[:4].to_pylist())
    # R writes NA for a missing boolean.
    is_boolean = few <= {"True", "False", "NA"} and few != {"NA"}
    filled = int((levels.codes < len(levels.labels)).sum())
    return ColumnSummary("boolean" if is_boolean else "string", len(levels.labels), filled, False)


def _data_class(role: str, is_protected: bool, summary: ColumnSummary) -> str:
    if summary.type in ("string", "boolean"):
        return "categorical"
    if summary.type in ("float", "double") or role == "weight":
        return "numerical"
    most = MOST_LABEL_CODES if is_protected or role in ("label", "score") else MOST_CODES
    is_code = summary.n_distinct <= most and (summary.is_compact or role != "predictor")
    return "categorical" if is_code else "numerical"


def _is_identifier(name: str, summary: ColumnSummary) -> bool:
    if summary.type == "double":
        return False
    if _IDENTIFIER_NAME.search(name) and 10 * summary.n_distinct > summary.n_filled:
        return True
    never_repeats = summary.n_distinct == summary.n_filled >= 20
    return never_repeats and (summary.type == "string" or summary.is_compact)


def _holds_dates(tables: Sequence[Table], name: str, summary: ColumnSummary) -> bool:
    if not summary.n_filled or (summary.type != "string" and not _DATE_NAME.search(name)):
        return False
    try:
        for table in tables:
            if name in table:
                read_days(_head(table, name))
    except InputError as error:
        # Dates in an unclear order are still dates: the run will say how to write them.
        return "day or the month" in str(error)
    return True


def _positive_class(
    columns: list[Cells], summary: ColumnSummary, wanted: str | None, guesses: list[str]
) -> dict[str, Any]:
    if wanted is not None:
        is_number = summary.type == "long" and re.fullmatch(r"-?\d+", wanted)
        return {"positiveClassLabel": int(wanted) if is_number else wanted}
    labels = sorted(read_levels(columns)[0].labels.to_pylist())
    if len(labels) != 2:
        return {}
    if all(label.lower() in BOOLEANS for label in labels):
        yes = find_level(True, labels)
        if yes is not None:
            spelt = {"long": 1, "boolean": True}.get(summary.type, labels[yes])
            return {"positiveClassLabel": spelt}
    guesses.append(
        f"The positive class is not set: it could be {labels[0]!r} or {labels[1]!r}. "
        "Name it with --positive-label."
    )
    return {}
