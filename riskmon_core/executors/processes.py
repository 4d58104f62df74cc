"""Work in local processes. With loky, a script needs no `__main__` guard."""

import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Sequence
from functools import partial
from multiprocessing import Pipe
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from riskmon_core.executors.base import Item, Outcome, Shared, WorkerDied, as_finished
from riskmon_core.executors.pickled_work import PickledWork
from riskmon_core.progress import Listener, deaf

_ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")
}

_pickled: PickledWork
_steps: Any


def _start_worker(pickled: PickledWork, steps: Any, parent: int) -> None:
    global _pickled, _steps
    _pickled, _steps = pickled, steps
    # Ctrl+C reaches the whole process group; the parent alone decides what stops.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_leave_with, args=(parent,), daemon=True).start()


def _leave_with(parent: int) -> None:
    """A parent that is killed outright cannot stop its workers."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run(item: Any) -> Any:
    return _pickled.run(item, _steps.send)


class Processes:
    def __init__(self, workers: int) -> None:
        self.workers = workers

    def run(
        self,
        work: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Sequence[Item],
        listener: Listener = deaf,
    ) -> Generator[tuple[int, Outcome], None, None]:
        if not items:
            return
        # A count is written in one piece, so the workers share the pipe without a lock.
        arriving, steps = Pipe(duplex=False)

        def report() -> None:
            listener(sum(arriving.recv() for _ in iter(arriving.poll, False)))

        pool = ProcessPoolExecutor(
            min(self.workers, len(items)),
            initializer=_start_worker,
            initargs=(PickledWork(work, shared), steps, os.getpid()),
            env=_ONE_THREAD,
        )
        try:
            yield from as_finished(partial(pool.submit, _run), items, self.workers, report)
        except BrokenProcessPool as error:
            raise WorkerDied("A worker process died, perhaps for want of memory.") from error
        finally:
            pool.shutdown(kill_workers=True)
            arriving.close()
            steps.close()
