"""A chunk's columns as a JSON file that proves itself whole."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
import pydantic_core

from riskmon_core.files import write_atomically
from robustness.engine.strict_json import to_json
from robustness.metrics.base import Columns


def write_chunk(path: Path, heading: dict[str, Any], columns: Columns) -> None:
    stored = {
        key: {"dtype": array.dtype.name, "shape": array.shape, "values": array.ravel().tolist()}
        for key, array in columns.items()
    }
    write_atomically(path, to_json(heading | {"sha256": _checksum(columns), "columns": stored}))


def read_chunk(path: Path, heading: dict[str, Any]) -> Columns | None:
    """None when the file is missing, damaged, or not the one that `heading` describes."""
    try:
        chunk = pydantic_core.from_json(path.read_bytes())
        columns = {
            key: np.array(stored["values"], stored["dtype"]).reshape(stored["shape"])
            for key, stored in chunk["columns"].items()
        }
        is_whole = chunk["sha256"] == _checksum(columns)
    except (OSError, ValueError, TypeError, KeyError, AttributeError, OverflowError):
        return None
    return columns if is_whole and heading.items() <= chunk.items() else None


def holds_the_same(first: Columns, second: Columns) -> bool:
    return _checksum(first) == _checksum(second)


def _checksum(columns: Columns) -> str:
    digest = hashlib.sha256()
    for key, array in sorted(columns.items()):
        digest.update(f"{key} {array.dtype.name} {array.shape}".encode())
        digest.update(np.where(np.isfinite(array), array, np.nan).astype("<f8").tobytes())
    return digest.hexdigest()
