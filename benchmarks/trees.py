"""Our explainers on tree models beside their peers, and the default command with each model.

    python -m benchmarks.trees [--peers PYTHON] [FILTER]...

PYTHON has shapiq and the newest XGBoost. Without it, their rows are left out. A filter keeps the
rows whose name contains it.
"""

import argparse
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import numpy as np
import skops.io
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, TargetEncoder
from threadpoolctl import threadpool_limits
from xgboost import XGBClassifier

import robustness
from benchmarks import trees_peers
from benchmarks.explainers import (
    NEIGHBOURS,
    Bench,
    Case,
    Setting,
    time_peer,
    time_study,
)
from benchmarks.explainers_data import LABEL, TRAINING_ROWS, make_table

FEATURES, CATEGORIES, SIDE_ROWS, STUDY_ROWS = 25, 7, 5000, 500
FOREST, LIGHTGBM, XGBOOST = "full-depth forest", "255-leaf LightGBM", "depth-10 XGBoost"
HISTOGRAM = "histogram boosting with categories"
MODELS: dict[str, Callable[[], Any]] = {
    FOREST: lambda: RandomForestClassifier(500, random_state=0),
    LIGHTGBM: lambda: LGBMClassifier(
        n_estimators=500, num_leaves=255, learning_rate=0.02, n_jobs=1, verbose=-1
    ),
    XGBOOST: lambda: XGBClassifier(n_estimators=500, max_depth=10, learning_rate=0.02, n_jobs=1),
    HISTOGRAM: HistGradientBoostingClassifier,
    "calibrated boosting, sigmoid": lambda: CalibratedClassifierCV(
        HistGradientBoostingClassifier()
    ),
    "calibrated boosting, isotonic": lambda: CalibratedClassifierCV(
        HistGradientBoostingClassifier(), method="isotonic"
    ),
    "calibrated forest, sigmoid": lambda: CalibratedClassifierCV(
        RandomForestClassifier(random_state=0)
    ),
}
WIDE_FEATURES, ENCODED = 200, "target encoding and boosting, 200 features"
WIDE: dict[str, Callable[[], Any]] = {
    "stack of boosting, a forest and a regression, 200 features": lambda: StackingClassifier(
        [
            ("boosting", HistGradientBoostingClassifier()),
            ("forest", RandomForestClassifier(random_state=0)),
            ("regression", make_pipeline(StandardScaler(), LogisticRegression())),
        ],
        cv=2,
    ),
    "XGBoost of 2,000 trees, 200 features": lambda: XGBClassifier(
        n_estimators=2000, learning_rate=0.01, colsample_bytree=0.3, n_jobs=1
    ),
    ENCODED: lambda: make_pipeline(
        make_column_transformer(
            (TargetEncoder(), make_column_selector(dtype_include="category")),
            remainder="passthrough",
        ),
        HistGradientBoostingClassifier(),
    ),
}
TREE_SHAP = (
    (FOREST, "shap.TreeExplainer", "30; 80"),
    (FOREST, "shapiq", "4; 12"),
    (LIGHTGBM, "pred_contrib", "20; 60"),
    (XGBOOST, "xgboost", "3; 8"),
)
OUTSIDE = ("shapiq", "xgboost")
KERNEL_SHAP = {kind: 300 if "forest" in kind else 1000 for kind in list(MODELS)[3:]}
"""By model, the rows that we explain."""


@cache
def prepare(kind: str, root: str) -> Bench:
    folder, categories = Path(mkdtemp(dir=root)), {HISTOGRAM: CATEGORIES, ENCODED: 40}.get(kind, 0)
    table = make_table((WIDE_FEATURES if kind in WIDE else FEATURES) - categories, categories)
    training, test = table[:TRAINING_ROWS], table[TRAINING_ROWS:]
    training.to_parquet(folder / "training.parquet")
    test.to_parquet(folder / "test.parquet")
    features = table.drop(columns=LABEL)
    model = (MODELS | WIDE)[kind]().fit(features[:TRAINING_ROWS], training[LABEL])
    if kind == LIGHTGBM:
        model.booster_.save_model(path := folder / "model.txt")
    elif isinstance(model, XGBClassifier):
        model.save_model(path := folder / "model.ubj")
    else:
        skops.io.dump(model, path := folder / "model.skops")
    group = np.random.default_rng(0).choice(["a", "b"], len(table))
    scored = table.assign(score=model.predict_proba(features)[:, 1], group=group)
    scored[:SIDE_ROWS].to_parquet(folder / "baseline.parquet")
    scored[-SIDE_ROWS:].to_parquet(folder / "sample.parquet")
    return Bench(folder, model, path, features[:TRAINING_ROWS], features[TRAINING_ROWS:])


def time_tree_peer(bench: Bench, peer: str, python: str) -> float:
    """CPU seconds a row. The first row must have the values that we give it."""
    if peer in bench.peer_seconds:
        return bench.peer_seconds[peer]
    rows = bench.encode(bench.test)
    if peer in OUTSIDE:
        model, given, found = (bench.folder / name for name in ("pickle", "rows.npy", "row.npy"))
        model.write_bytes(pickle.dumps(bench.model))
        np.save(given, rows)
        script = [python, trees_peers.__file__, peer, model if peer == "shapiq" else bench.path]
        single = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        seconds = float(subprocess.check_output([*script, given, found], env=single))
        theirs = np.load(found)
    else:
        explain = _in_process(bench.model, peer)
        theirs, seconds = explain(rows[:1])[0], trees_peers.seconds_a_row(explain, rows)
    ours = robustness.explain(bench.model, bench.test[:1], method="TreeSHAP").values[0]
    # XGBoost adds up its 500 trees in single precision.
    np.testing.assert_allclose(ours, theirs, rtol=1e-6 * (peer == "xgboost"), atol=1e-6)
    bench.peer_seconds[peer] = seconds
    return seconds


def _in_process(model: Any, peer: str) -> Callable[[np.ndarray], np.ndarray]:
    if peer == "pred_contrib":
        return lambda rows: model.booster_.predict(rows, pred_contrib=True, num_threads=1)[:, :-1]
    from shap import TreeExplainer

    explainer = TreeExplainer(model)
    return lambda rows: explainer.shap_values(rows, check_additivity=False)[..., 1]


def time_explain(bench: Bench, rows: int, method: str) -> float:
    start = time.process_time()
    bench.explain(rows, method)
    return time.process_time() - start


def time_command(bench: Bench, with_model: bool) -> float:
    """CPU seconds of the default command, which has nowhere to keep compiled code."""
    roles = f"--label {LABEL} --score score --protected group --out result.json"
    command = f"run --baseline baseline.parquet --sample sample.parquet {roles}".split()
    model = ["--model", str(bench.path)] if with_model else []
    before = os.times()
    printed = subprocess.run(
        [sys.executable, "-c", "from monitors.cli import main; main()", *command, *model],
        cwd=bench.folder,
        env=os.environ | {"NUMBA_CACHE_DIR": mkdtemp(dir=bench.folder)},
        capture_output=True,
        text=True,
    )
    if printed.returncode:
        sys.exit(printed.stderr)
    return sum(os.times()[2:4]) - sum(before[2:4])


def explainer_rows(root: str, python: str, is_wanted: Callable[[str], bool]) -> Iterator[str]:
    def row(name: str, count: int, each: float, seconds: float, target: str) -> str:
        figures = (
            f"{count:,} | {each * 1000:,.1f} | {seconds:.1f} | **{each * count / seconds:,.1f}**"
        )
        return f"| {name} | {figures} | {target} |"

    for kind, peer, target in TREE_SHAP:
        name = f"TreeSHAP, {kind} | `{peer}`"
        if is_wanted(name) and (python or peer not in OUTSIDE):
            bench = prepare(kind, root)
            each, count = time_tree_peer(bench, peer, python), len(bench.test)
            yield row(name, count, each, time_explain(bench, count, "TreeSHAP"), target)
    if is_wanted(name := f"TreeSHAP study, {FOREST}, whole command | `shap.TreeExplainer`"):
        bench, case = prepare(FOREST, root), Case(Setting(FOREST), "TreeSHAP", rows=STUDY_ROWS)
        each = time_tree_peer(bench, "shap.TreeExplainer", python)
        seconds = time_study(bench, case, mkdtemp(dir=root))[0]
        yield row(name, STUDY_ROWS * (1 + NEIGHBOURS), each, seconds, "40; 200")
    for kind, count in KERNEL_SHAP.items():
        if is_wanted(name := f"KernelSHAP, {kind} | `shap.KernelExplainer`"):
            bench = prepare(kind, root)
            each = time_peer(bench, "KernelSHAP")
            yield row(name, count, each, time_explain(bench, count, "KernelSHAP"), "30; 100")


def command_rows(root: str, is_wanted: Callable[[str], bool]) -> Iterator[str]:
    for kind in MODELS | WIDE:
        if is_wanted(f"Default command, {kind}"):
            without, given = (time_command(prepare(kind, root), one) for one in (False, True))
            yield f"| {kind} | {without:.1f} | {given:.1f} | **{given / without:.1f}** |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", default="", metavar="PYTHON")
    parser.add_argument("filters", nargs="*", default=[""])
    given = parser.parse_args()

    def is_wanted(name: str) -> bool:
        return any(part in name for part in given.filters)

    if not given.peers:
        print("The rows for shapiq and XGBoost are left out, as no --peers is given.\n")
    with TemporaryDirectory() as root, threadpool_limits(1):
        print("| Work | Against | Rows | Peer, ms a row | Ours, s | Times faster | Must; aim |")
        print("|---|---|--:|--:|--:|--:|--:|")
        for line in explainer_rows(root, given.peers, is_wanted):
            print(line, flush=True)
        print("\n| Default command | Without a model, s | With it, s | Multiple |")
        print("|---|--:|--:|--:|")
        for line in command_rows(root, is_wanted):
            print(line, flush=True)


if __name__ == "__main__":
    main()
