"""From a sheet to a scorecard, as optbinning or scorecardpy exports it or as a person types it."""

import logging
import math
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from riskmon_core.errors import InputError, listing
from riskmon_core.names import fold
from riskmon_core.numbers import parse_numbers
from riskmon_core.tables import Table, open_table, read_together
from robustness.models.points.bins import Bin, Dialect, read_bin, unclear_thousands
from robustness.models.points.characteristic import Characteristic

log = logging.getLogger("riskmon")

MAX_BYTES, MAX_ROWS, MAX_CELL = 5 << 20, 20_000, 20_000
HEADERS = (
    ("characteristic", "variable", "feature", "predictor", "field", "factor", "attribute"),
    ("bin", "attribute", "range", "interval", "band", "category", "group", "level", "value"),
    ("points", "score", "pts"),
)
BASE = re.compile(r"(base|initial|starting)[ _]?(points|score)?|\(?intercept\)?|constant|offset")
NO_BIN = ("", "nan", "n/a", "na", "all")


class PointsCard(NamedTuple):
    base: float
    characteristics: list[Characteristic]


def read_card(path: Path) -> PointsCard:
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    table = open_table(path, "the points table", [name for names in HEADERS for name in names])
    if table.n_rows > MAX_ROWS:
        raise _too_large(path)
    header: list[str] = []
    for words in HEADERS:
        header.append(_column_name(table, words, header))
    read_together([table], header[2:])
    names, spelt = (_texts(table, name) for name in header[:2])
    points = parse_numbers(table.column(header[2])).values
    counts = parse_numbers(table.column("Count")).values if "Count" in table else 0 * points
    dialect: Dialect = "typed"
    if header == ["variable", "bin", "points"] and "basepoints" in names:
        dialect = "scorecardpy"
    elif header == ["Variable", "Bin", "Points"] and spelt.count("Missing") == len(set(names)):
        is_theirs = any(cell.startswith(("(-inf, ", "['")) for cell in spelt)
        dialect = "optbinning" if is_theirs else dialect

    bases, name, has_uncoded = [], "", False
    bins: dict[str, list[Bin]] = defaultdict(list)
    first_spelling = {fold(cell): cell for cell in reversed(names)}
    for at, (cell, bin_cell, value) in enumerate(zip(names, spelt, points.tolist(), strict=True)):
        name = first_spelling[fold(cell)] or name  # people write it once, above its bins
        if cell and not bin_cell and math.isnan(value) and not BASE.fullmatch(fold(cell)):
            continue
        where = f"In the points table, row {at + 2} ({name:.80}, {bin_cell!r:.80})"
        if not math.isfinite(value):
            raise InputError(f"{where} has no number of points. Fill it in.")
        if _is_base(cell, bin_cell):
            bases.append(value)
            if len(bases) > 1:
                raise InputError(f"{where} gives base points a second time. Keep one row.")
        elif not name or not bin_cell:
            raise InputError(
                f"{where} needs a characteristic and a bin, or the name 'Base points'."
            )
        elif dialect == "optbinning" and bin_cell == "Special" and not counts[at] > 0:
            has_uncoded = True  # its table leaves out the codes
        else:
            found = read_bin(at + 2, bin_cell, value, dialect)
            if found is None:
                raise InputError(
                    f"{where} does not say which values it holds. Write them after its name, as "
                    "in 'Special: -9, -8', or remove the row."
                )
            bins[name].append(found)
    if not bins:
        raise InputError("The points table has no characteristic. Add a row for each bin.")
    if not bases and re.search(rf"\b({BASE.pattern})\W*\d", fold(table.titles)):
        raise InputError(
            "The points table has base points above its header, among the titles. Move them to a "
            "row below it, named 'Base points'."
        )
    if dialect == "typed" and (unclear := unclear_thousands(spelt)):
        raise InputError(
            f"The points table has decimal commas, so its bin {unclear!r:.80} can be read in two "
            "ways. Write decimal points, and thousands without a separator."
        )
    if has_uncoded and "Count" not in table:
        log.warning(
            "The points table's Special rows list no values. If the scorecard has special codes, "
            "write them in, as in 'Special: -9, -8'."
        )
    parts = [
        Characteristic(name, _with_unlisted(found, dialect), dialect == "typed")
        for name, found in bins.items()
    ]
    return PointsCard(sum(bases, 0.0), parts)


def _with_unlisted(bins: list[Bin], dialect: Dialect) -> list[Bin]:
    """To a value in no bin, scorecardpy's scorer gives 0, and optbinning's those of Missing."""
    if dialect == "typed" or any(one.is_other for one in bins):
        return bins
    missing = (one.points for one in bins if one.is_missing and dialect == "optbinning")
    return [*bins, Bin(0, "\0other", next(missing, 0.0), is_other=True)]


def _is_base(name: str, spelt: str) -> bool:
    words = [word for word in (fold(name), fold(spelt)) if word.strip("-") not in NO_BIN]
    return bool(words) and all(map(BASE.fullmatch, words)) and (bool(name) or " " in words[0])


def _column_name(table: Table, names: tuple[str, ...], taken: list[str]) -> str:
    """The column of one of these names, or else the only one with that word in its name."""
    free = {fold(column): column for column in table.columns if column not in taken}
    for pattern in (*names, *(rf"(.*[ _])?{name}([ _].*)?" for name in names)):
        if len(found := [free[one] for one in free if re.fullmatch(pattern, one)]) == 1:
            return found[0]
    raise InputError(
        f"A model in a sheet is a points table, and {table.what} has no column {names[0]!r} (or "
        f"{listing(names[1:])}). Give it a row for each bin, under Characteristic, Bin and Points."
    )


def _texts(table: Table, name: str) -> list[str]:
    texts = [(cell or "").strip() for cell in table.column(name).values.to_pylist()]
    if max(map(len, texts)) > MAX_CELL:
        raise InputError(
            f"A cell of {table.what} has more than {MAX_CELL:,} characters. Part its bin in two."
        )
    return texts


def _too_large(path: Path) -> InputError:
    return InputError(
        f"The points table {path} has more than {MAX_ROWS:,} rows or {MAX_BYTES >> 20} MB. Check "
        "that it is the scorecard, and not the data."
    )
