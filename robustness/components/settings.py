"""The blocks of settings that an experiment's config and the monitor's parameters share."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator

from riskmon_core.settings import Settings

MAX_SAMPLE_SIZE = 1_000_000
MAX_NEIGHBOURS = 1_000
MAX_COMPONENTS = 32


def _refuse_boolean(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("give a number, not true or false")
    return given


Whole = Annotated[int, BeforeValidator(_refuse_boolean)]
Number = Annotated[float, BeforeValidator(_refuse_boolean), Field(allow_inf_nan=False)]
Seed = Annotated[Whole, Field(ge=0, lt=2**32)]
SampleSize = Annotated[Whole, Field(gt=0, le=MAX_SAMPLE_SIZE)]
SampleGroup = Annotated[
    Literal["TP", "TN", "FP", "FN", "ALL"],
    BeforeValidator(lambda given: given.strip().upper() if isinstance(given, str) else given),
]
Label = str | bool | int | float
# YAML reads an unquoted column name such as 2024 as a number.
Name = Annotated[str, BeforeValidator(lambda given: str(given) if type(given) is int else given)]
# A key with nothing after it is null in YAML.
Names = Annotated[list[Name], BeforeValidator(lambda given: [] if given is None else given)]
GivenParams = Annotated[
    dict[str, Any], BeforeValidator(lambda given: {} if given is None else given)
]


class ExplainerBlock(Settings):
    method: str
    """A registered explainer: KernelSHAP, TabularLIME, TreeSHAP or a plug-in."""
    params: GivenParams = Field(default_factory=dict)


class PerturbationBlock(Settings):
    name: str
    """LocalGaussianNoise, DirectionalDrift, TopKFeatures or a plug-in."""
    n_perturbations: Whole = Field(10, gt=0, le=MAX_NEIGHBOURS)
    """Neighbours drawn for each row."""
    random_seed: Seed | None = None
    """By default, the study's seed."""
    params: GivenParams = Field(default_factory=dict)


class MetricBlock(Settings):
    name: str
    """A registered metric."""
    params: GivenParams = Field(default_factory=dict)


ExplainerBlocks = Annotated[list[ExplainerBlock], Field(min_length=1, max_length=MAX_COMPONENTS)]
PerturbationBlocks = Annotated[
    list[PerturbationBlock], Field(min_length=1, max_length=MAX_COMPONENTS)
]
MetricBlocks = Annotated[list[MetricBlock], Field(min_length=1, max_length=MAX_COMPONENTS)]


class FeatureLists(Settings):
    """Which features may move, and which values they may take."""

    categorical_features: Names = Field(default_factory=list)
    """Numeric columns that hold codes. Text columns are categorical anyway."""
    immutable_features: Names = Field(default_factory=list)
    """Never perturbed, whatever the other lists say."""
    integer_features: Names = Field(default_factory=list)
    """Rounded after a move."""
    non_negative_features: Names = Field(default_factory=list)
    """Never moved below zero."""
    non_negative_prefixes: Names = Field(default_factory=list)
    """The same by prefix: D matches D and D4, but not DeviceType."""
    perturbable_categorical_features: Names = Field(default_factory=list)
    """Once either perturbable list has an entry, only listed features move."""
    perturbable_numerical_features: Names = Field(default_factory=list)
    """Once either perturbable list has an entry, only listed features move."""


def _default_perturbations() -> list[PerturbationBlock]:
    # From no arrears to a few cents is a change of kind, which the audits must not count as small.
    noise = {"name": "LocalGaussianNoise", "params": {"spare_share": 0.1}}
    blocks = (noise, {"name": "DirectionalDrift"}, {"name": "TopKFeatures"})
    return [PerturbationBlock.model_validate(block) for block in blocks]


def _default_metrics() -> list[MetricBlock]:
    names = (
        "RelativeInputStability",
        "RankBiasedOverlap",
        "SignConsistencyRate",
        "GlobalConsistencyMetric",
        "GlobalSufficiencyMetric",
    )
    return [MetricBlock(name=name) for name in names]


class Scoring(Settings):
    """How production called the model, where its file does not say."""

    missing_category: str = "nan"
    """What stood for a missing category when a CatBoost model was trained."""
    missing_value: Number | None = None
    """The number that stood for a missing one in training, such as XGBoost's `missing`."""
    offset_column: Name | None = None
    """A column that was added to the model's margin, such as the logarithm of an exposure."""

    @property
    def scoring(self) -> dict[str, Any]:
        """As `load_model` takes them."""
        return self.model_dump(include=set(Scoring.model_fields))


class MonitorRobustness(FeatureLists, Scoring):
    """The `robustness` block of the monitor's parameters."""

    explainers: ExplainerBlocks | None = None
    """By default TreeSHAP, or KernelSHAP for a model without trees."""
    perturbations: PerturbationBlocks = Field(default_factory=_default_perturbations)
    metrics: MetricBlocks = Field(default_factory=_default_metrics)
    """The audits always run as well. List one here to set its parameters."""
    sample_size: SampleSize = 200
    """Rows of the sample to explain."""
    sample_group: SampleGroup = "ALL"
    """The confusion cell that those rows come from. ALL needs no labels."""
    random_seed: Seed = 0
    target_class: Label | None = None
    """The class to explain when there are more than two: by default the favourable, or the last."""

    @field_validator("explainers", "perturbations", "metrics", mode="before")
    @classmethod
    def accept_bare_names(cls, given: Any, info: Any) -> Any:
        key = "method" if info.field_name == "explainers" else "name"
        if not isinstance(given, list):
            return given
        return [{key: block} if isinstance(block, str) else block for block in given]
