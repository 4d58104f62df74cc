"""`riskmon experiment`."""

import shlex
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from monitors.cli.options import trust_option, write_json
from monitors.cli.report import report_option, write_report
from riskmon_core.files import check_outputs

EXAMPLES = """\b
Examples:
  riskmon experiment --config test_data/experiments/default.yaml
  riskmon experiment --config study.yaml --run-id first --workers 4 --report study.html
  riskmon experiment --config study.yaml --scheduler tcp://127.0.0.1:8786
  riskmon experiment --config study.yaml --plugin my_metrics.py
"""


@click.command(epilog=EXAMPLES)
@click.option("--config", required=True, type=Path, metavar="YAML", help="The experiment's config.")
@click.option("--restart", is_flag=True, help="Discard the run's checkpoints and start over.")
@click.option("--run-id", metavar="ID", help="The run to start or resume, in place of run_id.")
@click.option("--workers", type=int, metavar="N", help="Local processes, in place of max_workers.")
@click.option("--scheduler", metavar="ADDRESS", help="Run the chunks on this Dask scheduler.")
@click.option(
    "--plugin",
    "plugins",
    multiple=True,
    metavar="MODULE",
    help="A module or .py file that registers components. May be repeated.",
)
@trust_option
@report_option
def experiment(
    config: Path,
    restart: bool,
    run_id: str | None,
    workers: int | None,
    scheduler: str | None,
    plugins: tuple[str, ...],
    report_file: Path | None,
) -> None:
    """Run a study of explanation robustness, or resume it.

    The results go to <results_dir>/<run_id>/, and their paths to standard output as JSON.
    """
    from monitors.cli.progress import progress_bars
    from riskmon_core.executors import WorkerDied

    started = None
    try:
        with progress_bars() as advance:
            advance("Reading the model and the tables", 0, 1)
            run_experiment = _set_up(config, run_id, workers, plugins, report_file)

            def show(own_id: str, done: int, total: int) -> None:
                nonlocal started
                if started is None:
                    started = own_id
                    advance("Reading the model and the tables", 1, 1)
                    resumed = f", resumed at {done / total:.0%}" if done else ""
                    click.echo(f"Run {own_id}{resumed}", file=sys.stderr)
                advance("Explaining", done, total)

            result = run_experiment(restart=restart, scheduler=scheduler, progress=show)
    except (KeyboardInterrupt, WorkerDied):
        if started is not None:
            how = f"--run-id {shlex.quote(started)}" + (" and without --restart" if restart else "")
            click.echo(f"Finished chunks are kept. To resume, run this again with {how}.", err=True)
        raise
    from monitors.cli.experiment_view import print_metrics

    print_metrics(result)
    write_json({key: result[key] for key in ("run_id", "files")}, None)
    if report_file:
        check_outputs([report_file], map(Path, result["files"].values()))
        write_report(result, report_file)


def _set_up(
    config: Path,
    run_id: str | None,
    workers: int | None,
    plugins: Sequence[str],
    report: Path | None,
) -> Callable[..., dict[str, Any]]:
    """The study, ready to start. The imports take long enough to be shown as progress."""
    from robustness.experiments import run_experiment
    from robustness.experiments.config import read_config

    if report:
        read = read_config(config, {"run_id": run_id, "max_workers": workers})
        tables = read.dataset.train_file_path, read.dataset.test_file_path
        inputs = filter(None, (config, *tables, read.model.file_path, *map(Path, plugins)))
        check_outputs([report], inputs)
    return partial(run_experiment, config, plugins=plugins, run_id=run_id, max_workers=workers)
