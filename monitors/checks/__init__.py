"""The one list of checks. Statuses, the result's type and the report's sections follow from it."""

from importlib import import_module

from monitors.checks.check import Check

_FOLDERS = (
    "stability",
    "performance",
    "scorecard",
    "backtest",
    "bias",
    "proxy",
    "challenger",
    "robustness",
    "reasons",
    "data_quality",
    "diagnostics",
)
CHECKS: tuple[Check, ...] = tuple(import_module(f"{__name__}.{name}").CHECK for name in _FOLDERS)
CRITERIA = {measure: criterion for check in CHECKS for measure, criterion in check.criteria.items()}
CONCERNS = {check.name: check.concerns for check in CHECKS}


def check_title(name: str) -> str:
    """A later release may have stored the findings of a check that this one lacks."""
    titles = {check.name: check.title for check in CHECKS}
    return titles.get(name, name.replace("_", " ").capitalize())
