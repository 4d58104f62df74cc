"""Can a model's explanations be trusted? Explainers, perturbations, metrics and experiments."""

from importlib import import_module
from typing import Any

# Resolved on first use, so that importing a light submodule does not load NumPy or pandas.
_HOMES = {
    "explain": "robustness.explainers.api",
    "run_experiment": "robustness.experiments",
    "MODELS": "robustness.components.registry",
    "EXPLAINERS": "robustness.components.registry",
    "PERTURBATIONS": "robustness.components.registry",
    "METRICS": "robustness.components.registry",
    "EXPERIMENTS": "robustness.components.registry",
}
_PACKAGES = ("experiments", "explainers", "metrics", "models", "perturbations")

__all__ = [*_HOMES, *_PACKAGES]


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
