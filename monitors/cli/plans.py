"""`riskmon run PLAN...`: one after the other in one process, so that they share its start."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

from monitors.cli.exit_codes import exit_code, explained
from monitors.cli.options import tell
from monitors.cli.progress import progress_bars
from monitors.cli.report import PAGES, require_ending
from monitors.cli.terminal import show_issues
from monitors.plan_file import Plan, read_plan
from monitors.plans.running import results_folder, run_and_store
from monitors.plans.store import stored_days
from monitors.report.portfolio import NotRun, read_saved
from monitors.report.rendering import render_portfolio
from riskmon_core.errors import InputError
from riskmon_core.files import check_outputs, write_atomically
from riskmon_core.names import fold


def run_plans(
    paths: Sequence[Path],
    as_of: date | None,
    portfolio: Path | None,
    fail_on: str | None,
    workers: int | None,
    scheduler: str | None,
) -> int:
    """The highest exit code of any. One that breaks stops no other."""
    paths = list({path.resolve(): path for path in paths}.values())
    if portfolio:
        check_outputs([require_ending(portfolio, PAGES)], paths)
    plans, not_run, codes = dict[Path, Plan](), list[NotRun](), list[int]()
    for path in paths:
        plan, prefix = None, f"{path}: " if len(paths) > 1 else ""
        try:
            plans[path] = plan = _apart_from(plans, read_plan(path), path)
            with progress_bars() as progress:
                say = partial(tell, prefix=prefix)
                result, report = run_and_store(plan, path, as_of, workers, scheduler, progress, say)
        except Exception as error:
            reason, code = explained(error)
            tell(f"{prefix}Error: {reason}")
            about = (str(plan.name), reason, plan.owner, plan.tier) if plan else (str(path), reason)
            not_run.append(NotRun(*about))
            codes.append(code)
            continue
        if len(paths) == 1:
            show_issues(result)
        tell(f"{prefix}{result['status']}. Report: {report}" if prefix else f"Report: {report}")
        codes.append(exit_code(result, fail_on or plan.fail_on))
    if portfolio:
        _write_portfolio(portfolio, plans, not_run, as_of)
    return max(codes)


def _apart_from(others: dict[Path, Plan], plan: Plan, path: Path) -> Plan:
    """A plan is often a copy of another, and would then take its place."""
    for other_path, other in others.items():
        if fold(other.name) == fold(plan.name):
            raise InputError(f"{other_path} has the name {plan.name!r} too. Give each its own.")
        if results_folder(other, other_path).resolve() == results_folder(plan, path).resolve():
            raise InputError(f"{other_path} has the same results folder. Give each its own.")
    return plan


def _write_portfolio(
    out: Path, plans: dict[Path, Plan], not_run: list[NotRun], as_of: date | None
) -> None:
    files = [
        file
        for path, plan in plans.items()
        for day, file in stored_days(results_folder(plan, path)).items()
        if day <= (as_of or day)
    ]
    check_outputs([out], [file.with_suffix(".html") for file in files])
    runs, damaged = read_saved(files)
    write_atomically(out, render_portfolio(runs, [*not_run, *damaged], as_of).encode())
    tell(f"Portfolio: {out}")
