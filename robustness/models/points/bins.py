"""What one cell of a points table's bin column means."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

Dialect = Literal["typed", "optbinning", "scorecardpy"]
MAX_RANGE_LENGTH = 120
MISSING = re.compile(r"\(?(missing( values?| data)?|blank|null|nan|n/a|no value|<na>)\)?")
OTHER = re.compile(r"(all |any(thing)? |every(thing)? )?(others?|else)( values| levels)?|otherwise")
_NUMBER = r"[-+]?(?:(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)|\d+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d\d?)?%?"
_END = rf"{_NUMBER}|[-+]?inf(?:inity)?|low|high"
_NAME = r"(?!not |.* or )[^\W\d][\w ]*?"
_SIGNS = str.maketrans(
    {"≤": "<=", "≥": ">=", "\u2212": "-", "\u2013": "-", "\u2014": "-", "∞": "inf"}
    | dict.fromkeys("$€£", "")
)
RANGES = tuple(
    re.compile(pattern.replace("LOW", f"(?P<low>{_END})").replace("HIGH", f"(?P<high>{_END})"))
    for pattern in (
        r"(?:\[|(?P<above>[(\]])) ?LOW ?[,;] ?HIGH ?(?:\]|(?P<below>[)\[]))",
        r"(?:>=|(?P<above>>)|from)? ?LOW ?(?:-|to|\.\.|and|&) ?(?:<=|(?P<below><|under))? ?HIGH",
        rf"LOW ?(?:<=|(?P<above><)) ?{_NAME} ?(?:<=|(?P<below><)) ?HIGH",
        rf"(?:(?:{_NAME} ?)?(?:<=|(?P<below><))|up to|at most) ?HIGH",
        rf"(?:(?:{_NAME} ?)?(?:>=|(?P<above>>))|from|at least) ?LOW",
        r"(?P<below>under|below|less than) HIGH",
        r"(?P<above>over|above|more than) LOW",
        r"HIGH (?:or|and) (?:less|fewer|under|below)",
        r"LOW(?: ?\+| (?:or|and) (?:more|over|above|up))",
    )
)
# A comma between two digits may be a decimal mark, or stand between thousands.
_SEPARATOR = re.compile(
    r"%,%|[;|]|(?<!\d),|,(?!\d)|(?: or |/ ?)(?=missing)|(?<=missing)(?: or | ?/)", re.IGNORECASE
)
_QUOTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^\s,]+)""")


class Range(NamedTuple):
    low: float
    high: float
    has_low: bool
    has_high: bool
    step: float
    """One in the last digit of the end that is written with the most."""

    @property
    def is_empty(self) -> bool:
        return self.low == self.high and not (self.has_low and self.has_high)


@dataclass
class Bin:
    """A bin may hold several kinds at once, as `[-inf,5.0)%,%missing` does."""

    row: int
    spelt: str
    points: float
    ranges: list[Range] = field(default_factory=list)
    values: list[str] = field(default_factory=list)
    is_missing: bool = False
    is_other: bool = False


def read_bin(row: int, spelt: str, points: float, dialect: Dialect) -> Bin | None:
    """None for a row of optbinning's that only has a name."""
    found = Bin(row, spelt, points)
    if dialect == "scorecardpy":  # its levels are the data's own, whatever they look like
        for part in spelt.split("%,%"):
            if span := read_range(part) if part.startswith("[") else None:
                found.ranges.append(span)
            elif part == "missing":
                found.is_missing = True
            else:
                found.values.append(part)
        return found
    span = read_range(spelt)
    if not span and spelt[0] + spelt[-1] == "[]":
        quoted = _QUOTED.findall(spelt[1:-1])
        found.values = [re.sub(r"\\(.)", r"\1", "".join(groups)) for groups in quoted]
        return found
    # A name may stand before special values, as in `No record: -9, -8`.
    codes = re.fullmatch(r"[^\W\d][^:]*:([-+\d.,; ]+)", spelt)
    parts = [spelt] if span else _SEPARATOR.split(codes[1] if codes else spelt)
    for part in filter(None, map(str.strip, parts)):
        if span := read_range(part):
            found.ranges.append(span)
        elif MISSING.fullmatch(part.lower()):
            found.is_missing = True
        elif OTHER.fullmatch(part.lower()):
            found.is_other = True
        elif re.fullmatch(r"-?\d+(,\d+)+", part) and math.isnan(read_number(part)):
            found.values += part.split(",")
        elif dialect == "optbinning" and math.isnan(read_number(part)):
            return None
        else:
            found.values.append(part)
    return found


def read_range(spelt: str) -> Range | None:
    if len(plain := _plain(spelt)) > MAX_RANGE_LENGTH:
        return None
    spellings = plain, re.sub(r"(?<=\d),(?=\d)", ".", plain)  # or else with decimal commas
    matches = (one.fullmatch(text) for text in spellings for one in RANGES)
    if not (match := next(filter(None, matches), None)):
        return None
    parts = match.groupdict()
    first, second = parts.get("low") or "low", parts.get("high") or "high"
    shares_sign = bool(re.fullmatch(r"[\d.,]+ ?(-|to) ?[\d.,]+%", plain))  # as in 25-50%
    low, high = _decimal(first + "%" * shares_sign), _decimal(second)
    last = min((int(end.as_tuple().exponent) for end in (low, high) if end.is_finite()), default=0)
    ends = float(low), float(high), not parts.get("above"), not parts.get("below")
    return Range(*ends, float(Decimal(1).scaleb(min(last, 0))))


def unclear_thousands(cells: list[str]) -> str | None:
    """A range such as `<1,250`, in a table whose other ranges have decimal commas."""
    ranges = {cell: _plain(cell) for cell in cells if read_range(cell)}
    if all(any(one.fullmatch(plain) for one in RANGES) for plain in ranges.values()):
        return None
    return next((c for c in ranges if re.search(r"(?<!\d)[1-9]\d{0,2},\d{3}(?!\d)", c)), None)


def read_number(spelt: str) -> float:
    """NaN for anything else."""
    plain = _plain(spelt)
    return float(_decimal(plain)) if re.fullmatch(_NUMBER, plain) else math.nan


def _plain(spelt: str) -> str:
    words = unicodedata.normalize("NFKC", spelt).translate(_SIGNS).lower().split()
    return re.sub(r"^= ?(?![ <>])|(?<=\d) (?=\d{3}\b|%)", "", " ".join(words))


def _decimal(end: str) -> Decimal:
    value = Decimal({"low": "-inf", "high": "inf"}.get(end, end).replace(",", "").rstrip("%"))
    return value.scaleb(-2) if end.endswith("%") else value
