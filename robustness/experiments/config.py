"""The YAML config of an experiment."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, field_validator, model_validator

from riskmon_core.documents import read_yaml
from riskmon_core.settings import Settings, parse
from robustness.components.settings import (
    ExplainerBlock,
    ExplainerBlocks,
    FeatureLists,
    GivenParams,
    Label,
    MetricBlocks,
    Name,
    Names,
    PerturbationBlocks,
    SampleGroup,
    SampleSize,
    Scoring,
    Seed,
    Whole,
)

MAX_WORKERS = 256
Place = Annotated[Path, AfterValidator(lambda path: Path(os.path.expanduser(path)))]


class DatasetBlock(FeatureLists):
    train_file_path: Place
    """The background, and every statistic of a perturbation, come from here."""
    test_file_path: Place
    """The rows to explain come from here."""
    target_label: Name | None = None
    """The label's column. Only sample_group ALL can do without."""
    positive_label: Label | None = None
    """The label of the explained class, when the data spells it otherwise than the model."""
    drop_columns: Names = Field(default_factory=list)
    """Columns that are no features. Needed only for a model that stores no feature names."""
    special_values: dict[Name, list[Label]] = Field(default_factory=dict)
    """By feature, codes such as -999. They never move, and stay out of every statistic."""
    metadata: GivenParams = Field(default_factory=dict)
    """Free notes."""


class ModelBlock(Scoring):
    architecture: str | None = None
    """By default, told from the file."""
    file_path: Place | None = None
    """Required, unless a fitted model is passed to run_experiment."""
    target_class: Label | None = None
    """The class to explain: by default, a binary model's second."""
    metadata: GivenParams = Field(default_factory=dict)
    """Free notes, and `decision_threshold`: the probability from which the class is predicted."""

    @field_validator("metadata")
    @classmethod
    def check_threshold(cls, metadata: dict[str, Any]) -> dict[str, Any]:
        for key in metadata.keys() - {"decision_threshold"}:
            if get_close_matches(key.lower()[:80], ["decision_threshold", "threshold"], cutoff=0.8):
                raise ValueError(f"unknown key {key!r}. Did you mean 'decision_threshold'?")
        if (cut := metadata.get("decision_threshold")) is None:
            return metadata
        with suppress(TypeError, ValueError):
            if 0 <= float(cut) <= 1 and not isinstance(cut, bool):
                return metadata | {"decision_threshold": float(cut)}
        raise ValueError("decision_threshold must be a number from 0 to 1")

    @property
    def decision_threshold(self) -> float | None:
        return self.metadata.get("decision_threshold")


class ExperimentBlock(Settings):
    name: Name = Field("BaselineExperiment", min_length=1, max_length=100)
    """A label. Without `type`, it must be a registered experiment."""
    type: str | None = None
    """A registered experiment."""
    params: GivenParams = Field(default_factory=dict)
    """For a plug-in experiment."""
    sample_size: SampleSize
    """Rows to explain, at most."""
    random_seed: Seed
    sample_group: SampleGroup | Annotated[list[SampleGroup], Field(min_length=1)] | None = None
    """One or several of TP, TN, FP, FN and ALL. By default TP, or ALL for a regression."""
    chunk_size: Whole = Field(50, gt=0)
    """Rows in one checkpoint."""
    max_workers: Whole = Field(1, gt=0, le=MAX_WORKERS)
    resume: bool = True
    """False starts the run over, as --restart does."""
    checkpoint_dir: Place = Path("results/checkpoints")
    results_dir: Place = Path("results")
    run_id: Name | None = None
    """By default `<name>_run_<UTC time>`. Only a run with the same id resumes."""

    @field_validator("sample_group", mode="wrap")
    @classmethod
    def one_message_for_the_union(cls, given: Any, validate: Any) -> Any:
        try:
            return validate(given)
        except ValueError:
            raise ValueError("choose one, or a list, of TP, TN, FP, FN and ALL") from None

    @field_validator("run_id")
    @classmethod
    def stays_in_its_folder(cls, run_id: str | None) -> str | None:
        if run_id is not None and not re.fullmatch(r"\w([\w .+=-]{0,148}\w)?", run_id):
            raise ValueError(
                "it names a folder, so use at most 150 letters, digits, spaces and _ - . + =, "
                "with a letter or digit at both ends"
            )
        return run_id


class ExperimentConfig(Settings):
    dataset: DatasetBlock
    model: ModelBlock = Field(default_factory=lambda: ModelBlock.model_validate({}))
    explainer: ExplainerBlock | None = None
    explainers: ExplainerBlocks | None = None
    """In place of `explainer`, to compare several on the same rows."""
    perturbations: PerturbationBlocks
    metrics: MetricBlocks
    experiment: ExperimentBlock

    @model_validator(mode="after")
    def one_kind_of_explainer_block(self) -> "ExperimentConfig":
        if (self.explainer is None) == (self.explainers is None):
            raise ValueError("give either `explainer` or a list of `explainers`")
        return self

    @property
    def explainer_blocks(self) -> list[ExplainerBlock]:
        return [self.explainer] if self.explainer else list(self.explainers or ())


def read_config(
    source: str | os.PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any]
) -> ExperimentConfig:
    """`overrides` replace keys of the `experiment` block, unless they are None."""
    given = source if isinstance(source, Mapping) else read_yaml(os.fspath(source), "the config")
    if isinstance(given, Mapping) and isinstance(given.get("experiment"), Mapping):
        changes = {key: value for key, value in overrides.items() if value is not None}
        given = {**given, "experiment": {**given["experiment"], **changes}}
    return parse(ExperimentConfig, given, "the config")
