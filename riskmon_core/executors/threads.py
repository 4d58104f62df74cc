"""Work in this process."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor

from riskmon_core.executors.base import Item, Outcome, Shared, as_finished


class Threads:
    def __init__(self, workers: int) -> None:
        self.workers = workers

    def run(
        self, work: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
    ) -> Generator[tuple[int, Outcome], None, None]:
        if self.workers == 1:
            # In the caller's own thread, Ctrl+C need not wait for the item to finish.
            yield from enumerate(work(shared, item) for item in items)
            return
        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from as_finished(
                lambda item: pool.submit(work, shared, item), items, self.workers
            )
        finally:
            pool.shutdown(cancel_futures=True)
