"""Finding the estimators inside an estimator."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def is_built_in(part: Any) -> bool:
    """Whether its class is scikit-learn's own. A subclass may act in any other way."""
    return type(part).__module__.startswith("sklearn.")


def parts_of(whole: Any, packages: tuple[str, ...] = ("sklearn",)) -> Iterator[Any]:
    """`whole` and every object of these packages that it holds, however deep, once each."""
    waiting, seen = [whole], set()
    while waiting:
        item = waiting.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, Mapping):
            waiting += item.values()
        elif isinstance(item, list | tuple | set):
            waiting += item
        elif isinstance(item, np.ndarray):
            waiting += item.ravel().tolist() if item.dtype == object else ()
        elif item is whole or type(item).__module__.partition(".")[0] in packages:
            yield item
            waiting += getattr(item, "__dict__", {}).values()
