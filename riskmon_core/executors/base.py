"""What every executor promises."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from queue import SimpleQueue
from typing import Protocol, TypeVar

from riskmon_core.progress import SECONDS_BETWEEN_REPORTS, Listener, deaf

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class WorkerDied(RuntimeError):
    """A worker vanished, as when the system kills it for want of memory."""


class Executor(Protocol):
    workers: int

    def run(
        self,
        work: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Sequence[Item],
        listener: Listener = deaf,
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Start the items in order, and yield `(position, work(shared, item))` as each finishes.

        `shared` goes to each worker once and lives there across items, so it may cache.
        `listener` hears, in the caller's thread, of the steps that the work reports by `advance`.
        """


def as_finished(
    submit: Callable[[Item], "Future[Outcome]"],
    items: Sequence[Item],
    workers: int,
    report: Callable[[], None],
) -> Generator[tuple[int, Outcome], None, None]:
    """Keep two items queued for each worker, so that outcomes never pile up in memory."""
    waiting = enumerate(items)
    started: dict[Future[Outcome], int] = {}
    while True:
        for position, item in islice(waiting, 2 * workers - len(started)):
            started[submit(item)] = position
        if not started:
            return
        finished, _ = wait(started, SECONDS_BETWEEN_REPORTS, FIRST_COMPLETED)
        # Successes first: finished work is handed over before a failure ends the run.
        for future in sorted(finished, key=lambda future: future.exception() is not None):
            yield started.pop(future), future.result()
        report()


def drain(steps: "SimpleQueue[int]") -> int:
    return sum(steps.get() for _ in range(steps.qsize()))
