"""The results of a statsmodels fit, from a formula or from a table."""

import ast
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskmon_core.errors import InputError
from robustness.components.registry import MODELS
from robustness.models.additive import Additive
from robustness.models.base import Model, as_outputs
from robustness.models.calibration import Link
from robustness.models.columns import plain_column, to_matrix
from robustness.models.levels import as_known


@MODELS.register_module("Statsmodels", "statsmodels")
class StatsmodelsModel(Model):
    package = "statsmodels"

    def __init__(self, fitted: Any, missing_category: str = "nan") -> None:
        super().__init__(fitted, missing_category)
        if not hasattr(fitted, "params"):
            raise InputError("The statsmodels model is not fitted. Give what its fit() returns.")
        model = fitted.model
        self.classes = _classes(model)
        self._levels: dict[str, list[Any]] = {}
        self._constant = None
        self._has_formula = hasattr(model, "formula")
        if self._has_formula:
            self._names = self._read_formula(model)
            self.feature_names = tuple(self._names)
        else:
            self._names = list(model.data.xnames)
            if model.k_constant and "const" in self._names:
                self._constant = self._names.index("const")
                self._names.remove("const")
            # statsmodels numbers the columns of an array, and a frame's may be called the same.
            is_numbered = self._names == [f"x{at + 1}" for at in range(len(self._names))]
            is_frame = isinstance(model.data.orig_exog, pd.DataFrame | pd.Series)
            if model.data.orig_exog is None:  # after remove_data()
                is_frame = type(model.data).__name__ == "PandasData"
            self.feature_names = tuple(self._names) if is_frame or not is_numbered else None
        self.was_fitted_with_offset = any(
            getattr(model, name, None) is not None for name in ("offset", "exposure")
        )
        self.feature_count = len(self._names)
        self.categorical_positions = tuple(
            at for at, name in enumerate(self._names) if name in self._levels
        )

    @classmethod
    def read(cls, path: Path) -> Any:
        raise InputError(
            "statsmodels saves its results only as pickles. Open yours with --trust-model, or "
            "pass the results in Python."
        )

    def known_levels(self, position: int) -> Sequence[Any]:
        return self._levels.get(self._names[position], ())

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return as_outputs(self.fitted.predict(self._exog(frame)), self)

    def predict_with_offset(self, frame: pd.DataFrame, offsets: np.ndarray) -> np.ndarray:
        if _link(self.fitted.model) == "identity":  # a linear regression's predict takes none
            return self.predict(frame) + offsets[:, None]
        return as_outputs(self.fitted.predict(self._exog(frame), offset=offsets), self)

    @cached_property
    def additive(self) -> Sequence[Additive]:
        """A regression or a GLM, unless a term of its formula reads two features."""
        model, weights = self.fitted.model, np.asarray(self.fitted.params, dtype=float)
        link, sources = _link(model), self._sources()
        if link is None or sources is None:
            return ()
        # Parameters of dispersion come last, and the first of several classes has none.
        weights = weights.reshape(len(weights), -1)[: len(sources)]
        if link == "softmax":
            weights = np.insert(weights, 0, 0.0, axis=1)
        bias = np.zeros(weights.shape[1])
        return [Additive(self._design, sources, weights, bias, link, bool(self.classes))]

    def _sources(self) -> np.ndarray | None:
        """The feature behind each column of the design. A constant goes with the first."""
        if not self._has_formula:
            sources = np.arange(len(self._names))
            return sources if self._constant is None else np.insert(sources, self._constant, 0)
        model, found = self.fitted.model, []
        for term, columns in _design_of(model).term_slices.items():
            codes = (one.name() if hasattr(one, "name") else str(one) for one in term.factors)
            read = {name for code in codes for name in _factor(code, model)[1]}
            if len(read) > 1:
                return None
            found += [self._names.index(read.pop()) if read else 0] * (columns.stop - columns.start)
        return np.array(found)

    def _design(self, frame: pd.DataFrame) -> np.ndarray:
        exog = self._exog(frame)
        if not self._has_formula:
            return exog
        design = _design_of(self.fitted.model)
        if hasattr(design, "factor_infos"):
            from patsy import build_design_matrices

            return np.asarray(build_design_matrices([design], exog, NA_action="raise")[0])
        return np.asarray(design.get_model_matrix(exog, na_action="raise"), dtype=float)

    def _exog(self, frame: pd.DataFrame) -> Any:
        if self._has_formula:
            columns = (
                plain_column(column) if column.dtype == "category" else column.to_numpy()
                for _, column in frame.items()
            )
            return pd.DataFrame(dict(zip(self._names, columns, strict=True)))
        matrix = to_matrix(frame, {})
        return matrix if self._constant is None else np.insert(matrix, self._constant, 1.0, axis=1)

    def _read_formula(self, model: Any) -> list[str]:
        """The columns that the right-hand side reads, with the levels of those in `C(...)`."""
        design = _design_of(model)
        if hasattr(design, "factor_infos"):  # patsy
            factors = {one.name(): info.categories for one, info in design.factor_infos.items()}
        else:
            factors = {
                str(one): getattr(design.factor_contrasts.get(one), "levels", None)
                for one in design.factors
            }
        names: list[str] = []
        for code, levels in sorted(factors.items(), key=lambda item: model.formula.find(item[0])):
            tree, read = _factor(code, model)
            names += read
            if levels is not None and (name := _whole_column(tree)):
                self._levels[name] = [as_known(level) for level in levels]
        return list(dict.fromkeys(names))


def _design_of(model: Any) -> Any:
    """What patsy or formulaic keeps of the formula."""
    return getattr(model.data, "model_spec", None) or model.data.design_info


def _factor(code: str, model: Any) -> tuple[ast.AST, list[str]]:
    """A factor's expression, and the columns that it reads."""
    table = getattr(model.data, "frame", None)
    is_column = table is not None and code in table
    tree = ast.Name(code) if is_column else ast.parse(code.strip(), mode="eval").body
    return tree, [name for name in _variables(tree) if table is None or name in table]


def _link(model: Any) -> Link | Callable[[np.ndarray], np.ndarray] | None:
    """By exact class, since statsmodels derives its probit link from its logit link."""
    from scipy.special import ndtr

    kinds: dict[str, Any] = {"Logit": "logistic", "Probit": ndtr, "MNLogit": "softmax"}
    if type(model).__name__ in ("GLM", "GEE"):
        link = model.family.link
        kinds |= {"Log": "exp", "Identity": "identity"}
        return kinds.get(type(link).__name__, link.inverse)
    kinds |= dict.fromkeys(("OLS", "WLS", "GLS", "RLM", "QuantReg"), "identity")
    kinds |= dict.fromkeys(("Poisson", "NegativeBinomial", "NegativeBinomialP"), "exp")
    return kinds.get(type(model).__name__)


def _classes(model: Any) -> tuple[Any, ...]:
    from statsmodels.discrete.discrete_model import BinaryModel, MNLogit
    from statsmodels.genmod.families import Binomial

    if isinstance(model, MNLogit):
        return _class_names(model)
    is_binomial = isinstance(getattr(model, "family", None), Binomial)
    if not is_binomial and not isinstance(model, BinaryModel):
        return ()
    # A fractional response, such as a loss given default, is a regression.
    return (0, 1) if model.endog is None or np.isin(model.endog, (0, 1)).all() else ()


def _class_names(model: Any) -> tuple[Any, ...]:
    """Of an MNLogit, in the order of its probabilities."""
    if model.data.orig_endog is None:  # after remove_data(), all but the first are still named
        names = list(model.data.cov_names.unique(0))
        names = list(range(model.J)) if names == list(map(str, range(1, model.J))) else ["", *names]
    elif (endog := pd.DataFrame(model.data.orig_endog)).shape[1] == 1:
        names = pd.Categorical(endog.iloc[:, 0]).categories.tolist()
    else:
        names = list(endog.columns)
    return tuple(names)


def _variables(node: ast.AST) -> Iterator[str]:
    """The names that an expression reads, without the functions that it calls."""
    if name := _column(node):
        yield name
    elif isinstance(node, ast.Call):
        is_coding = isinstance(node.func, ast.Name) and node.func.id == "C"
        parts = node.args[:1] if is_coding else [*node.args, *(k.value for k in node.keywords)]
        if isinstance(node.func, ast.Attribute) and _column(node.func.value) not in ("np", "pd"):
            parts = [node.func.value, *parts]
        for part in parts:
            yield from _variables(part)
    else:
        for child in ast.iter_child_nodes(node):
            yield from _variables(child)


def _column(node: ast.AST) -> str | None:
    """The column behind `name` or `Q("a name")`."""
    match node:
        case ast.Name(id=name) | ast.Call(ast.Name(id="Q"), [ast.Constant(str(name))]):
            return name
    return None


def _whole_column(node: ast.AST) -> str | None:
    """The column whose own values are a factor's levels, unlike those of `C(age > 30)`."""
    match node:
        case ast.Call(ast.Name(id="C"), [first, *_]):
            return _column(first)
    return _column(node)
