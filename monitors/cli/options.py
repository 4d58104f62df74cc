"""Options and output that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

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


def role_options(command: Command) -> Command:
    """The options from which a schema is drafted."""
    for option in (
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
