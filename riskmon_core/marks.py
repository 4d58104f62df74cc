"""Settling whether a column's decimal mark is the point or the comma."""

from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from riskmon_core.cells import Cells, matches
from riskmon_core.errors import InputError
from riskmon_core.notation import Notation

_LEAST_PROOF = 0.05
"""The share of a column's rows that must prove a mark, for it to speak for other columns."""
_ADVICE = "Save the numbers of both tables with a decimal point and without thousands separators."


def decimal_mark(notation: Notation, cells: Cells) -> str:
    """The column's own numbers decide. Where all are like `1.400`, its context does."""
    proven = notation.proven_marks()
    if len(proven) == 1:
        return proven[0]
    if proven:
        raise _unclear("comma", cells)
    signs = notation.signs()
    if not signs:
        return "."
    marks = {cells.context.decimal_mark()}
    for other in cells.context.counterparts():
        theirs = Notation.of(other.distinct()[1])
        if signs & theirs.signs():
            marks.update(theirs.proven_marks() or [other.context.decimal_mark()])
        elif theirs.signs() and not theirs.proven_marks():
            # Under one mark, 1.400 in one table and 1,400 in the other differ a thousandfold.
            assumed = {each.context.decimal_mark() or "." for each in (cells, other)}
            if len(assumed) == 1:
                raise _unclear("comma", cells)
    found = [mark for mark in marks if mark]
    if len(found) > 1:
        raise InputError(
            f"Cannot tell the decimal mark of {cells.where}: the two tables disagree on what "
            f"{min(signs)!r} means there. {_ADVICE}"
        )
    if found:
        return found[0]
    # Whoever writes $1,234 or £1,234 uses a decimal point.
    if "," in signs and not notation.currencies & {"$", "£", "¥", "₹"}:
        raise _unclear("comma", cells)
    if _points_may_group_thousands(notation):
        raise _unclear("point", cells)
    return "."


def mark_shown_by(columns: Iterable[Cells]) -> str | None:
    """The mark that most numbers prove, in columns that hold little else."""
    proofs = {".": 0, ",": 0}
    for cells in columns:
        codes, text = cells.distinct()
        notation, counts = Notation.of(text), np.bincount(codes[codes >= 0], minlength=len(text))
        is_word = ~notation.is_number & matches(notation.figures, r"\d|\pL{5}")
        for mark in proofs:
            n_proving = int(counts[notation.proving(mark)].sum())
            if n_proving >= max(_LEAST_PROOF * len(cells), counts[is_word].sum()):
                proofs[mark] += n_proving
    return None if proofs["."] == proofs[","] else max(proofs, key=proofs.__getitem__)


def _points_may_group_thousands(notation: Notation) -> bool:
    """A writer of decimals would pad both of `950` and `1.400`, or neither."""
    n_bare = matches(notation.figures, r"^[1-9]\d{0,2}$").sum()
    padded = pc.match_substring_regex(notation.figures, r"^\d+\.\d\d0$")
    return bool(n_bare >= 3 and pc.any(padded).as_py())


def _unclear(sign: str, cells: Cells) -> InputError:
    return InputError(
        f"Cannot tell whether a {sign} in {cells.where} marks decimals or thousands. {_ADVICE}"
    )
