"""Work in local processes. With loky, a script needs no `__main__` guard."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from riskmon_core.executors.base import Item, Outcome, Shared, WorkerDied, as_finished
from riskmon_core.executors.pickled_work import PickledWork

_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
}

_pickled: PickledWork


def _start_worker(pickled: PickledWork, parent: int) -> None:
    global _pickled
    _pickled = pickled
    # Ctrl+C reaches the whole process group; the parent alone decides what stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run(item: Any) -> Any:
    return _pickled.run(item)


class Processes:
    def __init__(self, workers: int) -> None:
        self.workers = workers

    def run(
        self, work: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
    ) -> Generator[tuple[int, Outcome], None, None]:
        if not items:
            return
        pool = ProcessPoolExecutor(
            min(self.workers, len(items)),
            initializer=_start_worker,
            initargs=(PickledWork(work, shared), os.getpid()),
            env=_ONE_THREAD,
        )
        try:
            yield from as_finished(partial(pool.submit, _run), items, self.workers)
        except BrokenProcessPool as error:
            raise WorkerDied("A worker process died, perhaps for want of memory.") from error
        finally:
            pool.shutdown(kill_workers=True)
