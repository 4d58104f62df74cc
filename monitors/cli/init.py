"""`riskmon init`."""

import os
import shlex
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import Any

import click

from monitors.cli.options import PATH, input_options, table_block, tell
from riskmon_core.errors import InputError
from riskmon_core.files import check_outputs, write_atomically


@click.command(short_help="Write a plan: one file for all of a model's runs.")
@input_options
@click.option("--out", type=PATH, required=True, help="The plan to write, such as cards.yaml.")
def init(out: Path, as_of: date | None, workers: int | None, **options: Any) -> None:
    """Try a run with these options, and write them down as a plan for `riskmon run`.

    What was guessed, and what only you can tell, stands in it as comments.

    \b
    Example:
      riskmon init --baseline loans.csv --baseline-where use=dev \\
        --sample loans.csv --sample-where use=live \\
        --label defaulted --score pd --protected sex --out cards.yaml
    """
    if not (options["baseline"] and options["sample"]):
        raise InputError("Give the tables by --baseline and --sample.")
    check_outputs([out], [])
    if out.exists():
        raise InputError(f"{out} exists, and may hold your answers. Delete it, or choose another.")
    from monitors.cli.progress import progress_bars

    with progress_bars() as progress:
        progress("Reading the tables", 0, 1)
        from monitors.plan_file import plan_of
        from monitors.plans.writing import plan_text
        from monitors.request import RunRequest, given_params, prepare
        from monitors.result.reading import read_run

        keys = _keys(options, given_params(options["params"]), out)
        request = RunRequest.of(plan_of(keys, out), out.parent, as_of)
        prepared = prepare(request, tell=lambda guess: None)
        progress("Reading the tables", 1, 1)
        trial = read_run(prepared.run(workers=workers, progress=progress))
    write_atomically(out, plan_text(keys, prepared, trial).encode())
    tell(f"Plan: {out}. Settle its comments, and then: riskmon run {shlex.quote(str(out))}")


def _keys(given: Mapping[str, Any], params: dict[str, Any], out: Path) -> dict[str, Any]:
    """Those of the plan, with its paths starting from its folder."""

    def moved(path: Path | str | None) -> str | None:
        if path is None or "://" in str(path) or str(path).startswith("$") or os.path.isabs(path):
            return None if path is None else str(path)
        return os.path.relpath(Path(path).parent.resolve() / Path(path).name, out.parent.resolve())

    keys = dict(given)
    for side in ("baseline", "sample"):
        keys[side] = moved(keys[side])
        keys[side] = table_block(keys, side)
    names = params.pop("model_name", None), keys.pop("model_name")
    model_file = params.pop("model_file", None)
    params |= {key: value for key in ("segments", "period") if (value := keys.pop(key))}
    keys |= {
        "name": names[1] or names[0] or out.stem,
        "model": moved(keys["model"] or model_file),
        "schema": moved(keys["schema"]),
        "params": params,
        "results": f"results/{out.stem}",
    }
    return {key: value for key, value in keys.items() if value}
