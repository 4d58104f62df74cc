"""Models of each supported library behind one interface. A library is imported when it is used."""

from robustness.models.base import Model
from robustness.models.catboost_model import CatBoostModel
from robustness.models.loading import MODEL_SUFFIXES, load_model
from robustness.models.predictor import Predictor

__all__ = ["MODEL_SUFFIXES", "CatBoostModel", "Model", "Predictor", "load_model"]
