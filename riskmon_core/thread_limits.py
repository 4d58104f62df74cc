"""Keeping the numerical libraries to one thread, and giving the host its own setting back."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()
_n_inside = 0
_hosts_threads: dict[str, int] = {}


@contextmanager
def one_thread(user_api: str | None = None) -> Iterator[None]:
    """BLAS has one setting for the whole process, so the last caller to leave restores it.

    Left to itself, a call that began during another would restore the limit that it found.
    """
    global _n_inside
    libraries = ThreadpoolController()
    blas = libraries.select(user_api="blas")
    with _lock:
        _n_inside += 1
        for library in blas.info():
            _hosts_threads.setdefault(library["filepath"], library["num_threads"])
    try:
        with libraries.limit(limits=1, user_api=user_api):
            yield
    finally:
        with _lock:
            _n_inside -= 1
            if not _n_inside:
                _restore()


def _restore() -> None:
    libraries = ThreadpoolController()
    # A block that changes nothing. At its end, other threads may set limits again.
    with libraries.select(prefix=[]).limit():
        while _hosts_threads:
            path, n_threads = _hosts_threads.popitem()
            libraries.select(filepath=path).limit(limits=n_threads)
