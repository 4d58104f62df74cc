"""Numbers as the findings' sentences give them."""

import math
import re

_RANGE = re.compile(r"=\((-inf|-?[\d.e+-]+), (inf|-?[\d.e+-]+)([])])")


def with_ranges_in_words(text: str) -> str:
    """`age=(-inf, 24]` reads "age up to 24"."""

    def words(found: re.Match[str]) -> str:
        low, high, bracket = found.groups()
        sides = [] if low == "-inf" else [f"above {low}"]
        sides += [] if high == "inf" else [f"up to {high}" if bracket == "]" else f"below {high}"]
        return f" {' and '.join(sides)}" if sides else found[0]

    return _RANGE.sub(words, text)


def percent(share: float) -> str:
    return f"{share:.1%}" if share == 0 or share >= 0.001 else f"{share * 100:.1g}%"


def ratio_phrase(value: float) -> str:
    return f", a ratio of {value:.2f}" if math.isfinite(value) else ""


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.4g}"
