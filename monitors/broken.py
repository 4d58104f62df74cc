"""Errors that are not the user's: saying where they arose, and going on without that test."""

import logging
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from monitors.findings.evidence import Section, not_assessed
from riskmon_core.errors import InputError
from riskmon_core.executors import WorkerDied

log = logging.getLogger("riskmon")


@dataclass(frozen=True)
class Broken:
    cause: str

    def section(self, test: str, check: str, n: float) -> Section:
        log.error("The %s test broke: %s", test, self.cause)
        note = not_assessed(check, n, f"the {test} test broke with {self.cause}", test)
        return Section({"executionErrors": [f"{test}: {self.cause}"]}, [note])


def attempt(work: Callable[..., Any], *arguments: Any) -> Any:
    """What `work` returns, or `Broken`. Bad input is the user's to fix, so it still raises."""
    try:
        return work(*arguments)
    except (InputError, WorkerDied):
        raise
    except Exception as error:
        return Broken(describe(error))


def describe(error: Exception) -> str:
    """By its type and place, since a library's message may quote a row."""
    if isinstance(error, OSError | WorkerDied):
        return str(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    file = "/".join(PurePath(place.filename).parts[-2:])
    return f"{type(error).__name__} at {file}:{place.lineno}"
