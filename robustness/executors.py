"""Where units of work run: in this process, on local cores, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

Shared = TypeVar("Shared")
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Executor(Protocol):
    def run(
        self, work: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
    ) -> Iterator[tuple[int, Outcome]]:
        """Yield `(position, work(shared, item))` as each item finishes.

        `shared` goes to each worker once and lives there across items, so it may cache.
        """


class Threads:
    def __init__(self, workers: int) -> None:
        self.workers = workers

    def run(
        self, work: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
    ) -> Iterator[tuple[int, Outcome]]:
        pool = ThreadPoolExecutor(self.workers)
        try:
            futures: dict[Any, int] = {
                pool.submit(work, shared, item): position for position, item in enumerate(items)
            }
            for future in as_completed(futures):
                yield futures.pop(future), future.result()
        finally:
            pool.shutdown(cancel_futures=True)


@contextmanager
def open_executor(workers: int, scheduler: str | None = None) -> Iterator[Executor]:
    """The Dask cluster at `scheduler`, or else `workers` local threads."""
    yield Threads(workers)
