"""Loading the user's modules, whose decorators register components."""

import sys
from collections.abc import Iterable
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from riskmon_core.errors import InputError

ENTRY_POINT_GROUP = "riskmon.plugins"


def load_plugins(modules: Iterable[str] = ()) -> None:
    """Import every installed plug-in, then `modules`: module names or paths of .py files.

    Only the command line and Python code name modules. A config never does, as that runs code.
    """
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        entry_point.load()
    for module in modules:
        _load(module)


def _load(given: str) -> None:
    import cloudpickle

    path = Path(given).resolve()
    is_file = given.endswith(".py")
    name, folder = (path.stem, path.parent) if is_file else (given, Path.cwd())
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        module = import_module(name)
    except Exception as error:
        raise InputError(
            f"The plug-in {given!r} could not be imported: {type(error).__name__}: {error}. "
            "Give an importable module's name, or the path of a .py file."
        ) from error
    if is_file and Path(module.__file__ or "").resolve() != path:
        raise InputError(
            f"The plug-in {given!r} is missing, or has the name of another module. "
            "Check the path, or rename the file."
        )
    # Its classes then travel with the work, so that Dask workers need no copy of the file.
    cloudpickle.register_pickle_by_value(module)
