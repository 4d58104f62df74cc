"""One piece of work beside the caller's own."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


def in_background(work: Callable[..., Outcome], *arguments: Any) -> "Future[Outcome]":
    """Python waits for it on the way out. A daemon thread inside Arrow would abort the process."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work, *arguments)
    pool.shutdown(wait=False)
    return future
