"""Working memory that each thread keeps, since fresh pages cost more than the sums done in them."""

import threading
from math import prod
from typing import Any

import numpy as np

CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An empty array that starts on a cache line."""
    size = prod(shape) * np.dtype(dtype).itemsize
    room = np.empty(size + CACHE_LINE, dtype=np.uint8)
    start = -room.ctypes.data % CACHE_LINE
    return room[start : start + size].view(dtype).reshape(shape)


class Scratch(threading.local):
    def get(self, name: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        """The same array, with stale content, for as long as its shape stays the same."""
        array = vars(self).get(name)
        if array is None or array.shape != shape:
            array = vars(self)[name] = aligned(shape, dtype)
        return array
