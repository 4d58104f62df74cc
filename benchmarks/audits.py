"""How the audits of the explanations judge sound and planted cases.

python -m benchmarks.audits [--runs 8] [--data FOLDER with adult.csv and taiwan_credit_default.csv]

The limits were set on the CatBoost models. The others only confirm them.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from statsmodels.datasets import fair, randhie

import monitors
from benchmarks import planted
from robustness.models import load_model
from test_data.make_test_data import applicants


@dataclass
class AuditedPortfolio:
    name: str
    table: pd.DataFrame
    """The features, `label`, and nothing else."""
    group: tuple[str, str]
    build: Callable[[list[str]], Any]
    """An estimator, given the categorical features."""
    rows: int = 2_000
    declined_share: float = 0.25
    is_light: bool = True
    """With 2 neighbours and 256 coalitions, so that a network takes seconds."""

    def __post_init__(self) -> None:
        shuffled = self.table.sample(frac=1, random_state=0)
        half = len(shuffled) // 2
        self.training, self.held_out = shuffled[:half], shuffled[half:]
        self.features = list(self.table.columns.drop("label"))
        self.categories = [
            name
            for name in self.features
            if self.table[name].dtype == object or name == self.group[0]
        ]
        self.model, self.other_model = (
            self.build(self.categories).fit(rows[self.features], rows["label"])
            for rows in (self.training, self.training.sample(frac=0.9, random_state=1))
        )
        self.is_classifier = hasattr(self.model, "predict_proba")
        self.default = "TreeSHAP" if load_model(self.model).has_trees else "KernelSHAP"

    def scores(self, rows: pd.DataFrame) -> np.ndarray:
        if self.is_classifier:
            return self.model.predict_proba(rows[self.features])[:, 1]
        return self.model.predict(rows[self.features])

    def leading_number(self) -> str:
        """The numerical feature whose shuffling moves the score most."""
        rows = self.training[:1000]

        def effect(name: str) -> float:
            shuffled = rows.assign(**{name: rows[name].to_numpy()[::-1]})
            return float(np.abs(self.scores(shuffled) - self.scores(rows)).mean())

        return max((name for name in self.features if name not in self.categories), key=effect)

    def schema(self) -> dict[str, Any]:
        fields = [
            {
                "name": name,
                "dataClass": "categorical" if name in self.categories else "numerical",
                "protectedClass": name == self.group[0],
                "specialValues": [-999] if name == "bureau_score" else [],
            }
            for name in self.features
        ]
        roles = [{"name": "label", "role": "label"}, {"name": "score", "role": "score"}]
        return {"fields": fields + roles}

    def findings(self, seed: int, case: "AuditCase") -> tuple[str, list[dict[str, Any]]]:
        baseline, sample = (
            table.sample(self.rows, random_state=seed) for table in (self.training, self.held_out)
        )
        if case.stuck_feature:
            name = self.leading_number()
            sample[name] = self.training[name].max()
        baseline["score"], sample["score"] = (self.scores(t).round(6) for t in (baseline, sample))
        explainers = [
            {"method": method, "params": {"only": self.group} if case.one_group else {}}
            for method in dict.fromkeys(method or self.default for method in case.explainers)
        ]
        for explainer in explainers:
            if self.is_light and explainer["method"] == "KernelSHAP":
                explainer["params"] = {"n_samples": 256}
        # Only the small perturbation is judged.
        noise = {"name": "LocalGaussianNoise", "params": {"spare_share": 0.1}}
        noise["n_perturbations"] = 2 if self.is_light else 10
        study = {"explainers": explainers, "perturbations": [noise], "metrics": ["Faithfulness"]}
        params: dict[str, Any] = {"robustness": study | {"random_seed": seed}}
        if self.is_classifier:
            cut = float(sample["score"].quantile(1 - self.declined_share))
            params |= {"favourable_label": 0, "decision_threshold": min(cut, 0.999)}
        model = self.other_model if case.other_model else self.model
        result = monitors.run(baseline, sample, self.schema(), model, params, workers=1)
        audits = [finding for finding in result["findings"] if finding["check"] == "robustness"]
        return result["robustness_status"], audits


@dataclass(frozen=True)
class AuditCase:
    name: str
    explainers: tuple[str | None, ...] = (None,)
    """None is the model's default."""
    other_model: bool = False
    one_group: bool = False
    stuck_feature: bool = False
    is_slow: bool = False


CASES = (
    AuditCase("sound, default"),
    AuditCase("sound, with KernelSHAP", ("KernelSHAP", None), is_slow=True),
    AuditCase("sound, with LIME", ("TabularLIME", None), is_slow=True),
    AuditCase("refitted on 90% of the rows", other_model=True),
    AuditCase("random explainer", (planted.RandomExplainer.name,)),
    AuditCase("constant explainer", (planted.ConstantExplainer.name,)),
    AuditCase("jittery explainer", (planted.JitteryExplainer.name,)),
    AuditCase(
        "jittery for one group",
        (planted.JitteryExplainer.name,),
        one_group=True,
    ),
    AuditCase("leading feature stuck at its maximum", stuck_feature=True),
)


def catboost(categories: list[str]) -> CatBoostClassifier:
    quiet = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
    return CatBoostClassifier(iterations=300, cat_features=categories, **quiet)


def scaled(last: Any) -> Callable[[list[str]], Any]:
    def build(categories: list[str]) -> Any:
        encoder = OneHotEncoder(handle_unknown="ignore"), categories
        return make_pipeline(
            make_column_transformer(encoder, remainder=StandardScaler()), clone(last)
        )

    return build


def for_setting(folder: Path | None) -> Iterator[AuditedPortfolio]:
    demo = applicants(np.random.default_rng(0), 8_000).rename(columns={"defaulted": "label"})
    demo = demo.drop(columns="age_band")
    gaps = dict.fromkeys(("housing", "sector", "purpose"), "nan")
    yield AuditedPortfolio("demo", demo.fillna(gaps), ("sex", "female"), catboost, is_light=False)
    if folder is not None:
        adult = pd.read_csv(folder / "adult.csv").drop(columns="fnlwgt")
        adult["label"] = adult.pop("income-per-year").str.contains("<").astype(int)
        yield AuditedPortfolio("Adult", adult, ("sex", "Female"), catboost, is_light=False)
        taiwan = pd.read_csv(folder / "taiwan_credit_default.csv")
        taiwan = taiwan.rename(columns={"default payment": "label"})
        yield AuditedPortfolio("Taiwan", taiwan, ("SEX", "2"), catboost, is_light=False)


def simulated(n_rows: int, event_rate: float) -> pd.DataFrame:
    rows, label = make_classification(
        n_rows, 11, n_informative=6, weights=[1 - event_rate], flip_y=0.002, random_state=0
    )
    table = pd.DataFrame(rows[:, 1:]).add_prefix("x")
    return table.assign(group=(np.arange(n_rows) % 2), label=label)


def for_confirming() -> Iterator[AuditedPortfolio]:
    boosting = {"n_estimators": 150, "reg_lambda": 10, "verbose": -1, "n_jobs": 1}
    health = randhie.load_pandas().data.astype({"idp": int})
    visits = health.pop("mdvis")
    visited = health.assign(label=(visits > 0).astype(int))
    yield AuditedPortfolio("logistic pipeline", visited, ("idp", "1"), scaled(LogisticRegression()))
    marriages = fair.load_pandas().data
    marriages["label"] = (marriages.pop("affairs") > 0).astype(int)
    marriages["religious"] = (marriages["religious"] > 2).astype(int)
    forest = RandomForestClassifier(100, min_samples_leaf=5, random_state=0)
    yield AuditedPortfolio("forest", marriages, ("religious", "1"), lambda _: clone(forest))
    network = MLPClassifier((32,), max_iter=40, random_state=0)
    yield AuditedPortfolio("network", simulated(10_000, 0.25), ("group", "1"), scaled(network))
    rare = simulated(80_000, 0.005), ("group", "1"), lambda _: LGBMClassifier(**boosting)
    yield AuditedPortfolio("rare event", *rare, rows=30_000, declined_share=0.005)
    counts = health.assign(label=visits), ("idp", "1")
    yield AuditedPortfolio(
        "regression", *counts, lambda _: LGBMRegressor(objective="poisson", **boosting)
    )


def report(title: str, portfolios: Iterator[AuditedPortfolio], runs: int) -> None:
    statuses, findings = [], []
    for portfolio in portfolios:
        for case in CASES:
            about = {"model": portfolio.name, "case": case.name}
            for seed in range(max(runs // 4, 1) if case.is_slow else runs):
                status, audits = portfolio.findings(seed, case)
                statuses.append(about | {"status": status})
                print(portfolio.name, case.name, status, sep=", ", file=sys.stderr, flush=True)
                findings += [about | audit for audit in audits]
    table, outcomes = pd.DataFrame(findings), pd.DataFrame(statuses)
    print(f"\n{title}")
    print(pd.crosstab([outcomes["case"], outcomes["model"]], outcomes["status"]).to_string())
    for case in CASES:
        print(f"\n{case.name}")
        for measure, found in table[table["case"] == case.name].groupby("measure"):
            if case.name.startswith("sound") or (found["status"] == "fail").any():
                span = f"{found['value'].min():.3f} to {found['value'].max():.3f}"
                raised = found[found["status"] != "pass"].groupby(["model", "status"]).size()
                print(f"  {measure:26}{span:18}{raised.to_dict()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=8, help="a quarter as many for slow cases")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", choices=["setting", "confirming"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    if options.only != "confirming":
        report("Where the limits were set", for_setting(options.data), options.runs)
    if options.only != "setting":
        report("Other models and tables", for_confirming(), options.runs)


if __name__ == "__main__":
    main()
