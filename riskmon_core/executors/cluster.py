"""Work on a Dask cluster that the user has started."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from copy import copy
from functools import partial
from queue import SimpleQueue
from time import monotonic
from typing import Any
from uuid import uuid4

import cloudpickle

from riskmon_core.errors import InputError, missing_extra
from riskmon_core.executors.base import Item, Outcome, Shared, WorkerDied, as_finished, drain
from riskmon_core.executors.pickled_work import PickledWork
from riskmon_core.progress import Listener, deaf

try:
    import dask.config
    import distributed
except ImportError:
    raise missing_extra("A scheduler", "Dask", "dask") from None

SPARE_WORKERS = 100
"""Work is also queued for this many that may yet join."""
_QUIET_SECONDS = 2
"""After so long without an outcome, the scheduler is asked whether it still has a worker."""
_LOST = "The Dask cluster lost its workers or its scheduler."


def _publish(topic: str, steps: int) -> None:
    if steps:
        distributed.get_worker().log_event(topic, steps)


def _gets_a_worker(client: Any) -> bool:
    try:
        client.wait_for_workers(1, timeout=dask.config.get("distributed.comm.timeouts.connect"))
    except (distributed.TimeoutError, OSError):
        return False
    return True


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.workers = sum(client.nthreads().values())

    def run(
        self,
        work: Callable[[Shared, Item], Outcome],
        shared: Shared,
        items: Sequence[Item],
        listener: Listener = deaf,
    ) -> Generator[tuple[int, Outcome], None, None]:
        if not items:
            return
        # As a task, which Dask can run again. It may drop scattered data, and all that needs it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            pickled = self._client.submit(copy, PickledWork(work, shared), pure=False)
        steps: SimpleQueue[int] = SimpleQueue()
        topic, send = f"riskmon-{uuid4().hex}", deaf
        if listener is not deaf:
            self._client.subscribe_topic(topic, lambda event: steps.put(event[1]))
            send = partial(_publish, topic)

        def submit(position: int) -> "Future[distributed.Future]":
            """Dask's futures are not Python's, so one of these holds it once it is done."""
            done: Future[distributed.Future] = Future()
            item = cloudpickle.dumps(items[position])
            self._client.submit(
                PickledWork.run_packed, pickled, item, send, pure=False, priority=-position
            ).add_done_callback(done.set_result)
            return done

        last_heard = monotonic()

        def report() -> None:
            nonlocal last_heard
            listener(drain(steps))
            if monotonic() - last_heard > _QUIET_SECONDS:
                if not _gets_a_worker(self._client):
                    raise WorkerDied(_LOST)
                last_heard = monotonic()

        positions, workers = range(len(items)), self.workers + SPARE_WORKERS
        try:
            for position, future in as_finished(submit, positions, workers, report):
                yield position, future.result()
                future.release()
                last_heard = monotonic()
        except (distributed.KilledWorker, CancelledError) as error:
            raise WorkerDied(_LOST) from error


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Leaving the block closes the client, which cancels whatever is still queued."""
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from None
    try:
        if not _gets_a_worker(client):
            raise InputError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            )
        yield Cluster(client)
    finally:
        client.close()
