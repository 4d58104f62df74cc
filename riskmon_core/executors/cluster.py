"""Work on a Dask cluster that the user has started."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from riskmon_core.errors import InputError
from riskmon_core.executors.base import Item, Outcome, Shared, WorkerDied
from riskmon_core.executors.pickled_work import PickledWork

try:
    import dask.config
    import distributed
except ImportError:
    raise InputError(
        'A scheduler needs Dask. In the riskmon checkout, run: pip install ".[dask]"'
    ) from None


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self.workers = sum(client.nthreads().values())

    def run(
        self, work: Callable[[Shared, Item], Outcome], shared: Shared, items: Sequence[Item]
    ) -> Generator[tuple[int, Outcome], None, None]:
        if not items:
            return
        [pickled] = self._client.scatter([PickledWork(work, shared)], broadcast=True, hash=False)
        started = {
            self._client.submit(
                PickledWork.run, pickled, item, pure=False, priority=-position
            ): position
            for position, item in enumerate(items)
        }
        try:
            for future in distributed.as_completed(list(started), loop=self._client.loop):
                yield started.pop(future), future.result()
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
