"""Where units of work run: in this process, on local cores, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from riskmon_core.executors.base import Executor, WorkerDied
from riskmon_core.executors.threads import Threads

__all__ = ["Executor", "Threads", "WorkerDied", "open_executor"]


@contextmanager
def open_executor(
    workers: int, scheduler: str | None = None, *, processes: bool = False
) -> Iterator[Executor]:
    """The Dask cluster at `scheduler`, or else `workers` local threads or processes.

    Processes take a second or two to start, but also speed up work that holds the GIL.
    """
    if scheduler is not None:
        from riskmon_core.executors.cluster import connect

        with connect(scheduler) as cluster:
            yield cluster
    elif processes and workers > 1:
        from riskmon_core.executors.processes import Processes

        yield Processes(workers)
    else:
        yield Threads(workers)
