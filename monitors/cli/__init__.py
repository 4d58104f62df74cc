"""The `riskmon` command. Each subcommand imports what it needs only when it runs."""

import gc
import logging
import os
import sys
from typing import Any

import click

from monitors.cli.accept import accept
from monitors.cli.alternatives import alternatives
from monitors.cli.exit_codes import BAD_INPUT, INTERRUPTED, explained
from monitors.cli.experiment import experiment
from monitors.cli.init import init
from monitors.cli.interrupts import end_soon, end_soon_after_signals
from monitors.cli.portfolio import portfolio
from monitors.cli.report import report
from monitors.cli.run import run
from monitors.cli.schema import schema
from riskmon_core.version import VERSION


class Commands(click.Group):
    """Turns whatever ends a command into one message and its exit code."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            message, code = "Interrupted.", INTERRUPTED
        except Exception as error:
            reason, code = explained(error)
            message = f"Error: {reason}"
        click.echo(message, err=True)
        raise click.exceptions.Exit(code)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(VERSION, prog_name="riskmon")
def riskmon() -> None:
    """Is a model in production still stable, accurate and fair, and can its
    explanations be trusted?

    \b
    Examples:
      riskmon run --baseline train.csv --sample march.csv \\
        --label defaulted --score prediction --protected sex --report report.html
      riskmon run cards.yaml --as-of 2026-03-31
      riskmon experiment --config study.yaml

    \b
    Exit codes: 0 it ran, 1 --fail-on was met, 2 bad input, 3 a test broke,
    4 it could not finish, 130 interrupted.
    """


for command in (init, run, experiment, schema, report, portfolio, accept, alternatives):
    riskmon.add_command(command)


def main() -> None:
    logging.basicConfig(format="%(message)s", level=logging.WARNING, stream=sys.stderr)
    end_soon_after_signals(INTERRUPTED)
    # Importing the libraries makes a million objects and no garbage, and the collector would
    # walk them again and again, and once more on the way out.
    gc.set_threshold(200_000)
    # Our workers are the parallelism; the linear algebra library's own threads would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # While one thread imports, the others would wait 5 ms for Python's lock after each array call.
    sys.setswitchinterval(0.0002)
    try:
        riskmon()
    except SystemExit as ending:
        if ending.code == BAD_INPUT:
            end_soon(BAD_INPUT)
        raise
    finally:
        gc.freeze()
