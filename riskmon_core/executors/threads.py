"""Work in this process."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from threading import Event

from riskmon_core.executors.base import Item, Outcome, Shared, as_finished, drain
from riskmon_core.progress import Listener, deaf, listening


class _Stopped(BaseException):
    """Passes every handler of errors on its way out of work that nobody waits for."""


class Threads:
    def __init__(self, workers: int) -> None:
        self.workers = workers

    def run(
        self,
        work: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Sequence[Item],
        listener: Listener = deaf,
    ) -> Generator[tuple[int, Outcome], None, None]:
        def run_item(item: Item, send: Listener) -> Outcome:
            with listening(send):
                return work(shared, item)

        if self.workers == 1:
            yield from enumerate(run_item(item, listener) for item in items)
            return
        steps: SimpleQueue[int] = SimpleQueue()
        is_over, is_interrupted = Event(), False

        def send(count: int) -> None:
            if is_over.is_set():
                raise _Stopped
            steps.put(count)

        pool = ThreadPoolExecutor(self.workers)
        try:
            yield from as_finished(
                lambda item: pool.submit(run_item, item, send),
                items,
                self.workers,
                lambda: listener(drain(steps)),
            )
        except KeyboardInterrupt:
            is_interrupted = True
            raise
        finally:
            # Running items end at their next step. After Ctrl+C nobody waits for that.
            is_over.set()
            pool.shutdown(wait=not is_interrupted, cancel_futures=True)
