"""From a file or a fitted object to a `Model`."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from riskmon_core.errors import InputError
from robustness.components.registry import MODELS
from robustness.models.base import Model

PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".sav", ".dill")
PICKLE_SIGNATURE = rb"\x80[\x02-\x05]"
FORMATS = (
    "CatBoost's .cbm, XGBoost's .json or .ubj, LightGBM's text format, or scikit-learn in .skops"
)


def load_model(
    source: Any, architecture: str | None = None, *, missing_category: str = "nan"
) -> Model:
    """From a path or a fitted object. CatBoost reads a missing level as `missing_category`."""
    if isinstance(source, Model):
        return source
    named = MODELS.get(architecture) if architecture else None
    is_file = isinstance(source, str | PathLike)
    try:
        if not is_file:
            return (named or architecture_of(source))(source, missing_category)
        kind = _architecture_of_file(Path(source), named)
        return kind(kind.read(Path(source)), missing_category)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read the model: {error}. Check its path and rights.") from None
    except Exception as error:  # what a library raises on a damaged model is not documented
        problem = f"file {source} is damaged" if is_file else "is not fitted, or not supported"
        cause = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"The model {problem} ({type(error).__name__}: {cause}). Give a fitted model, "
            f"or one saved as {FORMATS}."
        ) from error


def architecture_of(fitted: Any) -> type[Model]:
    """By the package of the object's class. Whatever no other claims is used as an estimator."""
    package = type(fitted).__module__.partition(".")[0]
    kinds = map(MODELS.get, MODELS.names())
    return next((kind for kind in kinds if kind.package == package), MODELS.get("ScikitLearn"))


def _architecture_of_file(path: Path, named: type[Model] | None) -> type[Model]:
    """By the file's first bytes or, for an architecture without a signature, its ending."""
    if not path.is_file():
        raise InputError(f"The model file {path} does not exist. Check its path.")
    with path.open("rb") as file:
        start = file.read(256)
    kinds = [MODELS.get(name) for name in MODELS.names()]
    signed = [kind for kind in kinds if kind.signature and re.match(kind.signature, start)]
    if not signed and (re.match(PICKLE_SIGNATURE, start) or path.suffix.lower() in PICKLE_SUFFIXES):
        raise InputError(
            f"The model file {path} is a pickle, which can run any code and is never loaded. "
            "Convert it where you trust it:\n"
            f"    model = joblib.load({path.name!r})\n"
            '    skops.io.dump(model, "model.skops")       # scikit-learn\n'
            '    model.save_model("model.cbm")             # CatBoost\n'
            '    model.save_model("model.ubj")             # XGBoost\n'
            '    model.booster_.save_model("model.txt")    # LightGBM'
        )
    if named and (named in signed or not named.signature):
        return named
    if named and signed:
        raise InputError(
            f"The model file {path} holds a {signed[0].name} model, not {named.name}. "
            f"Set the architecture to {signed[0].name}."
        )
    by_ending = [kind for kind in kinds if not kind.signature and path.suffix in kind.suffixes]
    if found := by_ending + signed:
        return found[0]
    raise InputError(
        f"The model file {path} is damaged, or in none of the formats that can be read: {FORMATS}."
    )
