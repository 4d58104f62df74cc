"""`riskmon run`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from monitors.cli.options import PATH, role_options, trust_option, write_json
from monitors.cli.report import report_option, write_report
from monitors.cli.schema import draft, named_by
from riskmon_core.errors import InputError
from riskmon_core.files import check_outputs

PERIODS = ("day", "week", "month", "quarter", "year")
FAILING = ("fail", "warn", "inconclusive")


@click.command(short_help="Test a production sample against its baseline.")
@click.option("--baseline", type=PATH, required=True, help="The training or reference data.")
@click.option("--sample", type=PATH, required=True, help="The production data.")
@click.option("--job", "job_file", type=PATH, help="A ModelOp job, with its schema.")
@click.option("--schema", "schema_file", type=PATH, help="An extended Avro schema.")
@role_options
@click.option("--name", metavar="TEXT", help="The model's name, which titles the report.")
@click.option("--segment", metavar="COLUMN", multiple=True, help="Judge each level; repeatable.")
@click.option("--period", type=click.Choice(PERIODS), help="The step of the trends.")
@click.option("--model", type=PATH, help="The model, whose explanations are then tested.")
@trust_option
@click.option("--params", "params_file", type=PATH, help="Parameters, in YAML.")
@click.option("--previous", type=PATH, help="The last result, to tell new issues from old.")
@click.option("--out", type=PATH, help="Where to write the result; by default, standard output.")
@report_option
@click.option("--fail-on", type=click.Choice(FAILING), help="Exit with 1 from this status.")
@click.option("--workers", type=click.IntRange(1, 256), metavar="N", help="Local threads.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
def run(
    baseline: Path,
    sample: Path,
    job_file: Path | None,
    schema_file: Path | None,
    name: str | None,
    segment: tuple[str, ...],
    period: str | None,
    model: Path | None,
    params_file: Path | None,
    previous: Path | None,
    out: Path | None,
    report_file: Path | None,
    fail_on: str | None,
    workers: int | None,
    scheduler: str | None,
    **roles: Any,
) -> None:
    """Test stability, performance and fairness and, with --model, the explanations.

    Tables are CSV, Parquet, JSON lines or Excel files, or folders of them. Give
    the columns' roles by --job, by --schema, or by --label, --score and --protected.

    \b
    Examples:
      riskmon run --baseline train.csv --sample march.csv \\
        --label defaulted --score prediction --protected sex --out result.json
      riskmon run --baseline train.parquet --sample march.parquet \\
        --schema schema.avsc --model model.cbm --report report.html --fail-on fail
    """
    is_drafted = any(value for role, value in roles.items() if role != "date")
    if [bool(job_file), bool(schema_file), is_drafted].count(True) != 1:
        raise InputError(
            "Give the schema in exactly one way: --job, --schema, or --label and --score. Of the "
            "options that name columns, only --date can be added to a job or a schema."
        )
    outputs = [path for path in (out, report_file) if path]
    check_outputs(
        outputs,
        filter(None, (baseline, sample, job_file, schema_file, model, params_file, previous)),
    )

    from monitors.cli.progress import progress_bars

    with progress_bars() as progress:
        progress("Reading the tables", 0, 1)
        from riskmon_core.background import in_background
        from riskmon_core.documents import read_json, read_yaml
        from riskmon_core.roles import read_roles
        from riskmon_core.tables import open_tables

        params = read_yaml(params_file, "the parameters") if params_file else None
        options = {"model_name": name, "segments": list(segment), "period": period}
        if any(options.values()) and isinstance(params or {}, Mapping):
            params = {**(params or {}), **{key: value for key, value in options.items() if value}}
        paths = {"the baseline": baseline, "the sample": sample}
        given = read_roles(schema_file).dated_by(roles["date"]) if schema_file else None
        # The tables are parsed while the rest is imported, which takes about as long.
        opening = None
        if not job_file and not (given and scheduler):
            opening = in_background(open_tables, paths, given.names if given else named_by(roles))

        from monitors.cli.terminal import show_issues
        from monitors.modelop.job import Job, read_job
        from monitors.params import read_params
        from monitors.pipeline import run_job
        from monitors.result.reading import read_run

        earlier = read_run(previous) if previous else None
        if job_file:
            job = read_job(read_json(job_file, "the job"), params)
            job = replace(job, roles=job.roles.dated_by(roles["date"]))
        else:
            checked = read_params(params)
            tables = opening.result() if opening else ()
            job = Job(given or read_roles(draft(tables, **roles)), checked, is_drafted=not given)
        sources: Sequence[Any] = (
            opening.result() if opening and not scheduler else [baseline, sample]
        )
        folder = job_file.parent if job_file else Path()
        named = [job.params.model_file, *(asset.filename for asset in job.assets)]
        check_outputs(outputs, [folder / file for file in named if file and "\0" not in file])
        progress("Reading the tables", 1, 1)
        result = run_job(
            job,
            sources[0],
            sources[1],
            model,
            folder=folder,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            previous=earlier,
        )
    write_json(result, out)
    show_issues(result)
    if report_file:
        write_report(result, report_file)
    if result["executionErrors"]:
        raise click.exceptions.Exit(3)
    if fail_on and result["status"] in FAILING[: FAILING.index(fail_on) + 1]:
        raise click.exceptions.Exit(1)
