"""Our KernelSHAP and LIME beside `shap` and `lime` called row by row, on one thread.

    python -m benchmarks.explainers [FILTER]...

A filter keeps the rows whose name contains it. Without one, the slow rows are left out.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import robustness
from benchmarks.explainers_data import LABEL, TRAINING_ROWS, make_table, train
from robustness.explainers.api import Explanation

NEIGHBOURS, BACKGROUND, PEER_SECONDS = 20, 100, 3.0
METRICS = (
    "RelativeInputStability",
    "RankBiasedOverlap",
    "SignConsistencyRate",
    "GlobalConsistencyMetric",
    "GlobalSufficiencyMetric",
)
PERTURBATIONS = {
    "noise 0.05": ("LocalGaussianNoise", {"lambda": 0.05}),
    "noise 0.2": ("LocalGaussianNoise", {"lambda": 0.2}),
    "drift": (
        "DirectionalDrift",
        {"drift_factor": 0.2, "drift_factor_range": [0.2, 0.4], "target_features": ["number_0"]},
    ),
    "top 2": ("TopKFeatures", {"k": 2, "lambda": 0.2}),
}
# The command, which then reports its own peak memory: a child's count starts from its parent's.
COMMAND = """
import atexit, pathlib
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: status.exists() and print(status.read_text()))
from monitors.cli import main
main()
"""


@dataclass(frozen=True)
class Setting:
    kind: str
    numerical: int = 40
    categorical: int = 0


@dataclass(frozen=True)
class Case:
    setting: Setting
    method: str = "KernelSHAP"
    perturbation: str | None = "noise 0.05"
    """None for unrelated rows."""
    target: str = ""
    rows: int = 500
    is_slow: bool = False

    @property
    def name(self) -> str:
        setting = self.setting
        mix = f"{setting.numerical} numerical" + f" + {setting.categorical} categorical" * bool(
            setting.categorical
        )
        work = f"study, {self.perturbation}" if self.perturbation else "unrelated rows"
        return f"{self.method} {work}, {setting.kind}, {mix}"


NUMERIC, MIXED = Setting("CatBoost"), Setting("CatBoost", 40, 10)
CASES = (
    Case(NUMERIC, target="250; 500"),
    Case(NUMERIC, perturbation="noise 0.2"),
    Case(NUMERIC, perturbation="drift"),
    Case(NUMERIC, perturbation="top 2"),
    Case(MIXED, target="80; 250"),
    Case(MIXED, perturbation="noise 0.2", is_slow=True),
    Case(MIXED, perturbation="drift", is_slow=True),
    Case(MIXED, perturbation="top 2", is_slow=True),
    Case(NUMERIC, perturbation=None, target="25; 60"),
    Case(MIXED, perturbation=None, target="20; 60"),
    Case(Setting("XGBoost"), target="30; 100"),
    Case(Setting("LightGBM"), target="30; 100", is_slow=True),
    Case(NUMERIC, "TabularLIME", target="40; 100"),
    Case(NUMERIC, "TabularLIME", "noise 0.2"),
    Case(NUMERIC, "TabularLIME", "drift"),
    Case(NUMERIC, "TabularLIME", "top 2"),
    Case(MIXED, "TabularLIME", target="40; 100"),
    Case(Setting("deep CatBoost", 200, 27), is_slow=True),
)


@dataclass
class Bench:
    """A model with its tables, in memory and in `folder`."""

    folder: Path
    model: Any
    path: Path
    training: pd.DataFrame
    test: pd.DataFrame
    peer_seconds: dict[str, float] = field(default_factory=dict)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        codes = {name: frame[name].cat.codes for name in frame.select_dtypes("category")}
        return frame.assign(**codes).to_numpy(dtype=float)

    def explain(self, rows: int, method: str = "KernelSHAP") -> Explanation:
        """Ours, of the first test rows. Of many classes, the last is explained."""
        background = self.training[: None if method == "TabularLIME" else BACKGROUND]
        classes = getattr(self.model, "classes_", ())
        last = classes[-1] if len(classes) > 2 else None
        return robustness.explain(
            self.model, self.test[:rows], background, method, target_class=last
        )

    def predict(self, matrix: np.ndarray) -> np.ndarray:
        """For the peers, in the form that the model takes fastest."""
        options = {"thread_count": 1} if self.path.suffix == ".cbm" else {}
        dtypes = self.training.dtypes
        if (dtypes == "category").any():
            columns = {
                name: pd.Categorical.from_codes(column.astype(int), dtype=dtype)
                if dtype == "category"
                else column
                for (name, dtype), column in zip(dtypes.items(), matrix.T, strict=True)
            }
            return self.model.predict_proba(pd.DataFrame(columns), **options)
        table = matrix if options else pd.DataFrame(matrix, columns=dtypes.index, copy=False)
        if not hasattr(self.model, "predict_proba"):
            return self.model.predict(table)[:, None]
        return self.model.predict_proba(table, **options)


@cache
def prepare(setting: Setting, root: str) -> Bench:
    folder = Path(mkdtemp(dir=root))
    table = make_table(setting.numerical, setting.categorical)
    training, test = table[:TRAINING_ROWS], table[TRAINING_ROWS:]
    training.to_parquet(folder / "training.parquet")
    test.to_parquet(folder / "test.parquet")
    model, path = train(setting.kind, training, folder)
    return Bench(folder, model, path, training.drop(columns=LABEL), test.drop(columns=LABEL))


def peer(bench: Bench, method: str) -> Callable[[np.ndarray], np.ndarray]:
    """The library's explanation of one row."""
    training = bench.encode(bench.training)
    if method == "KernelSHAP":
        from shap import KernelExplainer

        kernel = KernelExplainer(lambda rows: bench.predict(rows)[:, -1], training[:BACKGROUND])
        return lambda row: kernel.shap_values(row, l1_reg=False)

    from lime.lime_tabular import LimeTabularExplainer

    categorical = np.flatnonzero(bench.training.dtypes == "category").tolist()
    lime = LimeTabularExplainer(
        training, categorical_features=categorical, feature_selection="none", random_state=0
    )

    def explain(row: np.ndarray) -> np.ndarray:
        weights = lime.explain_instance(row, bench.predict).local_exp[1]
        return np.array([weight for _, weight in sorted(weights)])

    return explain


def time_peer(bench: Bench, method: str) -> float:
    """CPU seconds a row. The first row is not timed, and must have the values that we give it."""
    if method not in bench.peer_seconds:
        explain, rows = peer(bench, method), bench.encode(bench.test)
        np.random.seed(0)
        theirs, ours = explain(rows[0]), bench.explain(1, method).values[0]
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)
        start, count = time.process_time(), 0
        while count < 3 or time.process_time() - start < PEER_SECONDS:
            count += 1
            explain(rows[count])
        bench.peer_seconds[method] = (time.process_time() - start) / count
    return bench.peer_seconds[method]


def time_study(bench: Bench, case: Case, compiled: str) -> tuple[float, str, str]:
    """The whole command's CPU seconds, its peak memory, and the path that ran."""
    name, params = PERTURBATIONS[case.perturbation or ""]
    config = {
        "dataset": {
            "train_file_path": str(bench.folder / "training.parquet"),
            "test_file_path": str(bench.folder / "test.parquet"),
            "target_label": LABEL,
        },
        "model": {"file_path": str(bench.path)},
        "explainer": {"method": case.method},
        "perturbations": [{"name": name, "n_perturbations": NEIGHBOURS, "params": params}],
        "metrics": [{"name": metric} for metric in METRICS],
        "experiment": {
            "name": "BaselineExperiment",
            "sample_size": case.rows,
            "sample_group": "ALL",
            "random_seed": 0,
            "run_id": "run",
        },
    }
    folder = Path(mkdtemp(dir=bench.folder))
    (folder / "config.yaml").write_text(json.dumps(config))
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    before = os.times()
    printed = subprocess.run(
        [sys.executable, "-c", COMMAND, "experiment", "--config", "config.yaml"],
        cwd=folder,
        env=os.environ | threads | {"NUMBA_CACHE_DIR": compiled},
        capture_output=True,
        text=True,
    )
    after = os.times()
    if printed.returncode:
        sys.exit(printed.stderr)
    seconds = sum(after[2:4]) - sum(before[2:4])
    peak = [line.split()[1] for line in printed.stdout.splitlines() if line.startswith("VmHWM")]
    result = json.loads((folder / "results/run/experiment.json").read_text())
    (stage,) = result["stages"].values()
    return seconds, f"{int(peak[0]) / 1024:,.0f}" if peak else "", stage["explainer"]["path"]


def time_unrelated(bench: Bench, case: Case) -> tuple[float, str, str]:
    start = time.process_time()
    found = bench.explain(case.rows)
    return time.process_time() - start, "", found.path


def main(filters: list[str]) -> None:
    cases = [
        case
        for case in CASES
        if (any(part in case.name for part in filters) if filters else not case.is_slow)
    ]
    if not cases:
        sys.exit("No row matches. The rows are:\n" + "\n".join(case.name for case in CASES))
    print("| Work | Rows | Library, ms a row | Ours, s | Times faster | Must; aim | MB | Path |")
    print("|---|--:|--:|--:|--:|--:|--:|---|")
    starts = {}
    with TemporaryDirectory() as root, threadpool_limits(1):
        for case in cases:
            bench = prepare(case.setting, root)
            each = time_peer(bench, case.method)
            if case.perturbation is None:
                count, (seconds, peak, path) = case.rows, time_unrelated(bench, case)
            else:
                key, compiled = (case.method, case.setting), str(bench.folder)
                if key not in starts:  # the first run compiles, and the second finds the code
                    small = Case(case.setting, case.method, rows=1)
                    starts[key] = [time_study(bench, small, compiled)[0] for _ in range(2)]
                count = case.rows * (1 + NEIGHBOURS)
                seconds, peak, path = time_study(bench, case, compiled)
            print(
                f"| {case.name} | {count:,} | {each * 1000:,.0f} | {seconds:.1f} "
                f"| **{each * count / seconds:,.1f}** | {case.target} | {peak} | `{path}` |",
                flush=True,
            )
    print("\n| Start-up: a study of one row | First run, s | Later runs, s |\n|---|--:|--:|")
    for (method, setting), (first, later) in starts.items():
        name = Case(setting, method).name.replace(" study, noise 0.05", "")
        print(f"| {name} | {first:.1f} | {later:.1f} |")


if __name__ == "__main__":
    main(sys.argv[1:])
