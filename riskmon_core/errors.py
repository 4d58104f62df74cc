"""The one error for bad input, and the phrases that its messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input cannot be used. The message names the cause and the fix."""


def missing_extra(user: str, package: str, extra: str) -> InputError:
    return InputError(
        f'{user} needs {package}. In the riskmon checkout, run: pip install ".[{extra}]"'
    )


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote the first few names: `'a', 'b' and 3 more`."""
    quoted = [repr(str(name)[:80]) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: object, valid: Iterable[object]) -> str:
    """A sentence that names the nearest valid name or, when none is near, lists them."""
    by_folded = {str(option).casefold(): str(option) for option in valid}
    if not by_folded:
        return "None is accepted here."
    nearest = get_close_matches(str(name)[:200].casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"Choose from {listing(by_folded.values(), most=20)}."
