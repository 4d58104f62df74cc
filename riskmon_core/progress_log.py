"""Progress as a line now and then, for where a bar cannot be redrawn."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from math import inf

from riskmon_core.progress import SECONDS_BETWEEN_REPORTS, Progress

FIRST_LINE_SECONDS = 1.5
"""Of the run, however short its stages, and of each stage. The gaps then grow."""
LONGEST_GAP_SECONDS = 60.0


@dataclass
class _Stage:
    name: str
    began: float
    done_before: int
    done: int
    total: int
    next_line: float = FIRST_LINE_SECONDS
    owes_estimate: bool = False

    def line(self, seconds: float) -> str:
        if self.done == self.done_before:
            return f"{self.name}: running for {duration(seconds)}"
        left = seconds * (self.total - self.done) / (self.done - self.done_before)
        share = 1000 * self.done // self.total / 1000
        return f"{self.name}: {share:.1%} done, about {duration(left)} left"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


@contextmanager
def progress_lines(write: Callable[[str], None]) -> Iterator[Progress]:
    """A thread of its own writes them, so they also come while the model is in one long call."""
    current: _Stage | None = None
    ended, opened = threading.Event(), time.monotonic()

    def note(name: str, done: int, total: int) -> None:
        nonlocal current
        if current is None or current.name != name:
            current = _Stage(name, time.monotonic(), done, done, total)
        current.done, current.total = done, total

    def write_lines() -> None:
        first_sign = opened + FIRST_LINE_SECONDS
        while not ended.wait(SECONDS_BETWEEN_REPORTS):
            if (stage := current) is None or stage.done == stage.total:
                continue
            seconds = time.monotonic() - stage.began
            has_moved = stage.done > stage.done_before
            is_due = seconds >= stage.next_line or time.monotonic() >= first_sign
            if is_due or (stage.owes_estimate and has_moved):
                stage.owes_estimate, first_sign = not has_moved, inf
                write(stage.line(seconds))
                stage.next_line = seconds + min(
                    max(2 * seconds, FIRST_LINE_SECONDS), LONGEST_GAP_SECONDS
                )

    writer = threading.Thread(target=write_lines, daemon=True)
    writer.start()
    try:
        yield note
    finally:
        ended.set()
        writer.join()
