"""Reading the model and the data that a config names."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError, listing, suggestion
from riskmon_core.files import file_sha256
from riskmon_core.frames import read_frames
from riskmon_core.levels import find_level, label_of
from riskmon_core.limits import MAX_CLASSES
from riskmon_core.names import fold
from riskmon_core.roles import as_number
from riskmon_core.tables import Table, open_table
from robustness.components.plan import StudyPlan
from robustness.experiments.config import DatasetBlock, ExperimentConfig
from robustness.models import Model, Predictor, load_model
from robustness.models.labels import binary_indices, class_indices
from robustness.models.mlflow_folders import delivered
from robustness.models.predictor import ROWS_FOR_THE_CUT
from robustness.study import StudyData
from robustness.study.reading import read_column, read_features, with_true_task


@dataclass(frozen=True)
class ExperimentInputs:
    study: StudyData
    hashes: dict[str, str | None]
    paths: list[Path]
    tables: list[Table]
    special_values: Mapping[str, Sequence[Any]]

    def is_read_plainly(self) -> bool:
        """Whether the model's view of the cells is the statistics', with no code but those listed.

        The first revision of the checkpoints knew no other.
        """
        study, sources = self.study, {table.what: table for table in self.tables}
        space = study.predictor.space
        for position, levels in space.levels.items():
            name = space.names[position]
            plain = read_frames(sources, [name], [name])[0][name].cat.categories
            if set(map(str, plain)) != {str(level) for level in levels if level is not None}:
                return False
        for position, codes in space.special_values.items():
            listed = set(map(as_number, self.special_values.get(space.names[position], ())))
            others = [code for code in codes.tolist() if code not in listed]
            if any(
                np.isin(rows[:, position], others).any() for rows in (study.training, study.test)
            ):
                return False
        return True


def read_model(config: ExperimentConfig, fitted: Any) -> Model:
    block = config.model
    if (fitted is None) == (block.file_path is None):
        raise InputError(
            "Give the model once: as model.file_path in the config, or as run_experiment's `model`."
        )
    source = block.file_path if fitted is None else fitted
    return load_model(source, block.architecture, **block.scoring)


def read_inputs(config: ExperimentConfig, model: Model, plan: StudyPlan) -> ExperimentInputs:
    dataset, block = config.dataset, config.model
    expected = model.feature_names or ()
    tables = [
        open_table(dataset.train_file_path, "the training data", expected),
        open_table(dataset.test_file_path, "the test data", expected),
    ]
    model = _named(model, dataset, tables[0])
    space, profile, training, test = read_features(model, tables, dataset, dataset.special_values)
    model = with_true_task(model, space, training, _classes(dataset, tables[0]))
    target = block.target_class
    if target is None and dataset.positive_label is not None and model.classes:
        found = find_level(dataset.positive_label, model.classes)
        target = None if found is None else model.classes[found]
    predictor = Predictor(model, space, target, block.decision_threshold)
    if block.decision_threshold is None and model.task == "binary":
        predictor.threshold = predictor.own_threshold(test[:ROWS_FOR_THE_CUT])

    label, training_labels, test_labels = dataset.target_label, None, None
    if label is not None:
        tables[0].require([label], "target_label")
        if model.classes:
            training_labels = pd.factorize(read_column(tables[0], label), sort=True)[0]
    if set(plan.groups) != {"ALL"} and model.classes:
        if label is None:
            raise InputError("Set dataset.target_label, or choose sample_group ALL.")
        test_labels = _labels(read_column(tables[1], label), dataset, predictor)

    columns = {name: read_column(tables[1], name) for name in plan.columns_to_read}
    seed = config.experiment.random_seed
    study = StudyData(
        predictor, profile, training, test, seed, training_labels, test_labels, columns
    )
    paths = [dataset.train_file_path, dataset.test_file_path]
    hashes = {"train_sha256": tables[0].sha256(), "test_sha256": tables[1].sha256()}
    if block.file_path is None:
        # An object has no stable bytes, but its answers tell it from another model.
        answers = np.concatenate([study.outputs, predictor.output(training[:1000])])
        hashes["model_predictions_sha256"] = hashlib.sha256(answers.tobytes()).hexdigest()
    else:
        hashes["model_sha256"] = file_sha256(delivered(block.file_path).file)
        paths.append(block.file_path)
    return ExperimentInputs(study, hashes, paths, tables, dataset.special_values)


def _classes(dataset: DatasetBlock, table: Table) -> list[Any] | None:
    """The label's values, if they are words or there are only two."""
    if dataset.target_label is None or dataset.target_label not in table:
        return None
    labels = read_column(table, dataset.target_label).dropna()
    values = sorted(labels.unique().tolist())
    return values if len(values) <= (MAX_CLASSES if labels.dtype == "category" else 2) else None


def _named(model: Model, dataset: DatasetBlock, table: Table) -> Model:
    table.require(dataset.drop_columns, "drop_columns")
    excluded = {fold(name) for name in (*dataset.drop_columns, dataset.target_label or "")}
    if clash := [name for name in model.feature_names or () if fold(name) in excluded]:
        raise InputError(
            f"The model needs {listing(clash)}, which the config drops or makes the label. "
            "Correct drop_columns or target_label."
        )
    return model.named_after(
        [name for name in table.columns if name and fold(name) not in excluded]
    )


def _labels(values: pd.Series, dataset: DatasetBlock, predictor: Predictor) -> np.ndarray:
    classes, positive = predictor.model.classes, dataset.positive_label
    levels = sorted(map(label_of, values.dropna().unique()[: MAX_CLASSES + 1].tolist()))
    # A longer list is no label, and could be people's own values.
    is_short = len(levels) <= 12
    if positive is not None and find_level(positive, classes) is None:
        if find_level(positive, levels) is None:
            raise InputError(
                f"positive_label {positive!r} is not in the column {dataset.target_label!r}. "
                + (suggestion(positive, levels) if is_short else "")
            )
        if len(classes) == 2 and len(levels) <= 2:
            return binary_indices(values, positive, predictor.target)
    indices = class_indices(values, classes)
    if indices is None:
        found = listing(levels) if is_short else "many distinct values"
        raise InputError(
            f"The label {dataset.target_label!r} holds {found}, but the model's classes are "
            f"{listing(map(label_of, classes))}. Correct target_label, set "
            "dataset.positive_label, or choose sample_group ALL."
        )
    return indices
