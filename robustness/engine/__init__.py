"""Runs chunks of rows through explainers, perturbations and metrics."""

from robustness.engine.stages import Engine, StageKey

__all__ = ["Engine", "StageKey"]
