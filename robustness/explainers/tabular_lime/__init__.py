"""LIME for tables: its bins, its neighbourhood and its ridge regression."""

from robustness.explainers.tabular_lime.explainer import TabularLIME

__all__ = ["TabularLIME"]
