"""From a file or a fitted object to a `Model`."""

import re
import warnings
from copy import copy
from os import PathLike
from pathlib import Path
from typing import Any

from riskmon_core.errors import InputError
from robustness.components.registry import MODELS
from robustness.components.trust import allow_imports_for, is_trusting
from robustness.models.base import Model, version_advice
from robustness.models.mlflow_folders import delivered, readable_file
from robustness.models.offset import OffsetModel
from robustness.models.versions import check_pickled_xgboost, is_newer, too_new

PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav", ".dill")
PICKLE_SIGNATURE = rb"\x80[\x02-\x05]"
# zlib, gzip, bz2 and xz, with which joblib compresses a pickle.
COMPRESSED_SIGNATURE = rb"x[\x01\x5e\x9c\xda]|\x1f\x8b|BZh|\xfd7zXZ"
FORMATS = (
    "CatBoost's .cbm, XGBoost's .json or .ubj, LightGBM's text format, scikit-learn in .skops, "
    "PMML, ONNX, an MLflow folder, or a points table in CSV or Excel"
)


def load_model(
    source: Any,
    architecture: str | None = None,
    *,
    missing_category: str = "nan",
    missing_value: float | None = None,
    offset_column: str | None = None,
) -> Model:
    """From a path or a fitted object. The keywords are the settings of the same names."""
    model = source if isinstance(source, Model) else _load(source, architecture, missing_category)
    if missing_value is not None:
        model = copy(model)
        model.missing_value = missing_value
    if offset_column is None or isinstance(model, OffsetModel):
        return model
    return OffsetModel(model, offset_column)


def _load(source: Any, architecture: str | None, missing_category: str) -> Model:
    named = MODELS.get(architecture) if architecture else None
    is_file = isinstance(source, str | PathLike)
    notices: list[warnings.WarningMessage] = []
    try:
        kind, fitted, names = named, source, None
        if is_file:
            found = delivered(Path(source))
            with warnings.catch_warnings(record=True) as notices, readable_file(found) as file:
                warnings.simplefilter("always")
                (kind, fitted), names = _read(file, named), found.names
            if (saved := _saved_version(notices)) and is_newer(saved, "sklearn"):
                raise too_new(source, "sklearn", saved)
            if is_trusting():
                check_pickled_xgboost(found.file)
        model = (kind or architecture_of(fitted))(fitted, missing_category)
        if names and not model.feature_names:
            model = model.named_after(names)
            model.stores_names = True
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model: {error}. Check its path and rights.") from None
    except Exception as error:  # what a library raises on a damaged model is not documented
        cause = f"{type(error).__name__}: " + str(error).strip().partition("\n")[0][:200]
        if is_file and is_trusting() and isinstance(error, ImportError | AttributeError):
            raise InputError(
                f"The model file {source} needs code that is not here ({cause}). Install the "
                "packages that it was trained with. Put your own classes in a module beside it, "
                "and save it from a script that imports them."
            ) from error
        problem = f"file {source} is damaged" if is_file else "is not fitted, or not supported"
        raise InputError(
            f"The model {problem} ({cause}). "
            + (
                version_advice(_saved_version(notices))
                or f"Give a fitted model, or one saved as {FORMATS}."
            )
        ) from error
    model.saved_version = _saved_version(notices)
    if model.saved_version:
        from robustness.models.sklearn_wrappers import has_misread_calibration

        if has_misread_calibration(fitted, model.saved_version):
            raise InputError(
                f"The model {source} would give other probabilities here, since scikit-learn 1.10 "
                f"changed what a calibration reads. {version_advice(model.saved_version)}"
            )
    return model


def _saved_version(notices: list[warnings.WarningMessage]) -> str | None:
    """scikit-learn warns as it restores an estimator that another version saved."""
    versions = (getattr(notice.message, "original_sklearn_version", None) for notice in notices)
    return next(filter(None, versions), None)


def architecture_of(fitted: Any) -> type[Model]:
    """By the package of the object's class. Whatever no other claims is used as an estimator."""
    package, name = type(fitted).__module__.partition(".")[0], type(fitted).__name__
    for kind in map(MODELS.get, MODELS.names()):
        if kind.package == package and (not kind.class_names or name in kind.class_names):
            return kind
    return MODELS.get("ScikitLearn")


def _read(path: Path, named: type[Model] | None) -> tuple[type[Model] | None, Any]:
    """The architecture, by the first bytes or else the ending, and the fitted object."""
    if not path.is_file():
        raise InputError(f"The model file {path} does not exist. Check its path.")
    with path.open("rb") as file:
        start = file.read(256)
    kinds = [MODELS.get(name) for name in MODELS.names()]
    signed = [kind for kind in kinds if kind.signature and re.match(kind.signature, start)]
    by_ending = [
        kind for kind in kinds if not kind.signature and path.suffix.lower() in kind.suffixes
    ]
    is_pickle = re.match(PICKLE_SIGNATURE, start) or path.suffix.lower() in PICKLE_SUFFIXES
    is_unclaimed = not named and not by_ending and re.match(COMPRESSED_SIGNATURE, start)
    if not signed and (is_pickle or is_unclaimed):
        if is_trusting():
            import joblib

            allow_imports_for(path)
            return named, joblib.load(path)
        raise InputError(
            f"The model file {path} is a pickle, which can run any code. If it is your own, add "
            "--trust-model on the command line. Otherwise convert it where you trust it:\n"
            f"    model = joblib.load({path.name!r})\n"
            '    skops.io.dump(model, "model.skops")       # scikit-learn\n'
            '    model.save_model("model.cbm")             # CatBoost\n'
            '    model.save_model("model.ubj")             # XGBoost\n'
            '    model.booster_.save_model("model.txt")    # LightGBM'
        )
    if named and (named in signed or not named.signature):
        return named, named.read(path)
    if named and signed:
        raise InputError(
            f"The model file {path} holds a {signed[0].name} model, not {named.name}. "
            f"Set the architecture to {signed[0].name}."
        )
    if found := by_ending + signed:
        fitted = found[0].read(path)
        # A trusted skops file may hold another library's estimator.
        return None if found[0].package == "sklearn" else found[0], fitted
    raise InputError(
        f"The model file {path} is damaged, or in none of the formats that can be read: {FORMATS}."
    )
