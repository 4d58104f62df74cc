"""How a run tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the stage, the steps done and the steps in all."""


def silent(stage: str, done: int, total: int) -> None:
    """For callers who don't watch."""
