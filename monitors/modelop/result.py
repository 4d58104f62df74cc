"""The types of the keys that only ModelOp reads."""

from datetime import date

from pydantic import Field

from monitors.result_types.part import Listed, Part


class Graph(Part):
    title: str
    x_axis_label: str
    y_axis_label: str
    data: dict[str, list[tuple[date, float | None]]]
    """By series, a day and its value."""


class BiasTest(Listed):
    protected_class: str
    reference_group: str | None
    values: list[dict[str, str | float | None]]


class ModelOpResult(Part):
    modelUseCategory: str
    modelOrganization: str
    modelRisk: str
    modelMethodology: str
    confusion_matrix: list[dict[str, float]] = Field(default_factory=list)
    bias: list[BiasTest] = Field(default_factory=list)
    stability_over_time: Graph | None = None
    performance_over_time: Graph | None = None
