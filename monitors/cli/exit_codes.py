"""What each way of ending means to the program that started the command."""

from collections.abc import Mapping
from typing import Any

from riskmon_core.errors import InputError

FAILED, BAD_INPUT, BROKE, UNFINISHED, INTERRUPTED = 1, 2, 3, 4, 130
FAILING = ("fail", "warn", "inconclusive")


def exit_code(result: Mapping[str, Any], fail_on: str | None) -> int:
    if result["executionErrors"]:
        return BROKE
    return FAILED if fail_on and result["status"] in FAILING[: FAILING.index(fail_on) + 1] else 0


def explained(error: Exception) -> tuple[str, int]:
    """The message and the exit code. While debugging, an error of ours is raised instead."""
    if isinstance(error, InputError):
        return str(error), BAD_INPUT
    if isinstance(error, MemoryError):
        return "Out of memory. Give the run more, or fewer rows or --workers.", UNFINISHED
    from monitors.broken import describe, is_debugging

    if is_debugging():
        raise error
    return describe(error), UNFINISHED
