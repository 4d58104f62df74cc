"""KernelSHAP on linear models and networks beside `shap`, and the default command with each.

    python -m benchmarks.additive [FILTER]...

A filter keeps the models whose name contains it.
"""

import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pandas as pd
import skops.io
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    KBinsDiscretizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from threadpoolctl import threadpool_limits

from benchmarks.explainers import Bench, time_peer
from benchmarks.explainers_data import LABEL, make_table
from benchmarks.trees import time_command

ROWS_A_SIDE = 5000


def logistic(*steps: Any) -> Any:
    return make_pipeline(StandardScaler(), *steps, LogisticRegression(max_iter=500))


def scorecard() -> Any:
    levels = OneHotEncoder(handle_unknown="ignore"), make_column_selector("category")
    bins = make_column_transformer(levels, remainder=KBinsDiscretizer(8))
    return make_pipeline(bins, LogisticRegression(max_iter=500))


def network(*units: int, activation: str = "relu") -> Any:
    last = MLPClassifier(units, activation, early_stopping=True, random_state=0)
    return make_pipeline(StandardScaler(), last)


@dataclass(frozen=True)
class AdditiveCase:
    name: str
    build: Callable[[], Any]
    target: str
    """Times faster than `shap`: must; aim."""
    most: int | str = 20
    """The default command, as a multiple of the same without a model."""
    rows: int = 2000
    numerical: int = 25
    categorical: int = 0
    classes: int = 2


CASES = (
    AdditiveCase("Logistic pipeline", logistic, "200; 800", 4, 4000),
    AdditiveCase("Scorecard of bins", scorecard, "200; 800", 4, 4000, 19, 6),
    AdditiveCase("Logistic pipeline, 300 features", logistic, "200; 800", 10, numerical=300),
    AdditiveCase("Logistic after PCA", lambda: logistic(PCA(12)), "200; 800", rows=4000),
    AdditiveCase(
        "Poisson GLM",
        lambda: make_pipeline(StandardScaler(), PoissonRegressor(alpha=0.01)),
        "200; 800",
        rows=4000,
    ),
    AdditiveCase(
        "Logistic in a search",
        lambda: GridSearchCV(logistic(), {"logisticregression__C": [0.1, 1]}),
        "100; 400",
        rows=4000,
    ),
    AdditiveCase(
        "Logistic, 5 sigmoid folds", lambda: CalibratedClassifierCV(logistic()), "100; 400"
    ),
    AdditiveCase(
        "Logistic, 5 sigmoid folds, 3 classes",
        lambda: CalibratedClassifierCV(logistic()),
        "100; 400",
        classes=3,
    ),
    AdditiveCase(
        "Logistic, 5 isotonic folds",
        lambda: CalibratedClassifierCV(logistic(), method="isotonic"),
        "20; 400",
    ),
    AdditiveCase("Network, 100 rectifiers", lambda: network(100), "15; 40"),
    AdditiveCase("Network, 64 tanh", lambda: network(64, activation="tanh"), "15; 40", rows=1000),
    AdditiveCase("Network, 64 and 32 rectifiers", lambda: network(64, 32), "15; 40"),
    AdditiveCase(
        "Opaque: naive Bayes", lambda: make_pipeline(StandardScaler(), GaussianNB()), "", "", 20
    ),
    AdditiveCase(
        "Opaque: logistic with products", lambda: logistic(PCA(6), PolynomialFeatures()), "", "", 20
    ),
)


def prepare(case: AdditiveCase, root: str) -> Bench:
    """The sample and the baseline get the model's scores, as a production log has them."""
    folder, table = Path(mkdtemp(dir=root)), make_table(case.numerical, case.categorical)
    features = table.drop(columns=LABEL)
    if case.classes > 2:
        table[LABEL] += features["number_1"] + features["number_2"].to_numpy()[::-1] > 0.5
    model = case.build().fit(features[:ROWS_A_SIDE], table[LABEL][:ROWS_A_SIDE])
    skops.io.dump(model, path := folder / "model.skops")
    bench = Bench(folder, model, path, features[:ROWS_A_SIDE], features[ROWS_A_SIDE:])
    table["score"] = bench.predict(bench.encode(features))[:, -1]
    if case.classes > 2:
        table["score"] = model.predict(features)
    table["group"] = pd.Series(["a", "b"]).sample(len(table), replace=True, random_state=0).array
    if not hasattr(model, "classes_"):
        table[LABEL] += table["score"]  # an amount, or the label would be taken for a class
    table[:ROWS_A_SIDE].to_parquet(folder / "baseline.parquet")
    table[ROWS_A_SIDE:].to_parquet(folder / "sample.parquet")
    return bench


def against_shap(bench: Bench, case: AdditiveCase) -> str:
    each, start = time_peer(bench, "KernelSHAP"), time.process_time()
    found = bench.explain(case.rows)
    ours = (time.process_time() - start) / case.rows
    figures = f"{each * 1000:,.0f} | {ours * 1000:.2f} | **{each / ours:,.1f}**"
    return f"| `{found.path}` | {figures} | {case.target}"


def main(filters: list[str]) -> None:
    print(
        "| Model | Path | `shap`, ms a row | Ours, ms a row | Times faster | Must; aim "
        "| Command without, s | With the model, s | Multiple | At most |"
    )
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as root, threadpool_limits(1):
        for case in CASES:
            if filters and not any(part in case.name for part in filters):
                continue
            bench = prepare(case, root)
            without = time_command(bench, False)
            whole = time_command(bench, True)
            print(
                f"| {case.name} {against_shap(bench, case)} | {without:.1f} | {whole:.1f} "
                f"| **{whole / without:.1f}** | {case.most} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])
