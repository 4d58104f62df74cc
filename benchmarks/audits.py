"""How the audits of the explanations judge sound and planted cases.

python -m benchmarks.audits [--runs 20] [--data FOLDER with adult.csv and taiwan_credit_default.csv]
"""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from catboost import CatBoostClassifier

import monitors
from benchmarks import planted

ROWS = 2_000
TEST_DATA = Path(__file__).parents[1] / "test_data"


@dataclass
class Portfolio:
    name: str
    table: pd.DataFrame
    """The features, `label`, and nothing else."""
    group: tuple[str, str]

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
        self.model, self.other_model = self.fit(0), self.fit(1)

    def fit(self, seed: int) -> CatBoostClassifier:
        model = CatBoostClassifier(
            iterations=300,
            random_seed=seed,
            cat_features=self.categories,
            verbose=0,
            thread_count=1,
            allow_writing_files=False,
        )
        return model.fit(self.training[self.features], self.training["label"])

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

    def findings(self, seed: int, case: "Case") -> tuple[str, list[dict[str, Any]]]:
        baseline, sample = (
            table.sample(ROWS, random_state=seed) for table in (self.training, self.held_out)
        )
        if case.stuck_feature:
            numerical = self.model.get_feature_importance(prettified=True)["Feature Id"]
            name = next(name for name in numerical if name not in self.categories)
            sample[name] = self.training[name].max()
        sample["score"] = self.model.predict_proba(sample[self.features])[:, 1].round(4)
        explainers = [
            {"method": method, "params": {"only": self.group} if case.one_group else {}}
            for method in case.explainers
        ]
        result = monitors.run(
            baseline,
            sample,
            self.schema(),
            self.other_model if case.other_model else self.model,
            {
                "favourable_label": 0,
                "decision_threshold": 0.3,
                "robustness": {"explainers": explainers, "random_seed": seed},
            },
            workers=1,
        )
        own = [finding for finding in result["findings"] if finding["check"] == "robustness"]
        return result["robustness_status"], own


@dataclass(frozen=True)
class Case:
    name: str
    explainers: tuple[str, ...] = ("TreeSHAP",)
    named_by: str | None = None
    """The measure that should show the fault."""
    other_model: bool = False
    one_group: bool = False
    stuck_feature: bool = False
    is_slow: bool = False


CASES = (
    Case("sound, TreeSHAP"),
    Case("sound, KernelSHAP and TreeSHAP", ("KernelSHAP", "TreeSHAP"), is_slow=True),
    Case("sound, LIME and TreeSHAP", ("TabularLIME", "TreeSHAP"), is_slow=True),
    Case("model refitted with another seed", named_by="score_mismatch_share", other_model=True),
    Case("random explainer", (planted.RandomExplainer.name,), "faithfulness"),
    Case("constant explainer", (planted.ConstantExplainer.name,), "faithfulness"),
    Case("jittery explainer", (planted.JitteryExplainer.name,), "excess_instability"),
    Case(
        "jittery for one group",
        (planted.JitteryExplainer.name,),
        "group_instability_gap",
        one_group=True,
    ),
    Case("leading feature stuck at its maximum", named_by="importance_shift", stuck_feature=True),
)


def portfolios(folder: Path | None) -> Iterator[Portfolio]:
    demo = pd.read_csv(TEST_DATA / "baseline.csv").rename(columns={"defaulted": "label"})
    others = ["application_id", "decided_on", "age_band", "probability", "prediction"]
    yield Portfolio(
        "demo",
        demo.drop(columns=others, errors="ignore").fillna(
            {"housing": "nan", "sector": "nan", "purpose": "nan"}
        ),
        ("sex", "female"),
    )
    if folder is not None:
        adult = pd.read_csv(folder / "adult.csv").drop(columns="fnlwgt")
        adult["label"] = adult.pop("income-per-year").str.contains("<").astype(int)
        yield Portfolio("Adult", adult, ("sex", "Female"))
        taiwan = pd.read_csv(folder / "taiwan_credit_default.csv")
        yield Portfolio("Taiwan", taiwan.rename(columns={"default payment": "label"}), ("SEX", "2"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20, help="a quarter as many for slow cases")
    parser.add_argument("--data", type=Path)
    options = parser.parse_args()
    for portfolio in portfolios(options.data):
        for case in CASES:
            n_runs = max(options.runs // 4, 1) if case.is_slow else options.runs
            runs = [portfolio.findings(seed, case) for seed in range(n_runs)]
            statuses = pd.Series([status for status, _ in runs]).value_counts().to_dict()
            print(f"\n{portfolio.name}, {case.name}: {statuses}", flush=True)
            table = pd.DataFrame([own for _, findings in runs for own in findings])
            for (measure, subject), own in table.groupby(["measure", "subject"]):
                if case.named_by in (None, measure) or (own["status"] != "pass").any():
                    counts = own["status"].value_counts().to_dict()
                    span = f"{own['value'].min():.3f} to {own['value'].max():.3f}"
                    print(f"  {measure:26}{subject:26}{span:18}{counts}")


if __name__ == "__main__":
    main()
