"""One fitted model of each architecture, and its file."""

from functools import cache

from tests.robustness.references import classes_of, fit_catboost, for_catboost, random_table

TABLE, SCORE = random_table(0, 10, 3, rows=400, missing=0.05)
LABELS = classes_of(SCORE)


@cache
def fitted(architecture):
    if architecture == "CatBoost":
        return fit_catboost(TABLE, LABELS, iterations=60, max_ctr_complexity=3)
    if architecture == "XGBoost":
        from xgboost import XGBClassifier

        model = XGBClassifier(n_estimators=15, enable_categorical=True, n_jobs=1)
    elif architecture == "LightGBM":
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(n_estimators=15, min_data_per_group=5, n_jobs=1, verbose=-1)
    else:
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import RandomForestClassifier
        from sklearn.impute import SimpleImputer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder

        encoder = OneHotEncoder(handle_unknown="ignore"), ["c0", "c1", "c2"]
        last = {
            "ScikitLearn": RandomForestClassifier(5, max_depth=5, random_state=0),
            "without trees": LogisticRegression(),
        }[architecture]
        model = make_pipeline(make_column_transformer(encoder, remainder=SimpleImputer()), last)
    return model.fit(TABLE, LABELS)


def own_probabilities(architecture, frame):
    """What the library predicts when a user calls it."""
    frame = for_catboost(frame) if architecture == "CatBoost" else frame
    return fitted(architecture).predict_proba(frame)


def save(architecture, folder):
    model = fitted(architecture)
    if architecture == "CatBoost":
        model.save_model(path := folder / "model.cbm")
    elif architecture == "XGBoost":
        model.save_model(path := folder / "model.ubj")
    elif architecture == "LightGBM":
        model.booster_.save_model(path := folder / "model.txt")
    else:
        import skops.io

        skops.io.dump(model, path := folder / "model.skops")
    return path
