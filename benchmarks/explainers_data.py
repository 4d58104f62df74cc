"""The synthetic tables and the models that the explainers are timed on."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

LABEL = "label"
TRAINING_ROWS, TEST_ROWS = 8000, 2000
LEVELS = (2, 3, 4, 5, 7, 10, 15, 25, 50, 120)


def make_table(numerical: int, categorical: int, seed: int = 2027) -> pd.DataFrame:
    """Correlated features, a third of them skewed, whose effects fall off and interact."""
    random = np.random.default_rng(seed)
    rows = TRAINING_ROWS + TEST_ROWS
    factors = random.normal(size=(rows, 5)) @ random.normal(scale=0.25, size=(5, numerical))
    latent = factors + random.normal(size=(rows, numerical))
    effects = random.choice([-1, 1], numerical) / np.arange(1, numerical + 1) ** 0.7
    score = latent @ effects + 0.6 * latent[:, 0] * np.tanh(latent[:, 3]) - 1.0
    latent[:, ::3] = np.exp(0.6 * latent[:, ::3])
    table = pd.DataFrame(latent, columns=[f"number_{at}" for at in range(numerical)])
    for at in range(categorical):
        count = LEVELS[at % len(LEVELS)]
        odds = 1 / np.arange(1, count + 1)
        codes = random.choice(count, rows, p=odds / odds.sum())
        score += random.normal(scale=0.5, size=count)[codes]
        table[f"category_{at}"] = pd.Categorical([f"level {code}" for code in codes])
    return table.assign(**{LABEL: (score + random.logistic(size=rows) > 0).astype(int)})


def train(kind: str, table: pd.DataFrame, folder: Path) -> tuple[Any, Path]:
    """A fitted model of this kind, and its file."""
    features, labels = table.drop(columns=LABEL), table[LABEL]
    categories = list(features.select_dtypes("category"))
    if kind in ("CatBoost", "deep CatBoost"):
        from catboost import CatBoostClassifier

        size = {"iterations": 500, "depth": 6}
        if kind == "deep CatBoost":
            size = {"iterations": 1000, "depth": 10, "learning_rate": 0.01, "rsm": 0.05}
        model = CatBoostClassifier(
            **size, cat_features=categories, thread_count=1, verbose=0, allow_writing_files=False
        ).fit(features, labels)
        model.save_model(path := folder / "model.cbm")
    elif kind == "XGBoost":
        from xgboost import XGBClassifier

        model = XGBClassifier(n_estimators=500, max_depth=6, learning_rate=0.03, n_jobs=1)
        model.fit(features, labels).save_model(path := folder / "model.ubj")
    else:
        from lightgbm import LGBMClassifier

        model = LGBMClassifier(
            n_estimators=500, max_depth=6, num_leaves=64, learning_rate=0.03, n_jobs=1, verbose=-1
        )
        model.fit(features, labels).booster_.save_model(path := folder / "model.txt")
    return model, path
