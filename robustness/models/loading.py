"""From a file or a fitted object to a `Model`."""

from os import PathLike
from typing import Any

from robustness.models.base import Model
from robustness.models.catboost_model import CatBoostModel

MODEL_SUFFIXES = (".cbm",)


def load_model(
    source: Any, architecture: str | None = None, *, missing_category: str = "nan"
) -> Model:
    if isinstance(source, Model):
        return source
    if isinstance(source, str | PathLike):
        from catboost import CatBoost

        source = CatBoost().load_model(str(source))
    return CatBoostModel(source, missing_category)
