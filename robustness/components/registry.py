"""Decorator registries that map the names in a config to component classes."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar

from riskmon_core.errors import InputError, suggestion

Component = TypeVar("Component", bound=type)


class Registry:
    """The components of one kind. The built-in ones register when `package` is imported."""

    def __init__(self, kind: str, package: str) -> None:
        self.kind = kind
        self._package = package
        self._components: dict[str, Any] = {}

    def register_module(self, name: str, *aliases: str) -> Callable[[Component], Component]:
        """Register a class under `name`, which also becomes its `name` attribute."""

        def register(component: Component) -> Component:
            setattr(component, "name", name)  # noqa: B010 (mypy knows no such attribute)
            self._components.update(dict.fromkeys((name, *aliases), component))
            return component

        return register

    def names(self) -> list[str]:
        """The registered names, without aliases."""
        import_module(self._package)
        return sorted({component.name for component in self._components.values()})

    def __contains__(self, name: str) -> bool:
        import_module(self._package)
        return name in self._components

    def get(self, name: str) -> Any:
        if name not in self:
            raise InputError(f"Unknown {self.kind} {name!r}. {suggestion(name, self.names())}")
        return self._components[name]


MODELS = Registry("model architecture", "robustness.models")
EXPLAINERS = Registry("explainer", "robustness.explainers")
PERTURBATIONS = Registry("perturbation", "robustness.perturbations")
METRICS = Registry("metric", "robustness.metrics")
EXPERIMENTS = Registry("experiment", "robustness.experiments")
