"""Work and its shared data, packed once for other processes."""

import pickle
import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import cloudpickle

from riskmon_core.errors import InputError
from riskmon_core.progress import Listener, listening
from riskmon_core.version import VERSION

_UNPACKING = threading.Lock()
"""Unpacking imports. Two threads that enter one package by different modules can deadlock."""


class PickledWork:
    """Travels as bytes, and is unpacked by the first item that a worker runs."""

    def __init__(self, work: Callable[[Any, Any], Any], shared: Any) -> None:
        self._version = VERSION
        self._packed = cloudpickle.dumps(partial(work, shared))

    def __getstate__(self) -> dict[str, Any]:
        # Dask may pass unpickled work on to a worker that joins late.
        return {"_version": self._version, "_packed": self._packed}

    @cached_property
    def _work(self) -> Callable[[Any], Any]:
        if self._version != VERSION:
            raise InputError(
                f"A worker runs riskmon {VERSION} and this machine {self._version}. "
                "Install the same release on both."
            )
        return pickle.loads(self._packed)

    def run(self, item: Any, send: Listener) -> Any:
        with listening(send):
            return self._work(item)

    def run_packed(self, packed: bytes, send: Listener) -> Any:
        """For a worker with several threads, which must not unpack the item by itself."""
        with _UNPACKING:
            work, item = self._work, pickle.loads(packed)
        with listening(send):
            return work(item)
