"""Numbers as the findings' sentences give them."""

import math


def percent(share: float) -> str:
    return f"{share:.1%}" if share == 0 or share >= 0.001 else f"{share * 100:.1g}%"


def ratio_phrase(value: float) -> str:
    return f", a ratio of {value:.2f}" if math.isfinite(value) else ""


def amount(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1_000 else f"{value:.4g}"
