"""How work counts its steps, wherever it runs, and how a run tells its caller how far it is."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Progress = Callable[[str, int, int], None]
"""Called with the stage, the steps done and the steps in all."""
Listener = Callable[[int], None]
"""Called with the steps done since its last call, which may be none. It may raise to stop work."""

SECONDS_BETWEEN_REPORTS = 0.2


def silent(stage: str, done: int, total: int) -> None:
    """For callers who don't watch."""


def deaf(steps: int) -> None:
    """The listener of work that nobody follows."""


_listener: ContextVar[Listener] = ContextVar("listener", default=deaf)


def advance(steps: int = 1) -> None:
    """Long work calls this often, if only with 0, since it is also where a worker stops."""
    _listener.get()(steps)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """`listener` hears of this thread's steps, a few times a second and at the end."""
    unreported, reported_at = 0, time.monotonic()

    def gather(steps: int) -> None:
        nonlocal unreported, reported_at
        unreported += steps
        if time.monotonic() - reported_at >= SECONDS_BETWEEN_REPORTS:
            steps, unreported, reported_at = unreported, 0, time.monotonic()
            listener(steps)

    with _heard_by(gather):
        yield
    listener(unreported)


@contextmanager
def worth(steps: int) -> Iterator[None]:
    """The block counts for exactly `steps`, however many the work inside it reports."""
    outer, left = _listener.get(), steps

    def capped(more: int) -> None:
        nonlocal left
        more = min(more, left)
        left -= more
        outer(more)

    with _heard_by(capped):
        yield
    outer(left)


def paced_batches(count: int, first: int, most: int) -> Iterator[slice]:
    """Batches of steps that double while they are quick, for work that no batch can change."""
    start, size = 0, first
    while start < count:
        began, stop = time.monotonic(), min(start + size, count)
        yield slice(start, stop)
        advance(stop - start)
        is_quick = time.monotonic() - began < SECONDS_BETWEEN_REPORTS
        start, size = stop, min(2 * size, most) if is_quick else size


def counting(report: Callable[[int, int], None], total: int, done: int = 0) -> Listener:
    """Tells `report` the steps done and the steps in all: now, and whenever it hears of more."""

    def add(steps: int) -> None:
        nonlocal done
        done = min(done + steps, total)  # a cluster may do a piece of work twice
        report(done, total)

    add(0)
    return add


@contextmanager
def _heard_by(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
