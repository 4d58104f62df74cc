"""Errors that are not the user's: saying where they arose, and going on without that test."""

import os
import traceback
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, TypeVar

from riskmon_core.errors import InputError
from riskmon_core.executors import WorkerDied

T = TypeVar("T")
DEBUG_SWITCH = "RISKMON_DEBUG"


class Broken(Exception):
    """Holds only where an error arose, so that it can travel from a worker and into a result."""


def attempt(work: Callable[..., T], *arguments: Any) -> T | Broken:
    """What `work` returns, or `Broken`. Bad input is the user's to fix, so it still raises."""
    try:
        return work(*arguments)
    except (InputError, WorkerDied):
        raise
    except Broken as broken:
        return broken
    except Exception as error:
        if is_debugging():
            raise
        return Broken(describe(error))


def is_debugging() -> bool:
    return os.environ.get(DEBUG_SWITCH, "0") not in ("", "0")


def describe(error: Exception) -> str:
    """By its type and place, since a library's message may quote a row."""
    if isinstance(error, OSError | WorkerDied):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    file = "/".join(PurePath(place.filename).parts[-2:])
    return f"{type(error).__name__} at {file}:{place.lineno}"
