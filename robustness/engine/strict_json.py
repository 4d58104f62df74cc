"""Results as strict JSON."""

from typing import Any

import pydantic_core


def to_json(value: Any, indent: int | None = None) -> bytes:
    """NaN and infinity become null. Floats keep every bit."""
    return pydantic_core.to_json(
        value, indent=indent, inf_nan_mode="null", fallback=lambda array: array.tolist()
    )


def plain(value: Any) -> Any:
    """Built-in types and finite numbers only, whatever a plug-in returned."""
    return pydantic_core.from_json(to_json(value))
