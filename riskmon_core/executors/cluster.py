"""Work on a Dask cluster that the user has started."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

from riskmon_core.errors import InputError
from riskmon_core.executors.base import Item, Outcome, Shared, WorkerDied, as_finished, drain
from riskmon_core.executors.pickled_work import PickledWork
from riskmon_core.progress import Listener, deaf

try:
    import dask.config
    import distributed
except ImportError:
    raise InputError(
        'A scheduler needs Dask. In the riskmon checkout, run: pip install ".[dask]"'
    ) from None

SPARE_WORKERS = 100
"""Work is also queued for this many that may yet join."""


def _publish(topic: str, steps: int) -> None:
    if steps:
        distributed.get_worker().log_event(topic, steps)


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
        [pickled] = self._client.scatter([PickledWork(work, shared)], broadcast=True, hash=False)
        steps: SimpleQueue[int] = SimpleQueue()
        topic, send = f"riskmon-{uuid4().hex}", deaf
        if listener is not deaf:
            self._client.subscribe_topic(topic, lambda event: steps.put(event[1]))
            send = partial(_publish, topic)

        def submit(position: int) -> "Future[distributed.Future]":
            """Dask's futures are not Python's, so one of these holds it once it is done."""
            done: Future[distributed.Future] = Future()
            self._client.submit(
                PickledWork.run, pickled, items[position], send, pure=False, priority=-position
            ).add_done_callback(done.set_result)
            return done

        positions, workers = range(len(items)), self.workers + SPARE_WORKERS
        try:
            for position, future in as_finished(
                submit, positions, workers, lambda: listener(drain(steps))
            ):
                yield position, future.result()
                future.release()
        except (distributed.KilledWorker, CancelledError) as error:
            raise WorkerDied("The Dask cluster lost its workers or its scheduler.") from error


@contextmanager
def connect(address: str) -> Iterator[Cluster]:
    """Leaving the block closes the client, which cancels whatever is still queued."""
    patience = dask.config.get("distributed.comm.timeouts.connect")
    try:
        client = distributed.Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from None
    try:
        try:
            client.wait_for_workers(1, timeout=patience)
        except distributed.TimeoutError:
            raise InputError(
                f"The scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        yield Cluster(client)
    finally:
        client.close()
