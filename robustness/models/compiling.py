"""The decorator that compiles a Numba kernel."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba


def _may_cache() -> bool:
    """Compiled code is kept where the user says, or else only where Python keeps its bytecode."""
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if not chosen and (sys.dont_write_bytecode or sys.pycache_prefix):
        return False
    folder = Path(chosen) if chosen else Path(__file__).with_name("__pycache__")
    return folder.is_dir() and os.access(folder, os.W_OK)


def kernel(function: Callable[..., Any]) -> Any:
    return numba.njit(
        function,
        nogil=True,
        cache=_may_cache(),
        error_model="numpy",
        fastmath={"contract", "reassoc", "nnan", "ninf", "nsz"},
    )
