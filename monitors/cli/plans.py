"""`riskmon run PLAN...`: one after the other in one process, so that they share its start."""

from collections.abc import Sequence
from datetime import date
from functools import partial
from pathlib import Path

import click

from monitors.cli.exit_codes import exit_code, explained
from monitors.cli.options import tell
from monitors.cli.progress import progress_bars
from monitors.cli.report import PAGES, require_ending
from monitors.cli.terminal import show_issues
from monitors.plan_file import Plan, read_plan
from monitors.plans.running import results_folder, run_and_store
from monitors.plans.store import stored_days
from monitors.report.portfolio import SavedRun
from monitors.report.rendering import render_portfolio
from monitors.request import RunRequest, prepare
from monitors.result.reading import read_run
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
    plans, codes = dict[Path, Plan](), list[int]()
    for path in paths:
        plan, prefix = None, f"{path}: " if len(paths) > 1 else ""
        try:
            plans[path] = plan = _apart_from(plans, read_plan(path), path)
            with progress_bars() as progress:
                progress("Reading the tables", 0, 1)
                request = RunRequest.of(plan, path.parent, as_of)
                prepared = prepare(request, scheduler, partial(_tell, prefix))
                progress("Reading the tables", 1, 1)
                result, report = run_and_store(plan, path, prepared, workers, progress)
        except Exception as error:
            reason, code = explained(error)
            tell(f"{prefix}Error: {reason}")
            codes.append(code)
            continue
        if len(paths) == 1:
            show_issues(result)
        tell(f"{prefix}{result['status']}. Report: {report}" if prefix else f"Report: {report}")
        codes.append(exit_code(result, fail_on or plan.fail_on))
    if portfolio:
        _write_portfolio(portfolio, plans, as_of)
    return max(codes)


def _tell(prefix: str, text: str) -> None:
    tell(prefix + text)


def _apart_from(others: dict[Path, Plan], plan: Plan, path: Path) -> Plan:
    """A plan is often a copy of another, and would then take its place."""
    for other_path, other in others.items():
        if fold(other.name) == fold(plan.name):
            raise InputError(f"{other_path} has the name {plan.name!r} too. Give each its own.")
        if results_folder(other, other_path).resolve() == results_folder(plan, path).resolve():
            raise InputError(f"{other_path} has the same results folder. Give each its own.")
    return plan


def _write_portfolio(out: Path, plans: dict[Path, Plan], as_of: date | None) -> None:
    files = [
        file
        for path, plan in plans.items()
        for day, file in stored_days(results_folder(plan, path)).items()
        if day <= (as_of or day)
    ]
    check_outputs([out], [file.with_suffix(".html") for file in files])
    runs = [SavedRun(file, read_run(file)) for file in files]
    write_atomically(out, render_portfolio(runs).encode())
    click.echo(f"Portfolio: {out}", err=True)
