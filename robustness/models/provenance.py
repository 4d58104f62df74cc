"""What a result records about the model that it describes."""

import sys
from typing import Any

from riskmon_core.levels import label_of
from robustness.models import Predictor


def describe_model(predictor: Predictor) -> dict[str, Any]:
    model = predictor.model
    return {
        "architecture": model.name,
        "task": model.task,
        "n_features": len(predictor.space.names),
        "explained_class": label_of(model.classes[predictor.target]) if model.classes else None,
        "decision_threshold": predictor.threshold,
    }


def library_versions(predictor: Predictor) -> dict[str, str]:
    modules = (sys.modules.get(name) for name in ("numpy", "pandas", predictor.model.package or ""))
    return {module.__name__: module.__version__ for module in modules if module}
