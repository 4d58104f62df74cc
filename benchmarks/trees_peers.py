"""Times shapiq or the newest XGBoost for `benchmarks.trees`, in an environment of their own.

    python benchmarks/trees_peers.py shapiq|xgboost MODEL ROWS.npy VALUES.npy

It prints the CPU seconds a row, without set-up, and saves the first row's values.
"""

import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

SECONDS = 3.0


def seconds_a_row(explain: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> float:
    """The batch doubles until it takes long enough, so that a call's overhead hardly counts."""
    count = 2
    while True:
        start = time.process_time()
        explain(rows[:count])
        seconds = time.process_time() - start
        if seconds >= SECONDS / 2 or count >= len(rows):
            return seconds / len(rows[:count])
        count *= 2


def shapiq_explainer(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    from shapiq import TreeExplainer

    explainer = TreeExplainer(pickle.loads(path.read_bytes()), class_index=1)
    return lambda rows: np.array([one.get_n_order_values(1) for one in explainer.explain_X(rows)])


def xgboost_explainer(path: Path) -> Callable[[np.ndarray], np.ndarray]:
    from xgboost import Booster, DMatrix

    booster = Booster({"nthread": 1}, model_file=path)
    return lambda rows: booster.predict(
        DMatrix(rows, nthread=1), pred_contribs=True, validate_features=False
    )[:, :-1]


if __name__ == "__main__":
    name, model, given, found = sys.argv[1:]
    peer = {"shapiq": shapiq_explainer, "xgboost": xgboost_explainer}[name](Path(model))
    np.save(found, peer(np.load(given)[:1])[0])
    print(seconds_a_row(peer, np.load(given)))
