"""The monitor's parameters: ModelOp's `jobParameters`, or the file given to `--params`."""

import logging
from collections.abc import Mapping
from datetime import date
from difflib import get_close_matches
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, field_validator

from monitors.findings.limits import Calibration, Limit
from monitors.result_types.run import PeriodUnit
from riskmon_core.errors import InputError, listing
from riskmon_core.levels import label_of
from riskmon_core.limits import (
    MAX_BUCKETS,
    MAX_CONTROL_COLUMNS,
    MAX_GRADES,
    MAX_GROUP_PROBABILITIES,
    MAX_PROTECTED_CLASSES,
    MAX_REASON_CODES,
    MAX_REASON_COLUMNS,
)
from riskmon_core.names import fold
from riskmon_core.roles import Scalar
from riskmon_core.settings import Settings, parse
from riskmon_core.windows import read_day, read_window
from robustness.components.settings import MonitorRobustness

log = logging.getLogger("riskmon")

Cuts = Annotated[list[float], Field(min_length=1, max_length=MAX_BUCKETS)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Pd = Annotated[float, Field(ge=0, le=1)]
GroupColumns = Annotated[dict[str, str], Field(min_length=1, max_length=MAX_GROUP_PROBABILITIES)]


class Accepted(Settings):
    """As `riskmon accept` prints it."""

    issue: Words
    by: Words
    reason: Words
    until: date
    up_to: Annotated[dict[str, float | None], Field(min_length=1)]
    """By finding id, the worst value that is accepted. Null is any."""
    sides: dict[str, str] = Field(default_factory=dict)
    """By finding id, the group that is worse off, or `up` or `down`."""
    as_warnings: list[str] = Field(default_factory=list)
    """The ids of findings that are accepted only while they do not fail."""

    _day = field_validator("until", mode="before")(read_day)


class Params(Settings):
    model_name: Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)] | None = None
    """The report's title, and what `riskmon portfolio` groups results by."""
    reference_groups: dict[str, Scalar] = Field(default_factory=dict)
    """For each protected class, the group that the others are held against."""
    unknown_groups: dict[str, list[Scalar]] = Field(default_factory=dict)
    """For each protected class, the values that are no group. By default, words for no answer."""
    favourable_label: Scalar | None = None
    """The predicted class that a person would want."""
    probability_column: str | None = None
    """The column with the probability of the positive class."""
    high_score_means: Scalar | None = None
    """The class that a high score points to."""
    decision_threshold: Annotated[float | str, Field(union_mode="left_to_right")] | None = None
    """A score or a grade. At or above it, the decision is the class that a high score means."""
    grade_column: str | None = None
    """The column of rating grades."""
    master_scale: Annotated[dict[str, Pd], Field(min_length=1, max_length=MAX_GRADES)] | None = None
    """The probability of default of each grade."""
    previous_grade_column: str | None = None
    """Each row's grade at its last rating."""
    challenger_column: str | None = None
    """Another model's score for the same rows."""
    exposure_column: str | None = None
    """A regression's score is a rate per unit of it, and its label is the row's total."""
    amount_column: str | None = None
    """The money at stake in a row, such as a balance or a payment."""
    reason_columns: list[str] = Field(default_factory=list, max_length=MAX_REASON_COLUMNS)
    """The reasons that production logged for a decline, the principal one first."""
    reason_codes: dict[str, list[str]] = Field(default_factory=dict, max_length=MAX_REASON_CODES)
    """The features behind each code, and none for a policy rule. By default, codes are names."""
    baseline_is: Literal["held_out", "training"] = "held_out"
    """Whether the model was trained on the baseline's rows."""
    baseline_event_rate: Annotated[float, Field(gt=0, lt=1)] | None = None
    """For a baseline that was resampled by class, the share of the positive class before that."""
    calibration: Calibration | None = None
    """Whether the predictions are meant to be right on average, to overstate, or only to rank."""
    expected_auc: Annotated[float, Field(ge=0.5, le=1)] | None = None
    """The AUC that validation found on held-out data."""
    cluster_column: str | None = None
    """Rows with the same value in it, such as one account's, are not independent."""
    segments: list[str] = Field(default_factory=list)
    """Columns whose levels are each judged as the whole sample is."""
    protected_probabilities: Annotated[
        dict[str, GroupColumns], Field(max_length=MAX_PROTECTED_CLASSES)
    ] = Field(default_factory=dict)
    """For a class that is known only as probabilities, the column of each of its groups."""
    control_columns: Annotated[list[str], Field(max_length=MAX_CONTROL_COLUMNS)] = Field(
        default_factory=list
    )
    """Legitimate factors, within which the gaps between groups are also measured."""
    period: PeriodUnit | None = None
    """The step of the trends. By default, one that suits the dates and the rows."""
    outcome_window: str | None = None
    """How long an outcome takes to show, such as `12m` or `90d`. Younger rows are unlabelled."""
    as_of: date | None = None
    """The day on which the labels were read. By default, the sample's last date."""
    n_groups: dict[str, Annotated[int, Field(ge=1, le=MAX_BUCKETS)]] = Field(default_factory=dict)
    """By column, the number of buckets in its stability table."""
    group_cuts: dict[str, Cuts] = Field(default_factory=dict)
    """By numerical column, the upper edges of its buckets or, if it is protected, its groups."""
    limits: dict[str, Limit | float] = Field(default_factory=dict)
    """By measure, limits in place of the defaults."""
    accepted: list[Accepted] = Field(default_factory=list)
    """Issues that leave the run's status, until a day or until they grow."""
    daily_graphs: bool | None = None
    """Whether the result has ModelOp's `..._over_time` keys. By default, in a ModelOp job alone."""
    model_file: str | None = None
    """The model file's name in the working folder."""
    robustness: MonitorRobustness | Literal[False] = Field(default_factory=MonitorRobustness)
    """False, or the settings of the explanation tests."""

    @field_validator("robustness", mode="before")
    @classmethod
    def robustness_block(cls, given: Any) -> Any:
        """Parsed apart from the union, whose errors would bury the one that matters."""
        if given is False:
            return given
        return parse(MonitorRobustness, {} if given is True else given, "that block")

    _window = field_validator("outcome_window", mode="before")(read_window)
    _day = field_validator("as_of", mode="before")(read_day)

    @field_validator("segments", "control_columns", "reason_columns", mode="before")
    @classmethod
    def one_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("unknown_groups", mode="before")
    @classmethod
    def one_or_several_each(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        return {name: [each] if isinstance(each, Scalar) else each for name, each in given.items()}

    @field_validator("reason_codes", mode="before")
    @classmethod
    def codes_as_text(cls, given: Any) -> Any:
        """YAML reads a numbered code as a number."""
        if not isinstance(given, Mapping):
            return given
        if len(set(map(label_of, given))) < len(given):
            raise ValueError("it names a code twice. Keep one")
        return {
            label_of(code): [] if names is None else [names] if isinstance(names, str) else names
            for code, names in given.items()
        }

    @field_validator("master_scale", mode="before")
    @classmethod
    def grades_as_text(cls, given: Any) -> Any:
        """YAML reads a numbered grade as a number."""
        if not isinstance(given, Mapping):
            return given
        for grade, pd in given.items():
            if (isinstance(pd, str) and "%" in pd) or (isinstance(pd, int | float) and pd > 1):
                raise ValueError(
                    f"the PD of {label_of(grade)[:40]!r} is no share. Write 2% as 0.02"
                )
        if len({fold(label_of(grade)) for grade in given}) < len(given):
            raise ValueError("it names a grade twice. Keep one")
        return {label_of(grade): pd for grade, pd in given.items()}

    @field_validator("group_cuts")
    @classmethod
    def cuts_rise(cls, cuts: dict[str, list[float]]) -> dict[str, list[float]]:
        for name, edges in cuts.items():
            if any(low >= high for low, high in pairwise(edges)):
                raise ValueError(
                    f"the cuts of {name!r} must rise. List each once, from the lowest, with a "
                    "decimal point and no thousands separator"
                )
        return cuts

    @field_validator("protected_probabilities")
    @classmethod
    def a_column_a_group(cls, classes: dict[str, dict[str, str]]) -> dict[str, dict[str, str]]:
        for name, columns in classes.items():
            if len(set(columns.values())) < len(columns):
                raise ValueError(f"two groups of {name!r} have the same column. Give each its own")
        return classes

    def wants_daily_graphs(self, is_modelop_job: bool) -> bool:
        return is_modelop_job if self.daily_graphs is None else self.daily_graphs

    def probability_columns_of_groups(self) -> list[str]:
        return [
            name for columns in self.protected_probabilities.values() for name in columns.values()
        ]

    def divides_rows_by(self, column: str) -> bool:
        """Whether its levels are segments, grades or groups."""
        names = [*self.segments, *self.probability_columns_of_groups()]
        names += filter(None, (self.grade_column, self.previous_grade_column))
        return fold(column) in map(fold, names)

    @property
    def has_grades(self) -> bool:
        return bool(self.grade_column or self.master_scale or self.previous_grade_column)

    def columns_of_the_sample(self) -> dict[str, str]:
        """By parameter, those that the baseline and the schema may lack."""
        parameters = ("grade_column", "previous_grade_column", "challenger_column", "amount_column")
        return {name: column for name in parameters if (column := getattr(self, name))}

    def named_columns(self) -> dict[str, list[str]]:
        """The columns that each parameter speaks of."""
        limited = [limit.features for limit in self.limits.values() if isinstance(limit, Limit)]
        return {
            "n_groups": list(self.n_groups),
            "group_cuts": list(self.group_cuts),
            "limits": [name for features in limited for name in features],
        }


def read_params(given: object) -> Params:
    """Keys that we do not know are the platform's, unless near ours. No value is logged."""
    if given is None:
        return Params()
    if not isinstance(given, Mapping):
        raise InputError("The parameters must be a mapping of names to values.")
    foreign = [str(key) for key in given if key not in Params.model_fields]
    for key in foreign:
        if near := get_close_matches(key[:80].lower(), Params.model_fields, n=1, cutoff=0.8):
            raise InputError(
                f"There is no parameter {key[:80]!r}. Did you mean {near[0]!r}? If it is meant "
                "for another program, give it a name that is less like this one."
            )
    if foreign:
        log.warning("These parameters are not riskmon's, and are ignored: %s", listing(foreign))
    ours = {key: value for key, value in given.items() if key not in foreign and value is not None}
    return parse(Params, ours, "the parameters")
