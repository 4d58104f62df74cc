"""`riskmon run`."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monitors.cli.exit_codes import exit_code
from monitors.cli.options import PATH, input_options, table_block, tell, write_json
from monitors.cli.report import report_option, write_report
from riskmon_core.errors import InputError
from riskmon_core.files import check_outputs

if TYPE_CHECKING:
    from monitors.request import Prepared
    from monitors.result_types.run import RunResult


@click.command(short_help="Test a production sample against its baseline.")
@click.argument("plans", type=PATH, nargs=-1)
@input_options
@click.option("--job", "job_file", type=PATH, help="A ModelOp job, with its schema.")
@click.option("--previous", type=PATH, help="The last result, to tell new issues from old.")
@click.option("--out", type=PATH, help="Where to write the result; by default, standard output.")
@report_option
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def run(
    plans: Sequence[Path],
    as_of: date | None,
    report_file: Path | None,
    fail_on: str | None,
    workers: int | None,
    scheduler: str | None,
    **inputs: Any,
) -> None:
    """Test stability, performance and fairness and, with a model, the explanations.

    Give PLANS, which `riskmon init` writes. Each stores its result and report, and
    --report is then one page for them all. Or give the tables by --baseline and
    --sample, and the columns' roles by --job, by --schema, or by --label and --score.

    \b
    Examples:
      riskmon run cards.yaml loans.yaml --as-of 2026-03-31 --report portfolio.html
      riskmon run --baseline train.csv --sample march.csv \\
        --label defaulted --score prediction --protected sex --out result.json
      riskmon run --baseline train.parquet --sample march.parquet \\
        --schema schema.avsc --model model.cbm --report report.html --fail-on fail
    """
    if plans:
        from monitors.cli.plans import run_plans

        for option in run.params:
            if inputs.get(str(option.name)):
                raise InputError(
                    f"{option.opts[0]} cannot be given with a plan, and {plans[0]} is taken for "
                    "one. Say it in the plan, or give each value of an option its own option."
                )
        raise click.exceptions.Exit(
            run_plans(plans, as_of, report_file, fail_on, workers, scheduler)
        )
    if not (inputs["baseline"] and inputs["sample"]):
        raise InputError("Give a plan, or the tables by --baseline and --sample.")
    from monitors.cli.progress import progress_bars

    with progress_bars() as progress:
        progress("Reading the tables", 0, 1)
        prepared, earlier = _set_up(inputs, as_of, report_file, scheduler)
        progress("Reading the tables", 1, 1)
        result = prepared.run(workers=workers, progress=progress, previous=earlier)
    from monitors.cli.terminal import show_issues

    write_json(result, inputs["out"])
    show_issues(result)
    if report_file:
        write_report(result, report_file)
    raise click.exceptions.Exit(exit_code(result, fail_on))


def _set_up(
    options: Mapping[str, Any], as_of: date | None, report: Path | None, scheduler: str | None
) -> tuple["Prepared", "RunResult | None"]:
    """The run and the previous result. The imports take long enough to be shown as progress."""
    from monitors.request import RunRequest, prepare

    inputs = dict(options)
    outputs, previous = (
        [path for path in (inputs.pop("out"), report) if path],
        inputs.pop("previous"),
    )
    check_outputs(outputs, filter(None, [previous]))
    baseline, sample = table_block(inputs, "baseline"), table_block(inputs, "sample")
    overrides = {key: inputs.pop(key) for key in ("model_name", "segments", "period")}
    request = RunRequest(baseline, sample, **inputs, overrides=overrides, as_of=as_of)
    prepared = prepare(request, scheduler, tell)
    check_outputs(outputs, prepared.files)
    from monitors.result.reading import read_run

    return prepared, read_run(previous) if previous else None
