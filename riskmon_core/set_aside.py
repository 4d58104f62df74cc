"""The columns that a draft takes for no predictors, each with its reason."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from riskmon_core.date_columns import date_roles, numbers_a_period
from riskmon_core.guessing import GUESS_ROWS, Contents
from riskmon_core.levels import read_levels
from riskmon_core.names import fold
from riskmon_core.numbers import parse_numbers
from riskmon_core.outcome_columns import is_the_score_cut, read_log, tells_the_outcome
from riskmon_core.tables import Table

DECISION = "it is the score cut at one point, as a logged decision is"
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|key|index)$|^id[\W_]|^unnamed|^__index_level)|[a-z]I[Dd]$"
)
_ACCOUNT_NAME = re.compile(
    r"(account|acct|customer|cust|client|borrower|obligor|loan|contract|policy|member|person|user)"
    r"[\W_]?(id|key|no|nr|num|number|ref)$|^(account|customer|client|borrower|obligor)$",
    re.IGNORECASE,
)
_NUMBER_NAME = re.compile(r"((?i:(^|[\W_])(n[or]|nbr|number|ref))|N[or]|Nbr|Number)([\W_]|$)")
_PROBABILITY_NAME = re.compile(r"proba|(^|[\W_])(prob|pd)($|[\W_])", re.IGNORECASE)
_DECISION_NAME = re.compile(
    r"((is|final|model|credit|loan|app|y)[\W_]?)?(decision|approved|accepted|declined|rejected"
    r"|denied|pred|predicted|prediction)([\W_]?(flag|code|class|label))?|action[\W_]?taken",
    re.IGNORECASE,
)
_LEAST_ACCOUNTS, _LEAST_SERIALS, _MOST_DECISIONS = 30, 100, 8


@dataclass(frozen=True)
class SetAside:
    role: str
    reason: str
    may_be_input: bool = True
    """False for dates, names and the like, which stay aside even if a model is handed them."""
    is_doubtful: bool = False
    """Real predictors can look the same, so a run cannot pass until the user has said."""


def set_aside(
    free: Mapping[str, Contents],
    tables: Sequence[Table],
    label: str | None,
    score: str | None,
    filtered_by: Sequence[str],
    *,
    is_dated: bool,
) -> dict[str, SetAside]:
    """Of the `free` columns, which have no role yet. `is_dated` if the user chose the date."""
    logs = [read_log(table, label, score) for table in tables]
    dates = date_roles(free, tables, is_named=is_dated)

    def guess(name: str, contents: Contents) -> SetAside | None:
        if not contents.is_readable:
            # Two columns of one name that differ stay a predictor, so that the run says so.
            if any(table.columns.count(name) > 1 for table in tables):
                return None
            return SetAside("non_predictor", "it holds lists, objects or bytes", False)
        if name in dates:
            return SetAside(*dates[name], may_be_input=False)
        if fold(name) in map(fold, filtered_by):
            return SetAside("non_predictor", "the two tables are chosen by it")
        if numbers_a_period(name, contents):
            return SetAside("non_predictor", "it holds years or months", is_doubtful=True)
        if _is_identifier(name, contents):
            return SetAside("identifier", "its name or its unique values show an identifier", False)
        if _holds_serial_numbers(name, contents, tables):
            return SetAside("identifier", "it holds serial numbers", is_doubtful=True)
        if name not in tables[0]:
            return SetAside("non_predictor", "the baseline lacks it", False)
        if contents.type == "double" and _PROBABILITY_NAME.search(name):
            return SetAside("non_predictor", "it is named like a probability_column")
        if is_the_score_cut(name, contents, logs[-1]):
            return SetAside("non_predictor", DECISION)
        if _DECISION_NAME.fullmatch(name.strip()) and contents.n_distinct <= _MOST_DECISIONS:
            return SetAside("non_predictor", "it is named like a logged decision")
        if _names_its_table(name, contents, tables):
            return SetAside("non_predictor", "it has one value in each table, and not the same")
        if tells_the_outcome(name, contents, logs):
            reason = "it tells the label, as if known only afterwards"
            return SetAside("non_predictor", reason, is_doubtful=True)
        return None

    return {name: found for name, contents in free.items() if (found := guess(name, contents))}


def _is_identifier(name: str, contents: Contents) -> bool:
    if contents.type == "double":
        return False
    if _IDENTIFIER_NAME.search(name) and 10 * contents.n_distinct > contents.n_filled:
        return True
    # In a panel, each account comes once a month.
    if _ACCOUNT_NAME.search(name) and contents.n_distinct >= _LEAST_ACCOUNTS:
        return True
    never_repeats = contents.n_distinct == contents.n_filled >= 20
    return never_repeats and (contents.type == "string" or contents.is_compact)


def _holds_serial_numbers(name: str, contents: Contents, tables: Sequence[Table]) -> bool:
    """Amounts may never repeat either, but they are spread widely, and in any unit unevenly."""
    numbers = contents.numbers
    if numbers is None or contents.type != "long" or numbers[0] < 0:
        return False
    if not contents.n_distinct == contents.n_filled >= _LEAST_SERIALS:
        return False
    if _NUMBER_NAME.search(name):
        return True
    heads = [parse_numbers(t.head(name, GUESS_ROWS)).values for t in tables if name in t]
    is_even = 0.3 < (np.median(numbers) - numbers[0]) / np.ptp(numbers) < 0.7
    # Judged in each table, since a fault may have squeezed an amount in one of them.
    return all(
        len(known := head[np.isfinite(head)]) > 1
        and (10 * np.ptp(known) < known.min() or (is_even and (np.diff(known) > 0).all()))
        for head in heads
    )


def _names_its_table(name: str, contents: Contents, tables: Sequence[Table]) -> bool:
    """A model cannot have learnt from a column that its baseline holds constant."""
    if contents.n_distinct != 1 or len(tables) < 2 or name not in tables[-1]:
        return False
    found = read_levels([table.column(name) for table in tables])
    values = [np.unique(levels.codes).tolist() for levels in found]
    return len(found[0].labels) == 2 and sorted(values) == [[0], [1]]
