"""Models of each supported library behind one interface. A library is imported when it is used."""

from robustness.models.base import Model, TreeModel
from robustness.models.catboost_model import CatBoostModel
from robustness.models.glassboxes import ExplainableBoosting, OptBinningScorecard
from robustness.models.lightgbm_model import LightGBMModel
from robustness.models.loading import load_model
from robustness.models.onnx import ONNXModel
from robustness.models.pmml import PMMLModel
from robustness.models.points import PointsTable
from robustness.models.predictor import Predictor
from robustness.models.sklearn_model import ScikitLearnModel
from robustness.models.statsmodels_model import StatsmodelsModel
from robustness.models.xgboost_model import XGBoostModel

_BUILT_IN = (
    *(CatBoostModel, XGBoostModel, LightGBMModel, ScikitLearnModel, StatsmodelsModel),
    *(PMMLModel, ONNXModel, PointsTable, ExplainableBoosting, OptBinningScorecard),
)
MODEL_SUFFIXES = tuple(suffix for kind in _BUILT_IN for suffix in kind.suffixes)

__all__ = ["MODEL_SUFFIXES", "Model", "Predictor", "TreeModel", "load_model"]
