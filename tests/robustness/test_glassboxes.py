"""optbinning needs other pins than ours, so `make formats` runs its test, beside the exporters."""

import numpy as np
import pytest
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor
from sklearn.linear_model import LogisticRegression

from robustness import explain
from tests.robustness.exported import ROWS

TRAINING = ROWS[ROWS.region != "abroad"]
RISK = TRAINING["debt ratio"] * TRAINING.enquiries.abs() + (TRAINING.home == "rent")


class Opaque:
    def __init__(self, fitted):
        self.predict = lambda frame: fitted.predict(frame.astype({"home": "O", "region": "O"}))
        if hasattr(fitted, "classes_") or hasattr(fitted, "estimator_"):
            self.classes_ = getattr(fitted, "classes_", (0, 1))
            self.predict_proba = lambda frame: fitted.predict_proba(
                frame.astype({"home": "O", "region": "O"})
            )


def assert_short_cut(fitted, path, target=None):
    rows, background = ROWS[ROWS.isna().any(axis=1) | (ROWS.region == "abroad")][:6], TRAINING[:12]
    ours = explain(fitted, rows, background, target_class=target)
    plain = explain(Opaque(fitted), rows, background, target_class=target)
    assert (ours.path, plain.path) == (path, "general") and np.abs(plain.values).max() > 0.01
    np.testing.assert_allclose(ours.values, plain.values, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("classes", "pairs", "path"),
    [(2, 0, "additive"), (3, 0, "additive"), (0, 0, "additive"), (2, 3, "tree_walks")],
)
def test_an_explainable_boosting_machine_gets_a_short_cut(classes, pairs, path):
    kind = ExplainableBoostingClassifier if classes else ExplainableBoostingRegressor
    machine = kind(interactions=pairs, outer_bags=1, max_rounds=30, smoothing_rounds=5, n_jobs=1)
    machine.fit(TRAINING, np.digitize(RISK, [1, 2][: classes - 1]) if classes else RISK)

    assert_short_cut(machine, path, classes - 1 if classes else None)


def test_an_optbinning_scorecard_gets_the_additive_path():
    optbinning = pytest.importorskip("optbinning")
    binning = optbinning.BinningProcess(list(ROWS), special_codes=[-9])
    card = optbinning.Scorecard(binning, LogisticRegression())
    card.fit(TRAINING, (RISK > 1) * 1, metric_special="empirical", metric_missing="empirical")

    assert_short_cut(card, "additive")
