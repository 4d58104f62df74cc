"""Guessing from the data what a schema leaves out, or a whole schema."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskmon_core.cells import Cells
from riskmon_core.date_columns import ONE_OF_SEVERAL
from riskmon_core.errors import InputError, listing
from riskmon_core.guessing import GUESS_ROWS, MOST_LEVELS, Contents, contents_of
from riskmon_core.levels import BOOLEANS, find_level, read_levels
from riskmon_core.names import fold
from riskmon_core.numbers import parse_numbers
from riskmon_core.roles import Field, Roles
from riskmon_core.set_aside import DECISION, SetAside, set_aside
from riskmon_core.tables import Table, read_together

MOST_CODES = 8
_MOST_UNSEEN_THREES = 10


@dataclass(frozen=True)
class Draft:
    schema: dict[str, Any]
    guesses: dict[str, str]
    """By column, a sentence on a choice that a person should check."""
    set_aside: dict[str, SetAside]
    """The columns that a guess, and not the user, kept from being predictors."""


def settle(roles: Roles, tables: Sequence[Table]) -> Roles:
    """Give each field a type and a data class: its own, else the one that the data suggests.

    The tables are told what the schema says about how to read them.
    """
    numerical = [field.name for field in roles.fields if _may_be_read_as_numbers(field)]
    epoch_units = {field.name: field.epoch_unit for field in roles.fields if field.epoch_unit}
    read_together(tables, numerical, epoch_units)
    score = next((field.name for field in roles.with_role("score")), None)
    return Roles(tuple(_settled(field, tables, score) for field in roles.fields))


def draft_schema(
    tables: Sequence[Table],
    label: str | None,
    score: str | None,
    protected: Sequence[str] = (),
    positive_label: str | None = None,
    weight: str | None = None,
    date: str | None = None,
    predictors: Sequence[str] = (),
    ignore: Sequence[str] = (),
    filtered_by: Sequence[str] = (),
    is_cut_at_a_day: bool = False,
) -> Draft:
    """From one table, or from the baseline and the sample, which `filtered_by` tell apart."""
    table = tables[-1]
    named = {"label": label, "score": score, "weight": weight, "prediction_date": date}
    given = {fold(name): role for role, name in named.items() if name}
    if len(given) < sum(map(bool, named.values())):
        raise InputError("The label, the score, the weight and the date must be different columns.")
    if label and label not in tables[0]:
        table.require([label])
    table.require([name for name in (score, weight, date, *protected) if name])
    _check_lists(tables, given, predictors, ignore)
    # A predictor that the sample has lost stays in the schema, so that the run says so.
    lost = [name for name in tables[0].columns if name not in table]
    names = [name for name in dict.fromkeys([*table.columns, *lost]) if name]
    if predictors:
        # A model that stores no names takes its columns in the schema's order.
        order = {fold(name): position for position, name in enumerate(predictors)}
        names.sort(key=lambda name: order.get(fold(name), len(order)))
    read_together(tables, names)
    protected_names, ignored = set(map(fold, protected)), set(map(fold, ignore))
    given |= dict.fromkeys(map(fold, predictors), "predictor")
    contents = {name: contents_of(name, tables) for name in names}
    free = {n: contents[n] for n in names if fold(n) not in given.keys() | protected_names}
    guessed = set_aside(free, tables, label, score, filtered_by, is_dated=bool(date))
    if is_cut_at_a_day and (tied := [n for n in guessed if guessed[n].reason == ONE_OF_SEVERAL]):
        raise InputError(
            f"To leave out the rows after as_of, name the column that dates them: {listing(tied)}. "
            "Give it as date in a plan, or by --date."
        )
    decisions = [name for name, guess in guessed.items() if guess.reason == DECISION]
    fields, guesses, open_guesses = [], dict[str, str](), {}
    for name, held in contents.items():
        is_excluded = name in free and (bool(predictors) or fold(name) in ignored)
        role = given.get(fold(name), "non_predictor" if is_excluded else "predictor")
        if guess := guessed.get(name):
            is_date = guess.role == "prediction_date"
            role = role if is_date and fold(name) in ignored else guess.role
            if role == "prediction_date" or not is_excluded:
                guesses[name] = f"{name!r} has the role {role}, because {guess.reason}."
            if not is_date and not is_excluded:
                open_guesses[name] = guess
        is_tested = role in ("predictor", "score", "label")
        # Only the model or a person can say that a protected class is a predictor.
        if fold(name) in protected_names - given.keys():
            role = "non_predictor"
        # A model may yet make a predictor of it.
        read_as = "predictor" if guess and guess.may_be_input else role
        data_class = _data_class(read_as, fold(name) in protected_names, held)
        if held.type == "long" and data_class == "categorical" and role == "predictor":
            guesses[name] = f"{name!r} is categorical: it holds {held.n_distinct} whole numbers."
        may_count = role == "label" and data_class == "categorical" and positive_label is None
        if may_count and _holds_counts(name, held, score, tables):
            data_class = "numerical"
            guesses[name] = f"{name!r} is numerical: it holds counts, and the score decimals."
        field: dict[str, Any] = {
            "name": name,
            "type": ["null", held.type],
            "dataClass": data_class,
            "role": role,
            "protectedClass": fold(name) in protected_names,
            "driftCandidate": is_tested,
            "specialValues": [],
            "scoringOptional": role != "predictor",
        }
        if [name] == decisions:
            field["showsTheCut"] = True
        if role == "label" and data_class == "categorical":
            heads = [side.head(name, GUESS_ROWS) for side in tables if name in side]
            field |= _positive_class(name, heads, held, positive_label, guesses)
        fields.append(field)
    schema = {"type": "record", "name": "drafted_schema", "fields": fields}
    return Draft(schema, guesses, open_guesses)


def _check_lists(
    tables: Sequence[Table], roles: dict[str, str], predictors: Sequence[str], ignore: Sequence[str]
) -> None:
    for table in tables:
        table.require(predictors, "the list of predictors")
    tables[-1].require([name for name in ignore if name not in tables[0]], "the list to ignore")
    for name in predictors:
        if role := roles.get(fold(name)):
            role = role.removeprefix("prediction_")
            raise InputError(f"{name!r} is the {role}. Take it off the list of predictors.")
    if both := [name for name in ignore if fold(name) in map(fold, predictors)]:
        raise InputError(f"{listing(both)} cannot be a predictor and be ignored. Keep one.")


def _may_be_read_as_numbers(field: Field) -> bool:
    if field.role in ("identifier", "prediction_date") or field.data_class == "categorical":
        return False
    if field.data_class or field.type:
        return field.is_numerical or field.kind == "number"
    return field.role != "non_predictor" or field.protected_class


def _settled(field: Field, tables: Sequence[Table], score: str | None) -> Field:
    if field.type and field.data_class:
        return field
    held = contents_of(field.name, tables)
    kind = field.type or held.type
    declared = held if kind in ("int", "long") and held.type == "long" else replace(held, type=kind)
    data_class = field.data_class or _data_class(field.role, field.protected_class, declared)
    is_open = field.role == "label" and not field.data_class and field.positive_class_label is None
    if is_open and _holds_counts(field.name, declared, score, tables, field.all_special_numbers):
        data_class = "numerical"
    return field.model_copy(update={"type": kind, "data_class": data_class})


def _data_class(role: str, is_protected: bool, contents: Contents) -> str:
    if contents.type in ("string", "boolean"):
        return "categorical"
    if contents.type in ("float", "double") or role == "weight":
        return "numerical"
    most = MOST_LEVELS if is_protected or role in ("label", "score") else MOST_CODES
    is_code = contents.n_distinct <= most and (contents.is_compact or role != "predictor")
    return "categorical" if is_code else "numerical"


def _holds_counts(
    name: str,
    label: Contents,
    score: str | None,
    tables: Sequence[Table],
    special: Sequence[float] = (),
) -> bool:
    """Whether a label of a few whole numbers is what a score with decimals estimates."""
    if label.type != "long" or label.numbers is None or not score:
        return False
    counts, predicted = np.setdiff1d(label.numbers, special), contents_of(score, tables)
    if len(counts) < 3 or predicted.type != "double" or predicted.numbers is None:
        return False
    if not predicted.n_filled:
        return False
    middle, high = np.quantile(predicted.numbers, [0.5, 0.99])
    has_no_gap = np.array_equal(counts[:4], np.arange(4))
    if np.array_equal(counts, np.arange(3)):
        has_no_gap = _thins_out_as_counts_do(name, tables)
    return bool(counts[0] <= middle <= counts[-1] and (has_no_gap or high > 1))


def _thins_out_as_counts_do(name: str, tables: Sequence[Table]) -> bool:
    """0, 1 and 2 could be good, bad and undecided. Then Poisson's law does not fit their rows."""
    heads = [parse_numbers(t.head(name, GUESS_ROWS)).values for t in tables if name in t]
    zeros, ones, twos = (sum(int((head == k).sum()) for head in heads) for k in range(3))
    expected_twos, expected_threes = ones**2 / (2 * zeros), 2 * twos**2 / (3 * ones)
    # Rows differ in their risk, which makes for more twos.
    fits = expected_twos - 3 * expected_twos**0.5 <= twos <= 3 * expected_twos + 3
    return fits and ones < zeros and expected_threes < _MOST_UNSEEN_THREES


def _positive_class(
    name: str, columns: list[Cells], contents: Contents, wanted: str | None, guesses: dict[str, str]
) -> dict[str, Any]:
    if wanted is not None:
        is_number = contents.type == "long" and re.fullmatch(r"-?\d+", wanted)
        return {"positiveClassLabel": int(wanted) if is_number else wanted}
    labels = sorted(read_levels(columns)[0].labels.to_pylist())
    if len(labels) != 2:
        return {}
    if all(label.lower() in BOOLEANS for label in labels):
        yes = find_level(True, labels)
        if yes is not None:
            spelt = {"long": 1, "boolean": True}.get(contents.type, labels[yes])
            return {"positiveClassLabel": spelt}
    guesses[name] = (
        f"The positive class is not set: it could be {labels[0]!r} or {labels[1]!r}. "
        "Name it with --positive-label, or positive_label in a plan or in Python."
    )
    return {}
