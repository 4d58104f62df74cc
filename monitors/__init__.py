"""Risk tests for a model in production: `run` for Python, `init` and `metrics` for ModelOp."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from riskmon_core.errors import InputError

if TYPE_CHECKING:
    from monitors.entry_points import init, metrics, run
    from monitors.exports.frames import tables
    from monitors.plans.running import run_plan
    from monitors.plans.searching import alternatives

__all__ = ["InputError", "alternatives", "init", "metrics", "run", "run_plan", "tables"]

# Imported on first use, so that `riskmon --help` loads no numerical library.
_HOMES = dict.fromkeys(("init", "metrics", "run"), "entry_points") | {
    "tables": "exports.frames",
    "run_plan": "plans.running",
    "alternatives": "plans.searching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
