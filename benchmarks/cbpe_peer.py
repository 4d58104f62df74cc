"""NannyML's CBPE on saved splits, in its own environment. It prints one JSON line for each."""

import json
import sys
import time

import nannyml
import pandas as pd

METRICS = {"auc": "roc_auc", "accuracy": "accuracy", "f1_score": "f1"}

for stem in sys.argv[2:]:
    reference, sample = (pd.read_csv(f"{stem}.{side}") for side in ("reference", "sample"))
    start = time.process_time()
    estimator = nannyml.CBPE(
        y_pred_proba="score",
        y_pred="decision",
        y_true="label",
        metrics=list(METRICS.values()),
        problem_type="classification_binary",
        chunk_number=int(sys.argv[1]),
    )
    table = estimator.fit(reference).estimate(sample).filter(period="analysis").to_df()
    values = {ours: table[theirs, "value"].tolist() for ours, theirs in METRICS.items()}
    print(json.dumps(values | {"seconds": time.process_time() - start}), flush=True)
