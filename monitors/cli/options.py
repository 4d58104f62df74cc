"""Options and output that several commands share."""

from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any, TypeVar

import click

from monitors.cli.exit_codes import FAILING
from riskmon_core.errors import InputError
from riskmon_core.files import write_atomically
from robustness.components.trust import trusting_model_files

Command = TypeVar("Command", bound=Callable[..., Any])
trust_option = click.option(
    "--trust-model",
    is_flag=True,
    expose_value=False,
    callback=lambda context, _, trust: context.with_resource(trusting_model_files(trust)),
    help="Open a pickle, joblib or any skops file. It can run code, so it must be your own.",
)
PATH = click.Path(path_type=Path, readable=False)
PERIODS = ("day", "week", "month", "quarter", "year")


def role_options(command: Command) -> Command:
    """The options from which a schema is drafted."""
    for option in (
        click.option("--ignore", metavar="COLUMN", multiple=True, help="No predictor; repeatable."),
        click.option(
            "--predictor",
            "predictors",
            metavar="COLUMN",
            multiple=True,
            help="A predictor, in place of the guesses; repeatable.",
        ),
        click.option("--date", metavar="COLUMN", help="When each row was scored."),
        click.option("--weight", metavar="COLUMN", help="The column of row weights."),
        click.option("--positive-label", metavar="VALUE", help="The class that is the event."),
        click.option(
            "--protected", metavar="COLUMN", multiple=True, help="A protected class; repeatable."
        ),
        click.option("--score", metavar="COLUMN", help="The predicted class or its probability."),
        click.option("--label", metavar="COLUMN", help="What really happened."),
    ):
        command = option(command)
    return command


def _day(_context: object, _option: object, given: str | None) -> date | None:
    if given is None:
        return None
    from monitors.request import day_of

    return day_of(given)


def input_options(command: Command) -> Command:
    """The options that `run` and `init` share."""
    option = click.option
    rows: dict[str, Any] = {"metavar": "COLUMN=VALUE", "multiple": True}
    options = (
        option("--baseline", metavar="PATH", help="The training or reference data."),
        option("--sample", metavar="PATH", help="The production data."),
        option("--baseline-where", **rows, help="Keep these of its rows; repeatable."),
        option("--sample-where", **rows, help="Keep these of its rows; repeatable."),
        option("--as-of", metavar="DAY", callback=_day, help="The run's day; no later row counts."),
        option("--schema", type=PATH, help="An extended Avro schema."),
        role_options,
        option("--name", "model_name", metavar="TEXT", help="The model's name, for the report."),
        option(
            "--segment",
            "segments",
            metavar="COLUMN",
            multiple=True,
            help="Judge each level; repeatable.",
        ),
        option("--period", type=click.Choice(PERIODS), help="The step of the trends."),
        option("--model", type=PATH, help="The model, whose explanations are then tested."),
        trust_option,
        option("--params", type=PATH, help="Parameters, in YAML."),
        option("--fail-on", type=click.Choice(FAILING), help="Exit with 1 from this status."),
        option("--workers", type=click.IntRange(1, 256), metavar="N", help="Local threads."),
    )
    for add in reversed(options):
        command = add(command)
    return command


def table_block(options: dict[str, Any], side: str) -> str | dict[str, Any]:
    """Takes a table's two options out of `options`, and gives them as a plan would."""
    path, where = options.pop(side), dict[str, list[str]]()
    for condition in options.pop(f"{side}_where"):
        column, _, value = condition.partition("=")
        if not column or not value:
            raise InputError(f"Write --{side}-where as COLUMN=VALUE, such as use=dev.")
        where.setdefault(column, []).append(value)
    plain = {column: values[0] if len(values) == 1 else values for column, values in where.items()}
    return {"path": path, "where": plain} if where else path


def tell(text: str, prefix: str = "") -> None:
    click.echo(prefix + text, err=True)


def write_json(document: Any, out: Path | None) -> None:
    """To `out`, or else to standard output."""
    import pydantic_core

    text = pydantic_core.to_json(document, indent=1) + b"\n"
    if out is None:
        try:
            click.echo(text, nl=False)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise InputError(
                f"Cannot write to standard output: {error.strerror}. Make room, or give --out."
            ) from None
    else:
        write_atomically(out, text)
