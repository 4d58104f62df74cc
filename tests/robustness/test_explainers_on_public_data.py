"""The libraries' values on Adult and on Taiwan credit, when that data is at hand."""

from pathlib import Path

import pandas as pd
import pytest
from catboost import Pool

from robustness import explain
from tests.robustness.references import assert_close, fit_catboost, lime_values, shap_values

DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.skipif(not DATA.is_dir(), reason="the public data is not part of the project")
@pytest.mark.parametrize(
    ("file", "coded"),
    [("adult.csv", []), ("taiwan_credit_default.csv", ["SEX", "EDUCATION", "MARRIAGE"])],
)
def test_all_three_explainers(file, coded):
    table = pd.read_csv(DATA / file, nrows=4000).drop(columns="ID", errors="ignore")
    labels = table.pop(table.columns[-1])
    table = table.astype(dict.fromkeys([*table.select_dtypes(object), *coded], "category"))
    model = fit_catboost(table[:3000], labels[:3000], iterations=80, depth=6, max_ctr_complexity=4)
    rows, background = table[-3:], table[:100]

    def predict(frame):
        return model.predict_proba(frame, thread_count=1)[:, 1]

    kernel = explain(model, rows, background)
    assert kernel.path == "oblivious_trees"
    assert_close(kernel.values, shap_values(predict, rows, background)[0])
    lime = explain(model, rows, table[:3000], "TabularLIME")
    assert_close(lime.values, lime_values(predict, rows, table[:3000])[0])
    pool = Pool(table[3000:], cat_features=model.get_cat_feature_indices())
    theirs = model.get_feature_importance(pool, type="ShapValues", thread_count=1)
    assert_close(explain(model, table[3000:], method="TreeSHAP").values, theirs[:, :-1])
