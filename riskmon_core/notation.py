"""How texts write numbers: their marks, signs and units. Nothing here settles what is unclear."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from riskmon_core.cells import matches
from riskmon_core.durations import Durations, parse_durations

WITH_POINT = (
    r"^[-+]?((\d+|[1-9]\d{0,2}([, ']\d{3})+|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?|\.\d+)(e[-+]?\d+)?$"
)
WITH_COMMA = r"^[-+]?((\d+|[1-9]\d{0,2}([. ']\d{3})+)(,\d*)?|,\d+)(e[-+]?\d+)?$"
_CURRENCY = (
    r"[a-z]{0,2}\p{Sc}|usd|eur|gbp|chf|jpy|cad|aud|inr|cny|sek|nok|dkk|pln|zł|kr|kč|rs\.?"
    r"|aed|brl|czk|hkd|huf|idr|kes|krw|mxn|myr|ngn|nzd|php|ron|sar|sgd|thb|try|zar"
)
_WITH_UNIT = (
    rf"^(?P<opening>[-+(]?)(?P<before>{_CURRENCY}|%)? *"
    r"(?P<figure>[-+(]?[\d.,' ]*\d\)?|-)"
    rf" *(?P<after>{_CURRENCY}|%)?(?P<closing>[-)]?)$"
)
_SYMBOLS = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}


@dataclass(frozen=True)
class Notation:
    """Each array has an entry for each text."""

    figures: pa.Array
    """In lower case, with the sign in front, and without a currency or percent sign."""
    fits_point: np.ndarray
    fits_comma: np.ndarray
    """Whether it is a number under that decimal mark. `12` and `1,234` fit both."""
    is_percent: np.ndarray
    currencies: frozenset[str]
    durations: Durations

    @classmethod
    def of(cls, text: pa.Array) -> "Notation":
        figures = _with_sign_in_front(_plain_letters(text))
        point, comma = matches(figures, WITH_POINT), matches(figures, WITH_COMMA)
        is_percent, currencies = np.zeros(len(text), bool), frozenset[str]()
        other = ~point & ~comma
        if other.any():
            bare, units = _without_units(figures.filter(other))
            point[other], comma[other] = matches(bare, WITH_POINT), matches(bare, WITH_COMMA)
            is_percent[other] = pc.equal(units, "%").to_numpy(zero_copy_only=False)
            met = set(units.filter((point | comma)[other]).unique().to_pylist()) - {"", "%"}
            currencies = frozenset(_SYMBOLS.get(unit, unit) for unit in met)
            figures = pc.replace_with_mask(figures, pa.array(other), bare)
        durations = parse_durations(figures, ~point & ~comma)
        return cls(figures, point, comma, is_percent, currencies, durations)

    @property
    def is_number(self) -> np.ndarray:
        return self.fits_point | self.fits_comma | ~np.isnan(self.durations.seconds)

    @property
    def has_unit(self) -> bool:
        return bool(self.is_percent.any() or self.currencies or self.durations.unit)

    def proving(self, mark: str) -> np.ndarray:
        """The texts that are numbers under this decimal mark alone."""
        return (self.fits_point != self.fits_comma) & (self.fits_point == (mark == "."))

    def proven_marks(self) -> list[str]:
        return [mark for mark in ".," if self.proving(mark).any()]

    def signs(self) -> set[str]:
        """Which of the point and the comma its numbers hold, in whatever role."""
        numbers = self.figures.filter(self.fits_point | self.fits_comma)
        return {sign for sign in ".," if pc.any(pc.match_substring(numbers, sign)).as_py()}

    def values(self, mark: str) -> np.ndarray:
        """NaN for all but numbers under this mark. 12% is 0.12."""
        readable = self.fits_point if mark == "." else self.fits_comma
        separators = "[, '+]" if mark == "." else "[. '+]"
        digits = pc.replace_substring_regex(self.figures.filter(readable), separators, "")
        if self.is_percent.any():
            # Dividing by 100 would miss the float that 0.1356 is by its last bit.
            scale = pc.if_else(pa.array(self.is_percent[readable]), "e-2", "")
            digits = pc.binary_join_element_wise(digits, scale, "")
        values = np.full(len(readable), np.nan)
        values[readable] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
        return values


def _plain_letters(text: pa.Array) -> pa.Array:
    text = text.fill_null("")
    if not pc.all(pc.string_is_ascii(text), min_count=0).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[\u2212\u2013]", "-")
        text = pc.replace_substring(text, "\u2019", "'")
    return pc.utf8_lower(text)


def _with_sign_in_front(text: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(text, r"^\((\d.*)\)$|^(\d.*)-$|^- (\d.*)$", r"-\1\2\3")


def _without_units(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each text without its currency or percent sign, and that sign."""
    opening, before, figure, after, closing = pc.extract_regex(text, _WITH_UNIT).flatten()
    units = pc.binary_join_element_wise(before, after, "").fill_null("")
    # A spreadsheet's accounting format shows zero as "$ -".
    figure = pc.if_else(pc.equal(figure, "-"), "0", figure)
    bare = _with_sign_in_front(pc.binary_join_element_wise(opening, figure, closing, ""))
    return pc.if_else(pc.equal(units, ""), text, bare), units
