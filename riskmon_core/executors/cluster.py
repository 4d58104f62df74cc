"""Work on a Dask cluster that the user has started."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from queue import SimpleQueue
from typing import Any
from uuid import uuid4

from riskmon_core.errors import InputError
from riskmon_core.executors.base import Item, Outcome, Shared, WorkerDied, drain
from riskmon_core.executors.pickled_work import PickledWork
from riskmon_core.progress import SECONDS_BETWEEN_REPORTS, Listener, deaf

try:
    import dask.config
    import distributed
except ImportError:
    raise InputError(
        'A scheduler needs Dask. In the riskmon checkout, run: pip install ".[dask]"'
    ) from None

SECONDS_BETWEEN_POLLS = 0.005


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
        started = {
            self._client.submit(
                PickledWork.run, pickled, item, send, pure=False, priority=-position
            ): position
            for position, item in enumerate(items)
        }
        finished = distributed.as_completed(list(started), loop=self._client.loop)
        try:
            while started:
                deadline = time.monotonic() + SECONDS_BETWEEN_REPORTS
                while not finished.has_ready() and time.monotonic() < deadline:
                    time.sleep(SECONDS_BETWEEN_POLLS)
                for future in finished.next_batch(block=False):
                    yield started.pop(future), future.result()
                    future.release()
                listener(drain(steps))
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
