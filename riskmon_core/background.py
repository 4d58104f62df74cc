"""One piece of work beside the caller's own."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

Outcome = TypeVar("Outcome")


def in_background(work: Callable[..., Outcome], *arguments: Any) -> "Future[Outcome]":
    """Unlike a pool's, this thread does not keep an interrupted program from ending."""
    future: Future[Outcome] = Future()

    def run() -> None:
        try:
            future.set_result(work(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
