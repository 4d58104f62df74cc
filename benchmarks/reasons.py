"""Right and shuffled adverse action reasons, under circumstances that are crossed at random.

The right ones are worked out here, by the lender's formula or by shap, from development rows that
the monitor never sees.

    python -m benchmarks.reasons [--runs 20] [--sources best average ...]
"""

import argparse
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import monitors

METHODS = ("best", "average", "cut-off")
SOURCES = (*METHODS, "TreeSHAP", "KernelSHAP")
FEATURES = [f"bureau_{letter}" for letter in "abcdefghij"]
EDGES = np.array([-1.2, -0.5, 0.2, 1.0])
MEASURE = "logged_reason_mismatch_share"


@dataclass(frozen=True)
class Circumstances:
    in_points: bool = False
    """The log holds points, and a scorecard is a table of them."""
    good_is_positive: bool = False
    n_reasons: int = 4
    joint_codes: str = "no"
    """Or how a code for two features is ranked: by their `sum` or their `max`."""
    typed_as: str = "text"
    """Or `other case`, or `numbers`."""
    policy_declines: bool = False

    @classmethod
    def drawn(cls, random: np.random.Generator) -> "Circumstances":
        in_points, good_is_positive, policy = (random.random(3) < 0.5).tolist()
        joint = str(random.choice(["no", "sum", "max"]))
        typed = str(random.choice(["text", "other case", "numbers"]))
        return cls(in_points, good_is_positive, int(random.integers(2, 6)), joint, typed, policy)


class Lender:
    def __init__(self, source: str, how: Circumstances, seed: int, folder: Path) -> None:
        self.source, self.how, self.random = source, how, np.random.default_rng(seed)
        steps = self.random.integers(2, 9, (len(FEATURES), 5)) * self.random.integers(1, 4, (10, 1))
        self.card = steps.cumsum(axis=1)
        self.card[::2] = self.card[::2, ::-1]
        self.development = self.applicants(8_000)
        self.fitted = self.model = self.fit()
        if source in METHODS and how.in_points:
            self.model = self.table(folder)
        self.cut = float(np.quantile(self.merit(self.development), 0.25))

    def applicants(self, n: int) -> pd.DataFrame:
        common = self.random.normal(size=(n, 1)) * np.resize([-0.5, 0.5], len(FEATURES))
        rows = pd.DataFrame(common + 0.87 * self.random.normal(size=(n, 10)), columns=FEATURES)
        points = self.on_card(rows).sum(axis=1) - self.card.mean(axis=1).sum()
        margin = (
            1.5 + points / 45 - 0.4 * rows.bureau_a * rows.bureau_d * (self.source not in METHODS)
        )
        is_good = self.random.random(n) < expit(margin)
        return rows.assign(
            outcome=(is_good == self.how.good_is_positive).astype(int),
            sex=self.random.choice(["F", "M", "Unknown"], n, p=[0.45, 0.5, 0.05]),
            day=pd.Timestamp("2025-01-01") + pd.to_timedelta(self.random.integers(0, 365, n), "D"),
        )

    def on_card(self, rows: pd.DataFrame) -> np.ndarray:
        return self.card[np.arange(10), np.searchsorted(EDGES, rows[FEATURES].to_numpy())]

    def fit(self) -> Any:
        if self.source in METHODS:
            from sklearn.linear_model import LogisticRegression
            from sklearn.pipeline import make_pipeline
            from sklearn.preprocessing import KBinsDiscretizer

            model = make_pipeline(KBinsDiscretizer(5, strategy="kmeans"), LogisticRegression())
        else:
            from xgboost import XGBClassifier

            model = XGBClassifier(n_estimators=60, max_depth=3, learning_rate=0.15, n_jobs=1)
        return model.fit(self.development[FEATURES], self.development.outcome)

    def table(self, folder: Path) -> Path:
        bins = pd.IntervalIndex.from_breaks([-np.inf, *EDGES, np.inf]).astype(str)
        rows = [
            (name, *pair)
            for name, points in zip(FEATURES, self.card, strict=True)
            for pair in zip(bins, points, strict=True)
        ]
        table = pd.DataFrame(rows, columns=["Characteristic", "Attribute", "Points"])
        table.to_csv(folder / "card.csv", index=False)
        return folder / "card.csv"

    def points(self, rows: pd.DataFrame) -> np.ndarray:
        if self.how.in_points:
            return self.on_card(rows)
        terms = self.fitted[0].transform(rows[FEATURES]).toarray() * self.fitted[1].coef_
        return terms.reshape(len(rows), 10, 5).sum(axis=2) * (2 * self.how.good_is_positive - 1)

    def p_good(self, rows: Any) -> np.ndarray:
        rows = pd.DataFrame(rows, columns=FEATURES)
        return self.fitted.predict_proba(rows)[:, int(self.how.good_is_positive)].astype(float)

    def merit(self, rows: pd.DataFrame) -> np.ndarray:
        if not self.how.in_points:
            return self.p_good(rows)
        if self.source in METHODS:
            return self.on_card(rows).sum(axis=1)
        return np.rint(500 + 29 * np.log(1 / (1 / self.p_good(rows) - 1)))

    def costs(self, rows: pd.DataFrame) -> np.ndarray:
        if self.source in METHODS:
            points, merit = self.points(self.development), self.merit(self.development)
            top = np.quantile(merit[merit >= self.cut], self.random.uniform(0.03, 0.2))
            near = points[(merit >= self.cut) & (merit <= top)]
            references = points.max(axis=0), points.mean(axis=0), near.mean(axis=0)
            return references[METHODS.index(self.source)] - self.points(rows)
        import shap

        if self.source == "TreeSHAP":
            values = shap.TreeExplainer(self.fitted).shap_values(rows[FEATURES])
            return -values if self.how.good_is_positive else values
        np.random.seed(0)
        explainer = shap.KernelExplainer(self.p_good, self.development[FEATURES][:50].to_numpy())
        matrix = rows[FEATURES].to_numpy()
        return -explainer.shap_values(matrix, nsamples=150, l1_reg=False, silent=True)

    def scored(self, n: int) -> pd.DataFrame:
        rows, how = self.applicants(n), self.how
        merit = self.merit(rows)
        rows["bankrupt"] = (self.random.random(n) < 0.03) & how.policy_declines
        is_approved = (merit >= self.cut) & ~rows.bankrupt
        rows["decision"] = (is_approved == how.good_is_positive).astype(int)
        rows["score"] = merit if how.in_points or how.good_is_positive else 1 - merit
        return rows

    def arguments(self, n: int) -> dict[str, Any]:
        """Those of `monitors.run`, with the right reasons in a sample of `n` rows."""
        how, sample = self.how, self.scored(n)
        groups = [[at] for at in range(10)]
        if how.joint_codes != "no":
            groups = [[0, 1], [2, 5], *([at] for at in (3, 4, 6, 7, 8, 9))]
        codes = [f"{at + 1:02}" if how.typed_as == "numbers" else f"R{at + 1}" for at in range(11)]
        is_named = how.joint_codes == "no" and how.typed_as != "numbers"
        codes = [*FEATURES, "bankruptcy"] if is_named else codes
        declined = sample[self.merit(sample) < self.cut]
        costs, combine = self.costs(declined), np.max if how.joint_codes == "max" else np.sum
        costs = np.column_stack([combine(costs[:, group], axis=1) for group in groups])
        order = np.argsort(-costs, axis=1, kind="stable")[:, : how.n_reasons]
        cells = np.full((n, how.n_reasons), None, object)
        is_adverse = np.take_along_axis(costs, order, axis=1) > 0
        cells[declined.index] = np.where(is_adverse, np.array(codes, object)[order], None)
        cells[sample.bankrupt] = np.insert(cells[sample.bankrupt, :-1], 0, codes[-1], axis=1)
        columns = [f"reason_{at + 1}" for at in range(how.n_reasons)]
        for name, column in zip(columns, cells.T, strict=True):
            typed = pd.Series(column, dtype=object)
            if how.typed_as == "other case":
                typed = typed.str.swapcase().str.replace("_", " ")
            sample[name] = typed.astype(float) if how.typed_as == "numbers" else typed
        meanings = {
            code: [FEATURES[at] for at in g] for code, g in zip(codes, groups, strict=False)
        }
        params = {
            "reason_columns": columns,
            "reason_codes": ({} if is_named else meanings) | {codes[-1]: []},
            "favourable_label": int(how.good_is_positive),
            "robustness": False,
        }
        if how.policy_declines:
            params["probability_column"] = "score"
        else:
            is_rising = how.in_points or how.good_is_positive
            params["decision_threshold"] = self.cut if is_rising else 1 - self.cut
        if how.in_points:
            params["high_score_means"] = int(how.good_is_positive)
        return {
            "baseline": self.scored(4_000),
            "sample": sample,
            "model": self.model,
            "params": params,
            "label": "outcome",
            "score": "decision" if how.policy_declines else "score",
            "protected": "sex",
            "date": "day",
            "workers": 1,
        }


def shuffled(arguments: dict[str, Any], share: float, among: Any = True) -> dict[str, Any]:
    """The reasons of a share of the declined rows change places."""
    sample, columns = arguments["sample"].copy(), arguments["params"]["reason_columns"]
    random = np.random.default_rng(0)
    rows = sample.index[sample[columns[0]].notna() & (random.random(len(sample)) < share) & among]
    sample.loc[rows, columns] = sample.loc[random.permutation(rows), columns].set_axis(rows)
    return arguments | {"sample": sample}


def share_changed(before: dict[str, Any], after: dict[str, Any]) -> float:
    """Where most declined rows have the same reasons, a shuffle leaves many of them right."""
    columns = before["params"]["reason_columns"]
    cells = (each["sample"][columns].dropna(how="all").astype(str) for each in (before, after))
    old, new = (np.sort(each.to_numpy()) for each in cells)
    return float((old != new).any(axis=1).mean())


def verdict(arguments: dict[str, Any]) -> tuple[str, float, str]:
    result = monitors.run(**arguments)
    found = {each["id"]: each for each in result["findings"]}
    share = found[f"reasons/{MEASURE}/declined rows"]["value"]
    return result["reasons_status"], share, result["logged_reasons"]["method"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=SOURCES)
    options = parser.parse_args()
    for source in options.sources:
        found: dict[str, list[tuple[str, float, str]]] = {"right": [], "half shuffled": []}
        for run in range(options.runs):
            seed = 1_000 * SOURCES.index(source) + 700 + run
            how = Circumstances.drawn(np.random.default_rng(seed))
            with tempfile.TemporaryDirectory() as folder:
                n_rows = 1_600 if source == "KernelSHAP" else 4_000
                arguments = Lender(source, how, seed, Path(folder)).arguments(n_rows)
                found["right"].append(verdict(arguments))
                found["half shuffled"].append(verdict(wrong := shuffled(arguments, 0.5)))
            if (found["right"][-1][0], found["half shuffled"][-1][0]) != ("pass", "fail"):
                print(f"  seed {seed}, {how}: {[each[-1] for each in found.values()]}")
                print(f"  the shuffle changed {share_changed(arguments, wrong):.1%} of the rows")
        for kind, verdicts in found.items():
            statuses, shares, methods = zip(*verdicts, strict=True)
            print(
                f"{source}, {kind}: {dict(Counter(statuses))}, mismatch {min(shares):.1%} to "
                f"{max(shares):.1%}, judged by {dict(Counter(methods))}",
                flush=True,
            )


if __name__ == "__main__":
    main()
