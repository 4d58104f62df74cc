"""Time Evidently on two Parquet files and print the seconds, in an environment of its own."""

import sys
import time

import pandas as pd
from evidently import BinaryClassification, DataDefinition, Dataset, Report
from evidently.presets import ClassificationPreset, DataDriftPreset

frames = [pd.read_parquet(path) for path in sys.argv[1:3]]
numerical = [name for name in frames[0] if name.startswith("x")]
categorical = [name for name in frames[0] if name.startswith("c")]
definition = DataDefinition(
    numerical_columns=numerical,
    categorical_columns=categorical,
    classification=[BinaryClassification(target="label", prediction_labels="score")],
)
start = time.perf_counter()
baseline, sample = (Dataset.from_pandas(frame, data_definition=definition) for frame in frames)
presets = [DataDriftPreset(columns=numerical + categorical, method="psi"), ClassificationPreset()]
Report(presets).run(sample, baseline)
print(time.perf_counter() - start)
