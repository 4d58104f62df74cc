"""Two workers against one, and peak memory at ten times the rows: python -m benchmarks.experiment

Each figure is of the whole `riskmon experiment` command. Run it on an idle machine.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml
from catboost import CatBoostClassifier

METRICS = (
    "RelativeInputStability",
    "RankBiasedOverlap",
    "SignConsistencyRate",
    "GlobalConsistency",
    "GlobalSufficiency",
)


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float
    result_mb: float
    stages: dict[str, Any]


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(25_000, 40))).add_prefix("x")
    label = table @ rng.normal(size=40) + rng.logistic(size=len(table)) > 0
    model = CatBoostClassifier(iterations=500, depth=6, verbose=0, allow_writing_files=False)
    model.fit(table[:5_000], label[:5_000].astype(int)).save_model(str(folder / "model.cbm"))
    table[:5_000].to_parquet(folder / "train.parquet")
    table[5_000:].to_parquet(folder / "test.parquet")


def run(folder: Path, method: str, rows: int, workers: int) -> Cost:
    config = {
        "dataset": {"train_file_path": "train.parquet", "test_file_path": "test.parquet"},
        "model": {"file_path": "model.cbm"},
        "explainer": {"method": method},
        "perturbations": [{"name": "LocalGaussianNoise", "n_perturbations": 20}],
        "metrics": [{"name": name} for name in METRICS],
        "experiment": {"sample_size": rows, "sample_group": "ALL", "random_seed": 0},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "monitors.cli", "experiment", "--config", "config.yaml"]
    command += ["--run-id", "run", "--restart", "--workers", str(workers)]
    start = time.perf_counter()
    child = subprocess.Popen(
        command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"The run failed: {' '.join(command)}")
    stored = (folder / "results/run/experiment.json").read_bytes()
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(seconds, cpu, peak, len(stored) / 1e6, json.loads(stored)["stages"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000)
    rows = parser.parse_args().rows
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(folder)
        run(folder, "KernelSHAP", 5, 1)  # compiles
        small, one, two = (
            run(folder, "KernelSHAP", *case) for case in ((rows // 10, 1), (rows, 1), (rows, 2))
        )
    print("| Rows | Workers | Seconds | CPU seconds | Peak MB of one process | Result MB |")
    for n, workers, cost in ((rows // 10, 1, small), (rows, 1, one), (rows, 2, two)):
        print(f"| {n:,} | {workers} |", *(f"{figure:.1f} |" for figure in cost[:4]))
    print(f"Two workers: {one.seconds / two.seconds:.2f} times as fast.")
    print(f"Identical results: {one.stages == two.stages}.")


if __name__ == "__main__":
    main()
