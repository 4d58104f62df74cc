"""What many plans cost, and a long result weighs: `python -m benchmarks.plans`."""

import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from benchmarks import portfolio
from benchmarks.portfolio import generator

N_PLANS, ROWS = 20, 2_000


def write_plan(folder, name, baseline, sample, **params):
    baseline.to_parquet(folder / f"{name}_baseline.parquet")
    sample.to_parquet(folder / f"{name}_sample.parquet")
    (folder / f"{name}.avsc").write_text(json.dumps(portfolio.schema(sample)))
    plan = {side: f"{name}_{side}.parquet" for side in ("baseline", "sample")}
    plan |= {"schema": f"{name}.avsc", "params": portfolio.PARAMS | params}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(plan))
    return folder / f"{name}.yaml"


def cpu_seconds(*words):
    """Of the whole command, with its start."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [Path(sys.executable).with_name("riskmon"), "run", *words]
    subprocess.run(command, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def many_plans(folder):
    rng = generator("plans", 0)
    plans = [
        write_plan(folder, f"model{i}", *(portfolio.draw(rng, ROWS, 8, 4) for _ in range(2)))
        for i in range(N_PLANS)
    ]
    page = "--report", folder / "portfolio.html"
    one = min(cpu_seconds(plans[0], *page) for _ in range(3))
    many = cpu_seconds(*plans, *page)
    assert len(list(folder.glob("results/*/*.html"))) == N_PLANS
    print(f"| One plan, {ROWS:,} rows a side and 12 predictors | {one:.2f} s | |")
    print(f"| {N_PLANS} such plans in one command | {many:.2f} s | {many / one:.1f} times one |")


def long_result(folder):
    rng = generator("long result", 0)
    tables = portfolio.draw(rng, 10_000, 150, 50), portfolio.draw(rng, 50_000, 150, 50, days=730)
    for name, graphs in (("without", False), ("with", True)):
        seconds = cpu_seconds(write_plan(folder, name, *tables, daily_graphs=graphs))
        (file,) = (folder / "results" / name).glob("*.json")
        print(
            f"| Two years with 200 predictors, {name} `daily_graphs` | {seconds:.2f} s "
            f"| A result of {file.stat().st_size / 1e6:.1f} MB |"
        )


if __name__ == "__main__":
    print("| Work | CPU time | |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        many_plans(Path(scratch))
        long_result(Path(scratch))
