"""The base of every type in a stored result."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Task = Literal["binary", "multiclass", "regression"]
NumbersByName = dict[str, float | None]


class Part(BaseModel):
    # A later release may add keys without raising format_version.
    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    def stored(self) -> dict[str, Any]:
        """As JSON holds it. What a test did not give is left out."""
        return self.model_dump(mode="json", exclude_unset=True)


class Interval(Part):
    """An estimate with its 95% interval."""

    value: float | None
    low: float | None
    high: float | None


class Listed(Part):
    """One test, as ModelOp lists it."""

    test_name: str
    test_category: str
    test_type: str
    test_id: str


def listing_keys(name: str, category: str, kind: str) -> dict[str, Any]:
    return {
        "test_name": name,
        "test_category": category,
        "test_type": kind,
        "test_id": f"{category}_{kind}",
    }
