"""Opening files that can run code, which only the command line's --trust-model allows.

No function takes this as an argument, so that no job, config or parameter can reach it.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_is_trusting = False


@contextmanager
def trusting_model_files(trust: bool) -> Iterator[None]:
    global _is_trusting
    earlier, _is_trusting = _is_trusting, trust
    try:
        yield
    finally:
        _is_trusting = earlier


def is_trusting() -> bool:
    return _is_trusting


def allow_imports_for(path: Path) -> None:
    """A trusted file's classes may be in modules beside it, or in the working folder.

    An MLflow folder's own code is never run.
    """
    folders = (Path.cwd(), path.resolve().parent)
    for folder in (str(one) for one in folders if not (one / "MLmodel").exists()):
        if folder not in sys.path:
            sys.path.append(folder)
