"""Small models from the real exporters, each with the scores of its format's own engine.

    python -m benchmarks.formats_exporters FOLDER [FILTER]...

It runs in an environment of its own, with Java: see `make formats`. The engines are
JPMML-Evaluator, onnxruntime, each scorecard's own scorer, and MLflow's loaders.
"""

import json
import shutil
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model, preprocessing, tree
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier, XGBRegressor

from benchmarks.explainers_data import LABEL, make_table

NUMBERS, LEVELS = ["income", "debt ratio", "age", "enquiries"], ["home", "region"]
SMALL = {"n_estimators": 4, "max_depth": 3, "random_state": 0}
XGB = SMALL | {"n_jobs": 1}
LGB = XGB | {"verbose": -1, "min_data_per_group": 5}
CAT = {"iterations": 4, "depth": 3, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
WRITTEN = Path(__file__).parent.parent / "tests/robustness/formats"
"""Holds PMML with the elements that SAS and R write, and none of these exporters does."""
Export = Callable[[Path], np.ndarray]
"""Writes a model to a path, and gives the engine's scores of ROWS: NaN where it has none."""


def applicants(count: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": random.lognormal(3.5, 0.5, count).round(1),
            "debt ratio": random.beta(2, 4, count).round(3),
            "age": random.integers(18, 80, count).astype(float),
            "enquiries": random.choice([-9.0, 0, 1, 2, 3, 4, 5, 6], count),
            "home": random.choice(["own", "rent", "it's complicated", "with parents"], count),
            "region": random.choice(["north", "south", "east", "west", "islands"], count),
        }
    )
    risk = 4 * table["debt ratio"] - table.income / 30 - table.age / 40 + table.enquiries.abs() / 6
    risk += (table.home == "rent") - 0.8 * table.region.isin(["south", "east"])
    for name in ("income", "home"):
        table[name] = table[name].mask(random.random(count) < 0.08)
        risk += 0.7 * table[name].isna()
    return table, (risk + random.logistic(size=count)).to_numpy()


TRAINING, RISK = applicants(3000, 0)
ROWS = applicants(120, 1)[0]
ROWS.loc[::17, "region"] = "abroad"
ROWS.loc[5::23, "age"] = np.nan  # never missing in training
BAD, GRADE, COUNT = (RISK > 0).astype(int), np.digitize(RISK, [-1, 1]), np.exp(RISK / 3).round()


def as_categories(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype(dict.fromkeys(LEVELS, "category"))


def encoded(last: Any, *steps: Any, fills_levels: bool = False) -> Any:
    """Imputed numbers, after these steps, beside one-hot levels."""
    numbers = make_pipeline(SimpleImputer(), *steps)
    levels = preprocessing.OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    if fills_levels:
        levels = make_pipeline(SimpleImputer(strategy="constant"), levels)
    return make_pipeline(make_column_transformer((numbers, NUMBERS), (levels, LEVELS)), last)


def logistic() -> Any:
    return linear_model.LogisticRegression(max_iter=500)


def jpmml_scores(path: Path) -> np.ndarray:
    from jpmml_evaluator import make_evaluator

    engine = make_evaluator(str(path), lax=True)
    names = {name.replace(" ", "_"): name for name in ROWS} | {name: name for name in ROWS}
    rows = pd.DataFrame({one.name: ROWS[names[one.name]] for one in engine.getInputFields()})
    scores = engine.evaluateAll(rows, parallelism=1).drop(columns="errors", errors="ignore")
    probabilities = scores.filter(like="probability")
    return (scores.iloc[:, :1] if probabilities.empty else probabilities).to_numpy(float)


def written(file: Path, path: Path) -> np.ndarray:
    return jpmml_scores(shutil.copy(file, path))


def pmml(model: Any, table: pd.DataFrame, target: np.ndarray, **options: Any) -> Export:
    def export(path: Path) -> np.ndarray:
        from sklearn2pmml import sklearn2pmml
        from sklearn2pmml.pipeline import PMMLPipeline

        pipeline = PMMLPipeline(getattr(model, "steps", [("model", model)]))
        pipeline.fit(table, target).configure(**options)
        sklearn2pmml(pipeline, str(path))
        return jpmml_scores(path)

    return export


def catboost_pmml(model: Any, columns: list[str], target: np.ndarray) -> Export:
    def export(path: Path) -> np.ndarray:
        from catboost import Pool

        levels = [name for name in columns if name in LEVELS]
        pool = Pool(TRAINING[columns], target, cat_features=levels)
        model.fit(pool).save_model(str(path), format="pmml", pool=pool)
        if not hasattr(model, "predict_proba"):
            return jpmml_scores(path)
        # The file gives no probability, so the library is the only engine.
        return model.predict_proba(ROWS[columns])

    return export


def pmml_models() -> Iterator[tuple[str, Export]]:
    from interpret.glassbox import ExplainableBoostingClassifier
    from optbinning import BinningProcess
    from sklearn2pmml.decoration import CategoricalDomain, ContinuousDomain
    from sklearn2pmml.preprocessing import ExpressionTransformer
    from sklearn2pmml.util import Reshaper

    def typed(last: Any) -> Any:
        domain = {"dtype": "category", "invalid_value_treatment": "as_missing"}
        levels = [(CategoricalDomain(**domain), [name]) for name in LEVELS]
        columns = make_column_transformer(("passthrough", NUMBERS), *levels)
        return make_pipeline(columns.set_output(transform="pandas"), last)

    scaler, filled = preprocessing.StandardScaler, partial(encoded, fills_levels=True)
    bins = preprocessing.KBinsDiscretizer(4, encode="onehot-dense")
    clipped = ContinuousDomain(outlier_treatment="as_extreme_values", low_value=1, high_value=60)
    rare = CategoricalDomain(invalid_value_treatment="as_missing", missing_value_replacement="east")
    logarithm = ExpressionTransformer("numpy.log(X[0] + 1) if X[0] >= 0 else -1")
    decorated = make_column_transformer(
        (make_pipeline(clipped, SimpleImputer(add_indicator=True)), ["income"]),
        (make_pipeline(SimpleImputer(), logarithm, Reshaper((-1, 1))), ["enquiries"]),
        (preprocessing.FunctionTransformer(np.sqrt), ["debt ratio"]),
        (make_pipeline(rare, preprocessing.TargetEncoder()), ["region"]),
    )
    binning = BinningProcess(list(TRAINING), special_codes=[-9])
    yield "logistic", pmml(encoded(logistic(), scaler()), TRAINING, BAD)
    yield "logistic_of_bins", pmml(encoded(logistic(), bins), TRAINING, BAD)
    yield "logistic_of_expressions", pmml(make_pipeline(decorated, logistic()), TRAINING, BAD)
    yield "logistic_of_woe", pmml(make_pipeline(binning, logistic()), TRAINING, BAD)
    yield "multinomial", pmml(encoded(logistic(), scaler()), TRAINING, GRADE)
    yield "ridge", pmml(encoded(linear_model.Ridge(), preprocessing.MinMaxScaler()), TRAINING, RISK)
    yield "poisson", pmml(encoded(linear_model.PoissonRegressor(), scaler()), TRAINING, COUNT)
    machine = ExplainableBoostingClassifier(interactions=0, max_bins=6, outer_bags=1, n_jobs=1)
    yield "ebm", pmml(machine, TRAINING[NUMBERS], BAD)
    yield "tree", pmml(filled(tree.DecisionTreeClassifier(max_depth=4)), TRAINING, GRADE)
    forest = ensemble.RandomForestClassifier(**SMALL)
    yield "forest", pmml(filled(forest), TRAINING, BAD)
    yield "forest_with_gaps", pmml(forest, TRAINING[NUMBERS], BAD, allow_missing=True)
    yield "extra_trees", pmml(filled(ensemble.ExtraTreesRegressor(**SMALL)), TRAINING, RISK)
    yield "boosting", pmml(encoded(ensemble.GradientBoostingClassifier(**SMALL)), TRAINING, BAD)
    histogram = ensemble.HistGradientBoostingClassifier(max_iter=4, max_depth=3)
    yield "histogram", pmml(histogram, TRAINING[NUMBERS], BAD)
    yield "xgboost", pmml(XGBClassifier(**XGB), TRAINING[NUMBERS], BAD)
    yield "xgboost_whole", pmml(XGBClassifier(**XGB), TRAINING[NUMBERS], BAD, compact=False)
    yield "xgboost_classes", pmml(encoded(XGBClassifier(**XGB)), TRAINING, GRADE)
    counts = XGBRegressor(objective="count:poisson", **XGB)
    yield "xgboost_poisson", pmml(counts, TRAINING[NUMBERS], COUNT)
    yield (
        "xgboost_levels",
        pmml(typed(XGBClassifier(**XGB, enable_categorical=True)), TRAINING, BAD),
    )
    yield "lightgbm", pmml(typed(LGBMClassifier(**LGB)), TRAINING, BAD)
    yield "lightgbm_whole", pmml(typed(LGBMClassifier(**LGB)), TRAINING, BAD, compact=False)
    yield "lightgbm_classes", pmml(typed(LGBMClassifier(**LGB)), TRAINING, GRADE)
    yield "lightgbm_regression", pmml(LGBMRegressor(**LGB), TRAINING[NUMBERS], RISK)
    classifier = CatBoostClassifier(**CAT, boost_from_average=True, one_hot_max_size=10)
    yield "catboost", catboost_pmml(classifier, [*NUMBERS, "region"], BAD)
    yield "catboost_regression", catboost_pmml(CatBoostRegressor(**CAT), NUMBERS, RISK)


def to_onnx(model: Any, table: pd.DataFrame, path: Path) -> None:
    import onnxmltools
    import skl2onnx
    from skl2onnx.common.data_types import FloatTensorType, StringTensorType

    package, width = type(model).__module__.partition(".")[0], [None, table.shape[1]]
    if package == "catboost":
        model.save_model(str(path), format="onnx")
        return
    if package == "sklearn":
        inputs = [("X", FloatTensorType(width))]
        if hasattr(model, "feature_names_in_"):
            kinds = {
                name: StringTensorType if name in LEVELS else FloatTensorType for name in table
            }
            inputs = [(name, kind([None, 1])) for name, kind in kinds.items()]
        graph = skl2onnx.convert_sklearn(model, initial_types=inputs)
    else:
        inputs = [("X", onnxmltools.convert.common.data_types.FloatTensorType(width))]
        graph = getattr(onnxmltools, f"convert_{package}")(model, initial_types=inputs)
    path.write_bytes(graph.SerializeToString())


def onnx(model: Any, target: np.ndarray) -> Export:
    """A pipeline gets named columns, and any other model a bare matrix of the numbers."""

    def export(path: Path) -> np.ndarray:
        from onnxruntime import InferenceSession

        table = TRAINING.fillna({"home": "nan"}) if hasattr(model, "steps") else TRAINING[NUMBERS]
        to_onnx(model.fit(table if hasattr(model, "steps") else table.values, target), table, path)
        engine = InferenceSession(path)
        names = [one.name for one in engine.get_inputs()]
        rows = ROWS.fillna({"home": "nan"}).astype(dict.fromkeys(NUMBERS, "float32"))
        parts = [rows[[name]] for name in rows] if len(names) > 1 else [rows[NUMBERS]]
        feed = {name: part.to_numpy() for name, part in zip(names, parts, strict=True)}
        return pd.DataFrame(engine.run(None, feed)[-1]).to_numpy(float)

    return export


def onnx_models() -> Iterator[tuple[str, Export]]:
    scaler = preprocessing.StandardScaler
    yield "logistic", onnx(encoded(logistic(), scaler()), BAD)
    yield "multinomial", onnx(encoded(logistic(), scaler()), GRADE)
    yield "ridge", onnx(encoded(linear_model.Ridge(), preprocessing.MinMaxScaler()), RISK)
    yield "poisson", onnx(encoded(linear_model.PoissonRegressor(), scaler()), COUNT)
    yield "network", onnx(encoded(MLPClassifier((4,), max_iter=30, random_state=0), scaler()), BAD)
    yield "forest", onnx(encoded(ensemble.RandomForestClassifier(**SMALL)), BAD)
    yield "tree", onnx(encoded(tree.DecisionTreeClassifier(max_depth=4)), GRADE)
    yield "boosting", onnx(encoded(ensemble.GradientBoostingClassifier(**SMALL)), BAD)
    yield "extra_trees", onnx(encoded(ensemble.ExtraTreesRegressor(**SMALL)), RISK)
    yield "xgboost", onnx(XGBClassifier(**XGB), BAD)
    yield "xgboost_classes", onnx(XGBClassifier(**XGB), GRADE)
    yield "xgboost_regression", onnx(XGBRegressor(**XGB), RISK)
    yield "lightgbm", onnx(LGBMClassifier(**LGB), BAD)
    yield "lightgbm_codes", onnx(LGBMClassifier(**LGB, categorical_column=[3]), BAD)
    yield "lightgbm_poisson", onnx(LGBMRegressor(**LGB, objective="poisson"), COUNT)
    yield "catboost", onnx(CatBoostClassifier(**CAT), BAD)
    yield "catboost_regression", onnx(CatBoostRegressor(**CAT), RISK)


def optbinning_scorecard(special_codes: Any = None, **options: Any) -> Any:
    from optbinning import BinningProcess, Scorecard

    binning = BinningProcess(list(TRAINING), special_codes=special_codes)
    scaling = {"pdo": 20, "odds": 50, "scorecard_points": 600}
    card = Scorecard(binning, logistic(), "pdo_odds", scaling, **options)
    return card.fit(TRAINING, BAD, metric_missing="empirical", show_digits=6)


def points_tables() -> Iterator[tuple[str, Export]]:
    def from_optbinning(style: str, **options: Any) -> Export:
        def export(path: Path) -> np.ndarray:
            card = optbinning_scorecard(**options)
            table = card.table(style)
            table.to_csv(path) if path.suffix == ".csv" else table.to_excel(path)
            return card.score(ROWS)[:, None]

        return export

    def from_scorecardpy(path: Path) -> np.ndarray:
        import scorecardpy

        table = TRAINING.assign(bad=BAD)
        bins = scorecardpy.woebin(table, "bad", no_cores=1)
        weights = scorecardpy.woebin_ply(TRAINING, bins, no_cores=1)
        card = scorecardpy.scorecard(bins, logistic().fit(weights, BAD), list(weights))
        pd.concat(card.values()).to_csv(path)
        return scorecardpy.scorecard_ply(ROWS, card).to_numpy(float)

    yield "optbinning.csv", from_optbinning("summary")
    yield "optbinning_detailed.xlsx", from_optbinning("detailed", rounding=True)
    yield "scorecardpy.csv", from_scorecardpy


def mlflow_folders() -> Iterator[tuple[str, Export]]:
    def saved(flavour: str, model: Any, table: pd.DataFrame, is_bare: bool = False) -> Export:
        def export(path: Path) -> np.ndarray:
            import mlflow

            module, rows = getattr(mlflow, flavour), as_categories(ROWS)[list(table)]
            model.fit(table.to_numpy() if is_bare else table, BAD)
            signature = mlflow.models.infer_signature(TRAINING[list(table)].dropna())
            shutil.rmtree(path, ignore_errors=True)
            trusted = {"skops_trusted_types": ["numpy.dtype"]} if flavour == "sklearn" else {}
            module.save_model(model, path, signature=signature, pip_requirements=[], **trusted)
            return module.load_model(path).predict_proba(rows.to_numpy() if is_bare else rows)

        return export

    yield "sklearn", saved("sklearn", encoded(logistic(), preprocessing.StandardScaler()), TRAINING)
    yield "xgboost", saved("xgboost", XGBClassifier(**XGB), TRAINING[NUMBERS[::-1]], is_bare=True)
    yield "lightgbm", saved("lightgbm", LGBMClassifier(**LGB), as_categories(TRAINING))
    yield "catboost", saved("catboost", CatBoostClassifier(**CAT), TRAINING[NUMBERS])


def write_large(folder: Path) -> None:
    """Models of 50 features for the timings: each as its library holds it, in ONNX and in PMML."""
    from sklearn2pmml import make_pmml_pipeline, sklearn2pmml

    table = make_table(50, 0).astype("float32")
    labels = table.pop(LABEL).astype(int)
    size = {"n_estimators": 300, "max_depth": 6, "learning_rate": 0.03, "n_jobs": 1}
    models = {
        "XGBoost": XGBClassifier(**size),
        "LightGBM": LGBMClassifier(**size, num_leaves=64, verbose=-1),
        "Logistic": make_pipeline(preprocessing.StandardScaler(), logistic()),
    }
    for name, model in models.items():
        joblib.dump(model.fit(table.to_numpy(float), labels), folder / f"{name}.joblib")
        to_onnx(model, table, folder / f"{name}.onnx")
        pipeline = make_pmml_pipeline(model, list(table), [LABEL])
        sklearn2pmml(pipeline, str(folder / f"{name}.pmml"))


def main(folder: Path, filters: list[str]) -> None:
    warnings.simplefilter("ignore")
    (folder / "large").mkdir(parents=True, exist_ok=True)
    ROWS.to_csv(folder / "rows.csv", index=False)
    exports = {f"{name}.pmml": export for name, export in pmml_models()}
    exports |= {f"{name}.onnx": export for name, export in onnx_models()}
    exports |= {file.name: partial(written, file) for file in WRITTEN.glob("written_*.pmml")}
    exports |= dict(points_tables()) | {f"{name}.mlflow": one for name, one in mlflow_folders()}
    for name, export in exports.items():
        if not filters or any(part in name for part in filters):
            scores = export(folder / name)
            (folder / f"{name}.json").write_text(json.dumps(scores.round(7).tolist()))
    if not filters or "large" in filters:
        write_large(folder / "large")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
