"""Lengths of time written as text: `36 months`, `1yrs 11mon`, `3 days 04:00:00`."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

DAY = 86_400
_SECONDS_IN = {
    "years?|yrs?|y": 31_557_600,
    "months?|mons?|mths?|mos?": 31_557_600 // 12,
    "weeks?|wks?|w": 7 * DAY,
    "days?|d": DAY,
    "hours?|hrs?|h": 3_600,
    "minutes?|mins?": 60,
    "seconds?|secs?|s": 1,
}
_PARTS = "".join(
    rf"(?:(?P<unit{number}>-?\d+(?:\.\d+)?) ?(?:{words})\.?(?:,? and |,? ?))?"
    for number, words in enumerate(_SECONDS_IN)
)
# pandas writes an hour less than nothing as "-1 days +23:00:00", so each part has its own sign.
_CLOCK = r"(?:(?P<sign>[-+]?)(?P<h>\d+):(?P<m>[0-5]\d)(?::(?P<s>[0-5]\d(?:\.\d+)?))?)?"


@dataclass(frozen=True)
class Durations:
    seconds: np.ndarray
    """NaN where the text is no duration."""
    unit: int | None = None
    """The seconds in the smallest unit that is named, or in a day if none is."""


def parse_durations(text: pa.Array, candidates: np.ndarray) -> Durations:
    """`text` is in lower case, and only the `candidates` among it are tried."""
    seconds = np.full(len(text), np.nan)
    positions = np.flatnonzero(candidates & (pc.binary_length(text).to_numpy() > 0))
    if not len(positions):
        return Durations(seconds)
    found = pc.extract_regex(text.take(positions), f"^{_PARTS}{_CLOCK}$")
    if found.null_count == len(found):
        return Durations(seconds)
    *counts, sign, hours, minutes, rest = found.drop_null().flatten()
    clock = 3_600 * _number(hours) + 60 * _number(minutes) + _number(rest)
    total = np.where(pc.equal(sign, "-").to_numpy(zero_copy_only=False), -clock, clock)
    named = []
    for count, unit in zip(counts, _SECONDS_IN.values(), strict=True):
        if pc.any(pc.not_equal(count, "")).as_py():
            total += unit * _number(count)
            named.append(unit)
    seconds[positions[found.is_valid().to_numpy(zero_copy_only=False)]] = total
    return Durations(seconds, min(named, default=DAY))


def _number(digits: pa.Array) -> np.ndarray:
    return pc.if_else(pc.equal(digits, ""), "0", digits).cast(pa.float64()).to_numpy()
